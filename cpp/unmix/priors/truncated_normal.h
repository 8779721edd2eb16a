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
    const Vec c = polynomial<0, kTerms>((depth - kKnee) * reciprocal) * reciprocal;
    const Vec shifted = depth + c, over_mills = fma(depth, shifted, 1.0), r = 1.0 / shifted;
    const Vec mills = shifted / over_mills;

    // The next entry waits for the mean, so the hazard is not made to wait for mills and mass.
    const Vec bell = exp(-0.5 * min(t * t, 1000.0)), whole = std::exp(0.5 * kLog2Pi);
    const Vec mass = whole - mills * bell;
    const Vec hazard = bell * over_mills / (whole * over_mills - shifted * bell);
    const Vec inside = t < 0.0;
    return {select(inside, hazard - t, r), select(inside, 1.0 - hazard * (hazard - t), r * (c - r)),
            select(inside, mass, mills), fma(0.5 * t, select(inside, hazard, r), 0.5)};
  }

 private:
  // Estrin's scheme: the even and the odd terms are each a polynomial in y^2.
  template <int First, int Count, int Step = 1>
  Vec polynomial(Vec y) const {
    if constexpr (Count == 1) {
      return powers_[First];
    } else {
      return fma(polynomial<First + Step, Count / 2, 2 * Step>(y * y), y,
                 polynomial<First, (Count + 1) / 2, 2 * Step>(y * y));
    }
  }

  static constexpr int kTerms = 24;
  static constexpr double kKnee = 4;
  std::array<double, kTerms> powers_{};
};

}  // namespace unmix
