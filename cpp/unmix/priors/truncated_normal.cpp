#include "unmix/priors/truncated_normal.h"

namespace unmix {
namespace {

// c(t). The continued fraction converges too slowly near zero, and erfc cancels far from it.
double fraction_tail(double t) {
  if (t < 1) {
    const double mills = 0.5 * std::exp(0.5 * (kLog2Pi + t * t)) * std::erfc(t / std::sqrt(2.0));
    return 1 / (1 / mills - t) - t;
  }
  double tail = 0;
  for (int n = 500; n >= 2; --n) tail = n / (t + tail);
  return tail;
}

}  // namespace

TruncatedNormal::TruncatedNormal() {
  std::array<double, kTerms> angles, values, previous{}, chebyshev{1};
  for (int i = 0; i < kTerms; ++i) {
    angles[i] = EIGEN_PI * (i + 0.5) / kTerms;
    const double t = kKnee * (1 + std::cos(angles[i])) / (1 - std::cos(angles[i]));
    values[i] = fraction_tail(t) * (t + kKnee);
  }
  // Add up the Chebyshev series in powers of y, with T[n + 1] = 2 y T[n] - T[n - 1].
  for (int n = 0; n < kTerms; ++n) {
    const double twice = n == 0 ? 1 : 2;
    double coefficient = 0;
    for (int i = 0; i < kTerms; ++i)
      coefficient += values[i] * std::cos(n * angles[i]) * twice / kTerms;
    for (int p = 0; p < kTerms; ++p) {
      powers_[p] += coefficient * chebyshev[p];
      previous[p] = (p > 0 ? twice * chebyshev[p - 1] : 0) - previous[p];
    }
    std::swap(previous, chebyshev);
  }
}

}  // namespace unmix
