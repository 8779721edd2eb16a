#include "unmix/base/lane_algebra.h"

namespace unmix {

// The sweep operator. Sweeping on p, with c the p-th column, sets
//   a[i][j] -= c[i] c[j] / c[p],   a[i][p] = c[i] / c[p],   a[p][p] = -1 / c[p].
// After all n sweeps a holds minus its inverse, and the pivots c[p] multiply to its determinant.
// Its inner loop has no chain of dependent additions, unlike a Cholesky factorisation's.
Vec invert(Vec* a, Index n, Vec* scratch) {
  Vec* column = scratch;
  Vec* least_pivot = scratch + n;  // rounding must not make a pivot negative
  for (Index p = 0; p < n; ++p)
    least_pivot[p] = fma(a[packed_at(p, p)], kEpsilon, LogProduct::kLeastFactor);

  LogProduct determinant;
  for (Index p = 0; p < n; ++p) {
    Vec* const row = a + triangle(p);
    std::copy_n(row, p, column);
    for (Index i = p, at = triangle(p) + p; i < n; at += ++i) column[i] = a[at];
    const Vec pivot = max(column[p], least_pivot[p]);
    const Vec reciprocal = 1.0 / pivot;
    determinant.multiply(pivot);
    add_outer(a, n, -reciprocal, column);
    for (Index i = 0; i < p; ++i) row[i] = column[i] * reciprocal;
    for (Index i = p, at = triangle(p) + p; i < n; at += ++i) a[at] = column[i] * reciprocal;
    row[p] = -reciprocal;
  }
  for (Index e = 0; e < triangle(n); ++e) a[e] = -a[e];
  return determinant.value();
}

}  // namespace unmix
