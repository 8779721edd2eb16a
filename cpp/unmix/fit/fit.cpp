#include "unmix/fit/fit.h"

#include <stdexcept>

#include "unmix/base/memory.h"
#include "unmix/fit/closed_form.h"
#include "unmix/fit/frame.h"
#include "unmix/fit/prune.h"
#include "unmix/fit/standard_basis.h"

namespace unmix {
namespace {

void check(const Spec& spec, const Survey& survey, const Model* previous) {
  check_spec(spec, survey);
  if (previous &&
      (previous->columns() != survey.columns() || previous->components() != spec.components))
    throw std::invalid_argument("The previous model has another shape.");
}

// A robust frame comes from a sample, so it is kept; any other follows the new data.
Model resume(const Model& previous, const Spec& spec, const Survey& survey) {
  const Model blank = blank_model(spec, survey, Extent(survey));
  if (spec.noise.is_gaussian()) return in_frame(previous, blank);
  Model model = previous;
  model.thin = blank.thin;
  for (Index d = 0; d < model.columns(); ++d) {
    if (model.is_seen(d) == blank.is_seen(d)) continue;
    model.center[d] = blank.center[d];
    model.scale[d] = blank.is_seen(d) ? model.divisor[d] * model.unit : kInfinity;
    model.weights.row(d).setZero();
  }
  return model;
}

// The weights that are more likely zero than not are reported as zero.
void zero_the_spikes(Model& model) {
  auto weights = model.weights.leftCols(model.components());
  weights = (model.weight_state.array() < 0.5).select(0, weights);
}

}  // namespace

Fit fit(Runner& runner, const Survey& survey, const Spec& spec, const Options& options,
        Workers& workers, const Model* previous) {
  check(spec, survey, previous);
  if (has_closed_form(spec, survey)) {
    Fit result = fit_closed_form(runner, spec, survey, options, workers);
    result.model = in_standard_basis(std::move(result.model), workers);
    return result;
  }
  // A packed triangle for each column: in the table, the sums, and two sets of covariances.
  require_memory(8.0 * double(survey.columns()) * double(triangle(spec.components + 1)) * 4,
                 "A fit with this many columns and components");

  Model model =
      previous ? resume(*previous, spec, survey) : runner.start(spec, survey, options.seed);
  Climber climber(runner, survey, options, workers);
  Climber::Summit summit = spec.weights.kind == "ard"
                               ? climb_and_prune(climber, std::move(model), survey,
                                                 options.tolerance, previous != nullptr, workers)
                               : climber.climb(std::move(model), options.tolerance);
  if (spec.weights.kind == "spike_slab") zero_the_spikes(summit.model);
  return {in_standard_basis(std::move(summit.model), workers), climber.history(),
          climber.iterations(), summit.converged};
}

Fit fit(const Data& data, const Spec& spec, const Options& options, Workers& workers) {
  ThreadRunner runner(data, workers);
  return fit(runner, runner.survey(), spec, options, workers);
}

}  // namespace unmix
