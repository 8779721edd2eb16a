// Small symmetric problems, one in each SIMD lane. Matrices are packed triangles.
#pragma once

#include "unmix/base/simd.h"

namespace unmix {

// a += scale * x x'
inline void add_outer(Vec* a, Index n, Vec scale, const Vec* x) {
  // Four rows at a time share the loads of x and the loop's overhead.
  Index i = 0;
  for (; i < n % 4; ++i) {
    const Vec left = scale * x[i];
    for (Index j = 0; j <= i; ++j, ++a) *a = fma(left, x[j], *a);
  }
  for (; i < n; a += 4 * i + 10, i += 4) {
    Vec* const rows[4] = {a, a + i + 1, a + 2 * i + 3, a + 3 * i + 6};
    const Vec left[4] = {scale * x[i], scale * x[i + 1], scale * x[i + 2], scale * x[i + 3]};
    for (Index j = 0; j < i; ++j) {
      const Vec right = x[j];
      for (int r = 0; r < 4; ++r) rows[r][j] = fma(left[r], right, rows[r][j]);
    }
    for (int r = 0; r < 4; ++r)
      for (int c = 0; c <= r; ++c) rows[r][i + c] = fma(left[r], x[i + c], rows[r][i + c]);
  }
}

// out = a x
inline void symmetric_times(const Vec* a, Index n, const Vec* x, Vec* out) {
  for (Index i = 0; i < n; ++i, ++a) {
    const Vec own = x[i];
    Vec row = 0.0;
    for (Index j = 0; j < i; ++j, ++a) {
      row = fma(*a, x[j], row);
      out[j] = fma(*a, own, out[j]);
    }
    out[i] = fma(*a, own, row);
  }
}

// trace(a b), where either may be plain doubles shared by all lanes.
template <class A, class B>
Vec trace_of_product(const A* a, const B* b, Index n) {
  Vec below = 0.0, diagonal = 0.0;
  for (Index i = 0; i < n; ++i) {
    Vec row = 0.0;
    for (Index j = 0; j < i; ++j) row = fma(Vec(*a++), Vec(*b++), row);
    below += row;
    diagonal = fma(Vec(*a++), Vec(*b++), diagonal);
  }
  return fma(2.0, below, diagonal);
}

// The logarithm of a product of many factors, at one logarithm for every few.
class LogProduct {
 public:
  // Factors must lie between this and its reciprocal.
  static constexpr double kLeastFactor = 1e-50;

  void multiply(Vec factor) {
    pending_ *= factor;
    if (++count_ % 6 == 0) *this = LogProduct(value());
  }
  Vec value() const { return done_ + log(pending_); }
  explicit LogProduct(Vec start = 0.0) : done_(start) {}

 private:
  Vec done_, pending_ = 1.0;
  int count_ = 0;
};

inline constexpr Index kSweepsAtOnce = 4;
constexpr Index inversion_scratch(Index n) { return (kSweepsAtOnce + 1) * n; }

// Inverts a positive definite matrix in place and returns the log of its determinant.
Vec invert(Vec* a, Index n, Vec* scratch);

}  // namespace unmix
