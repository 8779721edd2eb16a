// The two loops in which a pass spends its time. Both work on whole Vecs: `width` is rounded up to
// a multiple of kLanes, and the rows of the operands must be padded that far.
#pragma once

#include <cstdint>

#include "unmix/base/types.h"

namespace unmix {

// out[i] += sum_j a[i][j] * b[j], for i below `count` and j below `depth`. Operands are small and
// in cache, so unlike Eigen's product this packs nothing.
void add_product(ConstRows a, ConstRows b, Index count, Index depth, Index width, Rows out);

// out[i] += sum_j a[j][i] * b[j]
void add_transposed_product(ConstRows a, ConstRows b, Index count, Index depth, Index width,
                            Rows out);

// `count` lists of row numbers, `stride` apart.
struct Lists {
  static constexpr std::int32_t kSkipped = -1;  // as a size: add nothing, not even the total

  const std::uint16_t* entries;
  const std::int32_t* sizes;
  Index count;
  Index stride;
};

// out[i] += the sum of the table's rows in list i; or, given the `total` of all its rows, the sum
// of those that are not in the list.
void add_listed(const Lists& lists, ConstRows table, const double* total, Index width, Rows out);

}  // namespace unmix
