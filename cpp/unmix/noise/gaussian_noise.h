// Gaussian noise. A known error e adds e^2 to its cell's variance: u = variance / (variance + e^2).
#pragma once

#include "unmix/base/simd.h"
#include "unmix/noise/noise.h"

namespace unmix {

class GaussianNoise final : public Noise {
 public:
  explicit GaussianNoise(bool has_errors) : has_errors_(has_errors) {}

  bool is_robust() const override { return false; }

  void weigh(const double* from, Index size, double* u) const override {
    for (Index e = 0; e < size; e += kLanes) (1.0 / (1.0 + Vec::load(from + e))).store(u + e);
  }

  double weight_terms(double, double, double sum_log_u) const override { return 0.5 * sum_log_u; }

  void learn(const NoiseSums& sums, Model& model) const override {
    has_errors_ ? set_thin_level(model) : Noise::learn(sums, model);
  }

  // With known errors the variance has no closed form. Fisher scoring multiplies it by
  // 1 + (sum u^2 misfit - sum u) / sum u^2, which is the usual update when every u is 1.
  void propose(const NoiseSums& sums, Model& model) const override {
    if (!has_errors_) return;
    const Vector before = model.noise_variance;
    const Vector factors = sums.u_squared + sums.u_squared_misfit - sums.u;
    set_variances(factors.cwiseProduct(before), sums.u_squared, model);
    model.noise_variance = model.noise_variance.cwiseMax(0.1 * before).cwiseMin(1e4 * before);
  }

 private:
  bool has_errors_;
};

}  // namespace unmix
