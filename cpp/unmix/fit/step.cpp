#include "unmix/fit/step.h"

#include "unmix/base/linalg.h"
#include "unmix/fit/prior_update.h"

namespace unmix {
namespace {

Index noise_count(const Model& model) { return model.spec.noise.per_signal ? model.columns() : 1; }

// The weights are most of the parameters, and each thread has its part of them in cache.
void copy_weights(const double* from, Index size, double* to, Workers& workers) {
  workers.for_each({{0, size}, 8192}, [&](Range piece) {
    std::copy_n(from + piece.begin, piece.size(), to + piece.begin);
  });
}

Vector join(const Matrix& weights, const Vector& log_noise, const Vector& noise_params,
            const Vector& source_params, Workers& workers) {
  const Index rest = log_noise.size() + noise_params.size() + source_params.size();
  Vector all(weights.size() + rest);
  copy_weights(weights.data(), weights.size(), all.data(), workers);
  all.tail(rest) << log_noise, noise_params, source_params;
  return all;
}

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

Vector parameters_of(const Model& model, Workers& workers) {
  return join(model.weights, model.noise_variance.head(noise_count(model)).array().log(),
              model.noise_params, model.source_params, workers);
}

Model with_parameters(const Vector& parameters, Model& other, Workers& workers) {
  // Set aside, the weights are spared the copy.
  Matrix weights = std::move(other.weights);
  Model model = other;
  other.weights = std::move(weights);
  model.weights.resizeLike(other.weights);
  copy_weights(parameters.data(), model.weights.size(), model.weights.data(), workers);

  const double* next = parameters.data() + model.weights.size();
  const auto take = [&](auto& part) {
    std::copy_n(next, part.size(), part.data());
    next += part.size();
  };
  Vector log_noise(noise_count(model));

  take(log_noise);
  take(model.noise_params);
  take(model.source_params);
  tie_weight_prior(model);

  const Vector noise =
      log_noise.unaryExpr(&bounded_exp).replicate(model.columns() / log_noise.size(), 1);
  model.noise_variance =
      (noise.array() < (1 + 1e-9) * model.noise_floor.array()).select(model.noise_floor, noise);
  return model;
}

Vector parameter_scales(const Model& model, const Survey& survey, Workers& workers) {
  // Little noise does not make the weights much better known, as the sources move with them.
  constexpr double kLeastNoise = 0.01;
  const Vector share = (survey.count / survey.count.sum()).cwiseMax(1e-100);
  const Vector weights = share.array() / model.noise_variance.array().max(kLeastNoise);
  const Vector noise = model.spec.noise.per_signal ? Vector(share / 2) : Vector::Constant(1, 0.5);
  return join(
      Vector(weights.cwiseSqrt()).replicate(1, model.weights.cols()), noise.cwiseSqrt(),
      Vector::Constant(model.noise_params.size(), std::sqrt(0.1)),
      Vector::Constant(model.source_params.size(), std::sqrt(survey.rows / survey.count.sum())),
      workers);
}

}  // namespace unmix
