#include "unmix/fit/step.h"

#include "unmix/base/linalg.h"
#include "unmix/fit/parameters.h"
#include "unmix/fit/prior_update.h"

namespace unmix {
namespace {

Vector propose(Model model, const Noise& noise, const NoiseSums& noise_sums,
               const Matrix& source_basis, Workers& workers) {
  noise.propose(noise_sums, model);
  const Index k = model.components();
  if (source_basis.size() > 0)
    model.weights.leftCols(k) = times(model.weights.leftCols(k), inverse(source_basis));
  return parameters_of(model, workers);
}

}  // namespace

Step take_step(Runner& runner, const Survey& survey, Model model, long number, Workers& workers) {
  const PassSums sums = runner.pass(model, {survey.is_complete(), number});
  const PriorSums sources{unpack_triangle(sums.rows.moments.data(), model.components() + 1),
                          sums.rows.prior};
  const ColumnUpdate columns = update_columns(sums, survey, model, workers);
  const auto noise = make_noise(model, survey.has_errors);
  noise->learn(columns.noise, model);

  double bound = noise->objective(columns.noise, model) - sums.rows.divergence - columns.divergence;
  bound -= (survey.count.array() * (survey.count.array() > 0).select(model.scale, 1).array().log())
               .sum();
  // The misfit is a small difference of sums as large as the signal.
  const double signal =
      columns.noise.u.dot(columns.squared_weights.cwiseQuotient(model.noise_variance));
  const double cells = survey.count.sum();
  // Divergences cannot be far below zero, unless a jump has led to where rounding takes over.
  if (sums.rows.divergence + columns.divergence < -100 * cells) bound = kNaN;

  const Matrix source_basis =
      model.spec.weights.has_no_axes() ? source_prior(model)->better_basis(sources) : Matrix();
  update_priors(sources, columns, model);
  model.rows = sources.count();
  model.source_moments = sources.moments / sources.count();
  Vector proposal;
  if (noise->is_robust() || survey.has_errors || source_basis.size() > 0)
    proposal = propose(model, *noise, columns.noise, source_basis, workers);
  return {std::move(model), bound / cells, 16 * kEpsilon * (100 + signal / cells),
          std::move(proposal)};
}

}  // namespace unmix
