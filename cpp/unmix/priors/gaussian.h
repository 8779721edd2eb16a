// v ~ N(b, S). The posterior has covariance C = (P + S^-1)^-1 and mean C (h + S^-1 b).
//
// Learning all of S for the weights is automatic relevance determination with the latent space
// already rotated to its best axes: on the eigenvectors of S there is one scale per component.
#pragma once

#include "unmix/priors/covariance.h"
#include "unmix/priors/prior.h"

namespace unmix {

class GaussianPrior final : public Prior {
 public:
  // What is learned besides the variances.
  struct Freedom {
    bool mean = true;
    bool correlations = true;
  };

  GaussianPrior(Index size, const Vector& params, Freedom freedom);
  static Vector encode(const Vector& mean, const Matrix& covariance);

  Vector mean() const { return params_.head(k_); }
  const Covariance& covariance() const { return covariance_; }

  // The sum of E[(v - around)(v - around)'], as far as it is learned.
  Matrix scatter(const PriorSums& sums, const Vector& around) const;

  Index scratch_size() const override { return inversion_scratch(k_) + 1; }
  void infer(Batch& batch, Effort effort) const override;
  Vector start(const Matrix& values) const override;
  Vector learn(const PriorSums& sums) const override;
  Vector in_basis(const Matrix& basis, const Vector& origin) const override;

 private:
  Vector params_;
  Covariance covariance_;
  Vector pull_;  // S^-1 b
  Freedom freedom_;
};

// KL(N(mean, cov) || N(0, prior)) is half of  mean' prior^-1 mean  plus this.
Vec spread_divergence(const Covariance& prior, const Vec* cov, Vec log_det_precision, Index size);

// v' precision v
Vec quadratic_form(const Vector& precision, const Vec* v, Index size);

}  // namespace unmix
