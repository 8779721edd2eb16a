// Student-t noise with n degrees of freedom: each cell's precision has a Gamma(n / 2, n / 2) factor
// of its own, whose posterior mean is u = (n + 1) / (n + misfit).
//
// One absurd cell, such as a sentinel, would drag a learned n down for all the others. So when n is
// learned, a cell more than 10,000 deviations out is "wild": it counts as if n were 1, and has no
// say in n. Its weight is next to nothing either way, so rows need not know.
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
  WildCells wild_cells() const override;
  double weight_terms(double count, double sum_u, double sum_log_u) const override;
  void propose(const NoiseSums& sums, Model& model) const override;

 private:
  double wild_terms(const NoiseSums& sums) const override;

  bool learns_dof_;
  double dof_;
  double cell_constant_;
};

}  // namespace unmix
