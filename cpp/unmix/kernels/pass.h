// One pass over the data: infer each row's sources, and add them to each column's sums.
#pragma once

#include "unmix/kernels/row_inference.h"

namespace unmix {

// Sums from different rows simply add. All are padded, in the units of Columns, and weighted by the
// rows' weights.
struct PassSums {
  Table first;   // for each column, the sum of u y E[z]
  Table second;  // and of the packed u E[z z']; empty if that is rows.moments for all of them
  Matrix cells;  // a row for each CellSum, by column; empty if u is always 1
  RowTotals rows;

  // Only the totals of the logarithms matter, so each panel adds to its first column.
  enum CellSum {
    kSquares,
    kLogU,
    kUSquared,
    kUSquaredMisfit,
    kWildCount,
    kWildU,
    kWildLogU,
    kCellSums
  };

  PassSums& operator+=(const PassSums& other);
};

struct PassRequest {
  bool complete;              // Survey::is_complete, of all the data
  long number;                // counts up within a fit
  bool is_one_block = false;  // the rows are a single time-block of a cluster's data
};

// What rows keep from one pass to the next.
struct RowCache {
  long pass_number = -2;
  std::vector<TileCache> tiles;
};

PassSums run_pass(const Data& data, const Model& model, PassRequest request, RowCache& cache,
                  Workers& workers);

}  // namespace unmix
