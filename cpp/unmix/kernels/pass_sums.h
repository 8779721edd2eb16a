// What a pass returns: for each column, the sums over its cells that its weights are fitted to.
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

  PassSums() = default;

  // Each column must be cleared before it is added to.
  PassSums(const RowProblem& problem, TablePool& tables);
  void clear(Range columns);

  // Adds the cells of one tile and panel. `is_weighed` says that the kernel's cell weights are
  // still those of that panel. Threads may add different panels at once.
  void add(const RowPosterior& posterior, Range panel, bool is_weighed, RowInference& kernel);

  PassSums& operator+=(const PassSums& other);
};

}  // namespace unmix
