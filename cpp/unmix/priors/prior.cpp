#include "unmix/priors/prior.h"

#include <stdexcept>

#include "unmix/priors/flat.h"
#include "unmix/priors/gaussian.h"
#include "unmix/priors/mixture.h"
#include "unmix/priors/non_negative.h"
#include "unmix/priors/spike_slab.h"

namespace unmix {
namespace {

std::unique_ptr<Prior> make_prior(const PriorSpec& spec, Index k, const Vector& params,
                                  GaussianPrior::Freedom freedom) {
  if (spec.is_gaussian()) return std::make_unique<GaussianPrior>(k, params, freedom);
  if (spec.kind == "spike_slab") return std::make_unique<SpikeSlabPrior>(k, params);
  if (spec.kind == "non_negative") return std::make_unique<NonNegativePrior>(k, params);
  if (spec.kind == "mixture" && spec.peaks > 0 && spec.peaks <= MixturePrior::kMostPeaks)
    return std::make_unique<MixturePrior>(k, spec.peaks, params);
  throw std::invalid_argument("Unknown prior: " + spec.kind);
}

}  // namespace

Batch::Batch(const Prior& prior)
    : precision(padded(triangle(prior.size() + 1)), 0.0),
      shift(padded(prior.size() + 1), 0.0),
      mean(shift),
      state(prior.state_size(), 0.0),
      cov(precision),
      sums(prior.sums_size(), 0.0),
      scratch(prior.scratch_size(), 0.0) {}

Vector Prior::checked(const Vector& params, Index size) {
  if (params.size() == 0) return Vector::Zero(size);
  if (params.size() != size) throw std::invalid_argument("A prior's parameters do not fit it.");
  return params;
}

EntrywisePrior::EntrywisePrior(Index size, Index params_per_entry, const Vector& params)
    : Prior(size),
      params_(
          Matrix::Map(checked(params, size * params_per_entry).data(), size, params_per_entry)) {}

Vector EntrywisePrior::in_basis(const Matrix& basis, const Vector& origin) const {
  Matrix params(basis.rows(), params_.cols());
  for (Index i = 0, j; i < basis.rows(); ++i) {
    basis.row(i).cwiseAbs().maxCoeff(&j);
    params.row(i) = params_.row(j);
    rescale(&params(i, 0), basis(i, j), origin[j]);
  }
  return flatten(params);
}

// Gaussian sources learn a mean and a covariance even when the model fixes them. That is parameter
// expansion: the weights can absorb both, and do when the fit ends.
std::unique_ptr<Prior> source_prior(const Model& model) {
  const Spec& spec = model.spec;
  return make_prior(spec.sources, model.components(), model.source_params,
                    {/*mean=*/spec.has_mean, /*correlations=*/spec.rotates_freely()});
}

std::unique_ptr<Prior> weight_prior(const Model& model) {
  const Index k = model.components();
  if (!model.spec.weights.is_flat())
    return make_prior(model.spec.weights, k, model.weight_params,
                      {/*mean=*/false, /*correlations=*/true});
  const Index seen = (model.scale.array() < kInfinity).count();
  return std::make_unique<FlatPrior>(k, model.weight_params, model.thin.any() ? seen : 0);
}

}  // namespace unmix
