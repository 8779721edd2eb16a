#include "unmix/base/lane_algebra.h"

namespace unmix {
namespace {

// About what the nearest cache has room for.
constexpr Index kCachedVecs = 16384 / sizeof(Vec);

// add_outer for kSweepsAtOnce vectors, n apart, with one reading and writing of a.
void add_outers(Vec* a, Index n, const Vec* scales, const Vec* x) {
  const auto add = [&](Vec& entry, const Vec* left, Index j) {
    Vec total = entry;
    for (Index b = 0; b < kSweepsAtOnce; ++b) total = fma(left[b], x[b * n + j], total);
    entry = total;
  };
  Vec upper[kSweepsAtOnce], lower[kSweepsAtOnce];
  for (Index i = -(n % 2); i < n; i += 2) {
    for (Index b = 0; b < kSweepsAtOnce; ++b) {
      upper[b] = scales[b] * x[b * n + std::max<Index>(i, 0)];
      lower[b] = scales[b] * x[b * n + i + 1];
    }
    Vec *const upper_row = a + triangle(i), *const lower_row = a + triangle(i + 1);
    for (Index j = 0; j <= i; ++j) {
      Vec first = upper_row[j], second = lower_row[j];
      add(first, upper, j);
      add(second, lower, j);
      upper_row[j] = first;
      lower_row[j] = second;
    }
    add(lower_row[i + 1], lower, i + 1);
  }
}

}  // namespace

// The sweep operator. Sweeping on p, with c the p-th column, sets
//   a[i][j] -= c[i] c[j] / c[p],   a[i][p] = c[i] / c[p],   a[p][p] = -1 / c[p].
// After all n sweeps a holds minus its inverse, and the pivots c[p] multiply to its determinant.
// Its inner loop has no chain of dependent additions, unlike a Cholesky factorisation's.
//
// In a large matrix the subtractions of a few sweeps are put off and made together. Each column
// catches up with those that are pending when its own turn comes.
Vec invert(Vec* a, Index n, Vec* scratch) {
  Vec* const least_pivot = scratch;  // rounding must not make a pivot negative
  for (Index p = 0; p < n; ++p)
    least_pivot[p] = fma(a[packed_at(p, p)], kEpsilon, LogProduct::kLeastFactor);

  const Index put_off = triangle(n) > kCachedVecs ? n - n % kSweepsAtOnce : 0;
  Vec *const columns = scratch + n, scales[kSweepsAtOnce];
  LogProduct determinant;
  for (Index p = 0; p < n; ++p) {
    const Index pending = p < put_off ? p % kSweepsAtOnce : 0;
    Vec *const row = a + triangle(p), *const column = columns + pending * n;
    std::copy_n(row, p, column);
    for (Index i = p, at = triangle(p) + p; i < n; at += ++i) column[i] = a[at];
    for (Index b = 0; b < pending; ++b) {
      const Vec factor = scales[b] * columns[b * n + p];
      for (Index i = 0; i < n; ++i) column[i] = fma(factor, columns[b * n + i], column[i]);
      columns[b * n + p] = 0.0;
    }
    const Vec pivot = max(column[p], least_pivot[p]);
    const Vec reciprocal = 1.0 / pivot;
    determinant.multiply(pivot);
    scales[pending] = -reciprocal;
    if (p >= put_off) add_outer(a, n, -reciprocal, column);
    if (pending == kSweepsAtOnce - 1) add_outers(a, n, scales, columns);
    for (Index i = 0; i < p; ++i) row[i] = column[i] * reciprocal;
    for (Index i = p, at = triangle(p) + p; i < n; at += ++i) a[at] = column[i] * reciprocal;
    row[p] = -reciprocal;
    column[p] = 0.0;
  }
  for (Index e = 0; e < triangle(n); ++e) a[e] = -a[e];
  return determinant.value();
}

}  // namespace unmix
