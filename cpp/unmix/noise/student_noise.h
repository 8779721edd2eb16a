// Student-t noise with n degrees of freedom: each cell's precision has a Gamma(n / 2, n / 2) factor
// of its own, whose posterior mean is u = (n + 1) / (n + misfit).
#pragma once

#include "unmix/noise/noise.h"

namespace unmix {

class StudentNoise final : public Noise {
 public:
  // `params` is log n and the least that n may be; or empty, before there is a model.
  StudentNoise(const NoiseSpec& spec, const Vector& params);

  double dof() const { return dof_; }

  Vector start(double tied_share) const override;
  bool is_robust() const override { return true; }
  void weigh(const double* from, Index size, double* u) const override;
  double weight_terms(double count, double sum_u, double sum_log_u) const override;
  void propose(const NoiseSums& sums, Model& model) const override;

 private:
  bool learns_dof_;
  double dof_;
  double cell_constant_;
};

}  // namespace unmix
