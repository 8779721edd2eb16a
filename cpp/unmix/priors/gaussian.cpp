#include "unmix/priors/gaussian.h"

#include "unmix/base/lane_algebra.h"
#include "unmix/base/linalg.h"

namespace unmix {

Vec spread_divergence(const Covariance& prior, const Vec* cov, Vec log_det_precision, Index size) {
  return 0.5 * (trace_of_product(prior.precision.data(), cov, size) + log_det_precision +
                (prior.log_determinant - double(size)));
}

Vec quadratic_form(const Vector& precision, const Vec* v, Index size) {
  const double* entry = precision.data();
  Vec total = 0.0;
  for (Index i = 0; i < size; ++i) {
    Vec row = 0.0;
    for (Index j = 0; j < i; ++j) row = fma(*entry++, v[j], row);
    total = fma(fma(*entry++, v[i], row + row), v[i], total);
  }
  return total;
}

GaussianPrior::GaussianPrior(Index size, const Vector& params, Freedom freedom)
    : Prior(size),
      params_(checked(params, size + triangle(size))),
      covariance_(params_.data() + size, size),
      pull_(unpack_triangle(covariance_.precision.data(), size).lazyProduct(mean())),
      freedom_(freedom) {}

Vector GaussianPrior::encode(const Vector& mean, const Matrix& covariance) {
  Vector params(mean.size() + triangle(mean.size()));
  params << mean, Covariance::encode(covariance);
  return params;
}

void GaussianPrior::infer(Batch& batch, Effort) const {
  Vec* work = batch.scratch.data();
  Vec& spread = batch.scratch.back();
  if (!batch.same_precision) {
    for (Index e = 0; e < triangle(k_); ++e)
      batch.cov[e] = batch.precision[e] + covariance_.precision[e];
    const Vec log_determinant = invert(batch.cov.data(), k_, work);
    spread = spread_divergence(covariance_, batch.cov.data(), log_determinant, k_);
  }
  for (Index j = 0; j < k_; ++j) work[j] = batch.shift[j] + pull_[j];
  symmetric_times(batch.cov.data(), k_, work, batch.mean.data());
  for (Index j = 0; j < k_; ++j) work[j] = batch.mean[j] - params_[j];
  batch.divergence = fma(0.5, quadratic_form(covariance_.precision, work, k_), spread);
}

Matrix GaussianPrior::scatter(const PriorSums& sums, const Vector& around) const {
  Matrix centring(k_, k_ + 1);
  centring << Matrix::Identity(k_, k_), -around;
  const Matrix full = congruence(centring, sums.moments);
  return freedom_.correlations ? full : Matrix(full.diagonal().asDiagonal());
}

Vector GaussianPrior::start(const Matrix& values) const {
  const Vector variances = values.colwise().squaredNorm() / double(values.rows());
  return encode(Vector::Zero(k_), variances.asDiagonal());
}

Vector GaussianPrior::learn(const PriorSums& sums) const {
  const Vector mean = sums.moments.col(k_).head(k_) * (freedom_.mean / sums.count());
  return encode(mean, scatter(sums, mean) / sums.count());
}

Vector GaussianPrior::in_basis(const Matrix& basis, const Vector& origin) const {
  return encode(basis.lazyProduct(mean() - origin), congruence(basis, covariance_.matrix));
}

}  // namespace unmix
