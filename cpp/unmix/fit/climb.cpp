#include "unmix/fit/climb.h"

#include <numeric>
#include <stdexcept>

#include "unmix/fit/anderson.h"

namespace unmix {
namespace {

// A small gain proves little when gains shrink slowly, so the rest of their series is estimated:
// from the last gain early on, and from the last few together once jumps have made them uneven.
// Gains may be negative where the objective is an approximation.
bool has_converged(const std::vector<double>& gains, double tolerance) {
  const auto window = std::clamp<std::ptrdiff_t>(std::ptrdiff_t(gains.size()) / 4, 1, 5);
  const double recent = std::accumulate(gains.end() - window, gains.end(), 0.0);
  if (std::abs(recent) <= 1e-3 * tolerance || (window == 5 && recent <= 0)) return true;
  if (std::abs(recent) > tolerance || gains.size() < 2) return false;
  const double before = std::accumulate(gains.end() - 2 * window, gains.end() - window, 0.0);
  const double ratio = std::min(std::abs(recent / before), 0.95);
  return std::abs(recent) * ratio < tolerance * (1 - ratio);
}

}  // namespace

Step Climber::step_from(Model model) {
  Step step = take_step(runner_, survey_, std::move(model), ++pass_number_, workers_);
  ++iterations_;
  if (history_.empty() || (step.objective >= history_.back() && step.objective < kInfinity))
    history_.push_back(step.objective);
  if (options_.on_step) options_.on_step(iterations_, history_.back());
  return step;
}

Climber::Summit Climber::climb(Model model, double tolerance, int most_steps, double enough) {
  ++pass_number_;  // what rows have kept belongs to another model
  const int first_iteration = iterations_;
  const auto may_step = [&] {
    return !is_exhausted() && iterations_ - first_iteration < most_steps;
  };

  Step last = step_from(std::move(model));
  if (!std::isfinite(last.objective)) throw std::runtime_error("The objective is not finite.");
  const Vector scales = parameter_scales(last.model, survey_);
  Anderson anderson;
  std::vector<double> gains;
  // Even plain EM can fall where rows lag behind or the objective is an approximation.
  Summit before_a_fall{{}, -kInfinity, 0, false};
  bool converged = false, is_finite = true;

  while (!converged && is_finite && may_step() && last.objective <= enough) {
    // Try the boldest jump first, and fall back to plain EM, which needs no confirming.
    const Vector plain = parameters_of(last.model);
    std::vector<Vector> starts;
    if (anderson.is_ready()) starts.push_back(last.proposal + anderson.jump(scales));
    if (last.proposal != plain)
      starts.insert(starts.end(), {last.proposal, plain + 0.3 * (last.proposal - plain)});
    starts.push_back(plain);

    for (const Vector& start : starts) {
      if (!may_step()) break;
      Model next = last.model;
      set_parameters(start, next);
      Step step = step_from(std::move(next));
      const double gain = step.objective - last.objective;
      if (getenv("TRACE"))
        fprintf(stderr, "%d k=%d try %d/%d obj %.10f gain %.3e noise %.3e\n", iterations_,
                int(step.model.components()), int(&start - &starts[0]), int(starts.size()),
                step.objective, gain, step.model.noise_variance[0]);
      is_finite = std::isfinite(gain);
      if (!is_finite || (gain < -step.rounding && &start != &starts.back())) {
        anderson.forget();
        continue;
      }
      if (gain < -step.rounding && last.objective > before_a_fall.objective)
        before_a_fall = {std::move(last.model), last.objective, last.rounding, false};

      const Vector residual = scales.cwiseProduct(step.proposal - start);
      anderson.add(step.proposal, residual);
      // Where rounding hides the gain, the length of the step still shows it.
      const bool is_hidden = std::abs(gain) <= step.rounding;
      gains.push_back(is_hidden ? std::min(step.rounding, residual.squaredNorm()) : gain);
      converged = has_converged(gains, tolerance);
      last = std::move(step);
      break;
    }
  }
  before_a_fall.converged = converged;
  if (before_a_fall.objective > last.objective + tolerance) return before_a_fall;
  return {std::move(last.model), last.objective, last.rounding, converged};
}

}  // namespace unmix
