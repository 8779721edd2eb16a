// The density proportional to exp(-t u - u^2 / 2) on u >= 0: a standard normal beyond t, moved to
// start at zero.
//
// Its normaliser is Mills' ratio M(t) = 1 / (t + 1 / (t + c(t))), where c(t) = 2 / (t + 3 / (t +
// ... is the rest of Laplace's continued fraction. The mean is r = 1 / (t + c) and the variance is
// r (c - r), so with c in hand nothing cancels however deep the tail. For t < 0, reflect:
// M(t) exp(-t^2 / 2) = sqrt(2 pi) - M(-t) exp(-t^2 / 2).
#pragma once

#include <array>

#include "unmix/base/simd.h"

namespace unmix {

class TruncatedNormal {
 public:
  struct Moments {
    Vec mean, variance;
    Vec mass, excess;  // the entropy is log(mass) + excess
  };

  // Interpolates c(t) (t + kKnee), a smooth function of y = (t - kKnee) / (t + kKnee) on [-1, 1].
  TruncatedNormal();

  Moments operator()(Vec t) const {
    const Vec depth = abs(t), reciprocal = 1.0 / (depth + kKnee);
    const Vec y = (depth - kKnee) * reciprocal, y2 = y * y, y4 = y2 * y2;
    Vec parts[4] = {0.0, 0.0, 0.0, 0.0};  // four interleaved Horner chains hide their latency
    for (int i = kTerms - 4; i >= 0; i -= 4)
      for (int p = 0; p < 4; ++p) parts[p] = fma(parts[p], y4, powers_[i + p]);
    const Vec c = fma(fma(parts[3], y, parts[2]), y2, fma(parts[1], y, parts[0])) * reciprocal;
    const Vec shifted = depth + c, mills = shifted / fma(depth, shifted, 1.0), r = 1.0 / shifted;

    const Vec bell = exp(-0.5 * min(t * t, 1000.0));
    const Vec mass = std::exp(0.5 * kLog2Pi) - mills * bell, hazard = bell / mass;
    const Vec inside = t < 0.0;
    return {select(inside, hazard - t, r), select(inside, 1.0 - hazard * (hazard - t), r * (c - r)),
            select(inside, mass, mills), fma(0.5 * t, select(inside, hazard, r), 0.5)};
  }

 private:
  static constexpr int kTerms = 24;
  static constexpr double kKnee = 4;
  std::array<double, kTerms> powers_{};
};

}  // namespace unmix
