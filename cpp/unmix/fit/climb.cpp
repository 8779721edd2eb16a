#include "unmix/fit/climb.h"

#include <numeric>
#include <stdexcept>

#include "unmix/fit/anderson.h"

namespace unmix {
namespace {

// A small gain proves little when gains shrink slowly, so the rest of their series is estimated:
// from the last gain early on, and from the last few together once jumps have made them uneven.
bool has_converged(const std::vector<double>& gains, double tolerance) {
  const auto window = std::clamp<std::ptrdiff_t>(std::ptrdiff_t(gains.size()) / 4, 1, 5);
  const double recent = std::accumulate(gains.end() - window, gains.end(), 0.0);
  if (recent <= 1e-3 * tolerance) return true;
  if (recent > tolerance || gains.size() < 2) return false;
  const double ratio =
      recent / std::accumulate(gains.end() - 2 * window, gains.end() - window, 0.0);
  return recent * ratio < tolerance * (1 - std::min(ratio, 0.95));
}

}  // namespace

Step Climber::step_from(Model model) {
  Step step = take_step(runner_, survey_, std::move(model), ++pass_number_, workers_);
  ++iterations_;
  if (history_.empty() || step.objective >= history_.back()) history_.push_back(step.objective);
  if (options_.on_step) options_.on_step(iterations_, history_.back());
  return step;
}

Climber::Summit Climber::climb(Model model, double tolerance, int most_steps, double enough) {
  ++pass_number_;  // what rows have kept belongs to another model
  const int first_iteration = iterations_;
  const auto may_step = [&] {
    return !is_exhausted() && iterations_ - first_iteration < most_steps;
  };

  Step best = step_from(std::move(model));
  const Vector scales = parameter_scales(best.model, survey_);
  Anderson anderson;
  std::vector<double> gains;

  while (may_step() && best.objective <= enough) {
    if (!std::isfinite(best.objective)) throw std::runtime_error("The objective is not finite.");
    // Try the boldest jump first, and fall back to plain EM, which needs no confirming.
    const Vector plain = parameters_of(best.model);
    std::vector<Vector> starts;
    if (anderson.is_ready()) starts.push_back(anderson.extrapolate());
    if (best.proposal != plain)
      starts.insert(starts.end(), {best.proposal, plain + 0.3 * (best.proposal - plain)});
    starts.push_back(plain);

    for (const Vector& start : starts) {
      if (!may_step()) break;
      Model next = best.model;
      set_parameters(start, next);
      Step step = step_from(std::move(next));
      const double gain = step.objective - best.objective;
      if (getenv("TRACE"))
        fprintf(stderr, "%d k=%d try %d/%d obj %.10f gain %.3e noise %.3e\n", iterations_,
                int(step.model.components()), int(&start - &starts[0]), int(starts.size()),
                step.objective, gain, step.model.noise_variance[0]);
      if (!(gain > -step.rounding) && &start != &starts.back()) {
        anderson.forget();
        continue;
      }
      const Vector residual = scales.cwiseProduct(step.proposal - start);
      anderson.add(step.proposal, residual);
      // Where rounding hides the gain, the length of the step still shows it.
      gains.push_back(std::abs(gain) > step.rounding
                          ? std::abs(gain)
                          : std::min(step.rounding, residual.squaredNorm()));
      best = std::move(step);
      if (has_converged(gains, tolerance)) return {std::move(best.model), best.objective, true};
      break;
    }
  }
  return {std::move(best.model), best.objective, false};
}

}  // namespace unmix
