#include "unmix/fit/prior_update.h"

#include "unmix/base/linalg.h"
#include "unmix/priors/gaussian.h"

namespace unmix {
namespace {

// The mean b of Gaussian sources. A prior of precision a on the model's mean, offset + w . b, pulls
// on it too:  (n S^-1 + a sum E[w w']) b = S^-1 sum E[z] - a sum E[w offset].
Vector source_mean(const GaussianPrior& prior, const PriorSums& sources,
                   const ColumnUpdate& columns, const Model& model) {
  const Index k = model.components();
  if (!model.spec.has_mean) return Vector::Zero(k);
  const double alpha = mean_precision(model);
  const Matrix precision = unpack_triangle(prior.covariance().precision.data(), k);
  const Vector pull =
      precision.lazyProduct(sources.moments.col(k).head(k)) - alpha * columns.offset_pull;
  return inverse(sources.count() * precision + alpha * columns.prior.moments.topLeftCorner(k, k))
      .lazyProduct(pull);
}

// With both variances fixed the latent space can still be transformed, which gives the sources a
// covariance v_z H and the weights v_w H^-1. For scatters Z and W, over n rows and d columns, the
// bound is  (-tr(H^-1 Z) / v_z - tr(H W) / v_w + (d - n) log det H) / 2.  In a basis where Z / v_z
// is the identity and W / v_w is diagonal, with entries q, H is diagonal: q h^2 - (d - n) h = 1.
Matrix balance(const Matrix& sources, const Matrix& weights, double excess_columns) {
  const Matrix root = symmetric_power(sources, 0.5);
  const auto [q, axes] = symmetric_eigenpairs(congruence(root, weights));
  const Eigen::ArrayXd radical = (excess_columns * excess_columns + 4 * q.array()).sqrt();
  const Vector h = excess_columns > 0 ? Vector((radical + excess_columns) / (2 * q.array()))
                                      : Vector(2 / (radical - excess_columns));
  return congruence(times_transposed(root, axes), Matrix(h.asDiagonal()));
}

}  // namespace

void update_priors(const PriorSums& sources, const ColumnUpdate& columns, Model& model) {
  const Spec& spec = model.spec;
  const Index k = model.components();
  const bool both_fixed = spec.fixes_both_variances();
  const auto prior = source_prior(model);
  if (!spec.weights.is_fixed()) model.weight_params = weight_prior(model)->learn(columns.prior);
  if (!both_fixed && !(spec.sources.is_gaussian() && spec.mean_has_prior())) {
    model.source_params = prior->learn(sources);
    return;
  }

  const auto& gaussian = static_cast<const GaussianPrior&>(*prior);
  const Vector mean = source_mean(gaussian, sources, columns, model);
  const Matrix scatter = gaussian.scatter(sources, mean);
  if (!both_fixed) {
    model.source_params = GaussianPrior::encode(mean, scatter / sources.count());
    return;
  }
  const double weight_variance = spec.weights.variance / (model.unit * model.unit);
  const Matrix h = balance(scatter / spec.sources.variance,
                           columns.prior.moments.topLeftCorner(k, k) / weight_variance,
                           columns.prior.count() - sources.count());
  model.source_params = GaussianPrior::encode(mean, spec.sources.variance * h);
  tie_weight_prior(model);
}

void tie_weight_prior(Model& model) {
  const Spec& spec = model.spec;
  if (!spec.fixes_both_variances()) return;
  const Index k = model.components();
  const GaussianPrior sources(k, model.source_params, {});
  const double product = spec.weights.variance * spec.sources.variance / (model.unit * model.unit);
  model.weight_params = GaussianPrior::encode(
      Vector::Zero(k), product * unpack_triangle(sources.covariance().precision.data(), k));
}

}  // namespace unmix
