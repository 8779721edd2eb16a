// How a matrix is cut up. It depends on the shape alone, so that sums do not depend on the threads.
//
//   tile    the rows that a thread works on at once, small enough to stay in cache
//   panel   the columns of a tile that are loaded at once
//   block   a time-block: consecutive tiles that share one set of partial sums
#pragma once

#include "unmix/data/source.h"

namespace unmix {

inline constexpr Index kTileRows = 64;

inline Partition tiles_of(Range rows) { return Partition::even(rows, kTileRows); }

inline Partition panels_of(Index columns) { return {{0, columns}, columns <= 512 ? columns : 256}; }

inline Partition panels_of(const Source& source) {
  const Index columns = source.columns();
  return source.is_listed() ? Partition{{0, columns}, columns} : panels_of(columns);
}

// Wide data has too few rows for time-blocks to keep threads busy.
inline bool is_wide(const Source& source) {
  return panels_of(source).count() > 1 && source.rows() < 8 * source.columns();
}

// A block holds enough cells to dwarf the cost of merging its sums.
inline Partition blocks_of(const Source& source) {
  const Index rows = source.rows();
  Index limit = std::clamp<Index>(padded(rows / 64), is_wide(source) ? kTileRows : 512, 4096);
  if (source.is_listed())
    limit = std::max(limit, Index(16 * source.columns() / std::max(source.cells_per_row(), 1e-3)));
  // An even count of equal blocks leaves no thread of a pair idle at the end.
  const Index count = ceil_div(rows, limit);
  return {{0, rows}, std::max<Index>(ceil_div(rows, count <= 1 ? 1 : count + count % 2), 1)};
}

}  // namespace unmix
