#include "unmix/fit/climb.h"

#include <numeric>
#include <stdexcept>

#include "unmix/fit/jumps.h"
#include "unmix/fit/parameters.h"

namespace unmix {
namespace {

// The ways to go on from a step, boldest first. All but plain EM must be confirmed by the
// objective.
enum Stride { kJump, kProposed, kShortened, kPlain };
constexpr double kShares[] = {kNaN, 1, 0.3, 0};  // of the way to the step's proposal

Vector towards_proposal(const Step& step, double share, Workers& workers) {
  if (step.proposal.size() > 0 && share == 1) return step.proposal;
  Vector parameters = parameters_of(step.model, workers);
  if (step.proposal.size() > 0) parameters += share * (step.proposal - parameters);
  return parameters;
}

// The gain, where it can be believed. Rounding may hide it, and a jump that overshoots gains little
// though there is more to come; in both cases the length of the next step shows what is left.
double progress(double gain, double rounding, double squared_length, Stride stride) {
  if (std::abs(gain) <= rounding) return std::min(rounding, squared_length);
  return stride == kJump && gain > 0 ? std::clamp(squared_length / 2, gain, 30 * gain) : gain;
}

// A small gain proves little when gains shrink slowly, so the rest of their series is estimated:
// from the last gain early on, and from the last few together once jumps have made them uneven.
// Gains may be negative where the objective is an approximation.
bool has_converged(const std::vector<double>& gains, double tolerance) {
  const auto window = std::clamp<std::ptrdiff_t>(std::ptrdiff_t(gains.size()) / 4, 1, 5);
  const double recent = std::accumulate(gains.end() - window, gains.end(), 0.0);
  if (std::abs(recent) <= 1e-3 * tolerance || (window == 5 && recent <= 0)) return true;
  if (gains.size() < 2) return false;
  const double before = std::accumulate(gains.end() - 2 * window, gains.end() - window, 0.0);
  const double ratio = std::min(std::abs(recent / before), 0.95);
  // Gains that collapse from the outset, before any jump, leave even less than the last one
  // suggests.
  const double allowed = gains.size() == 2 && ratio < 0.003 ? 10 * tolerance : tolerance;
  return std::abs(recent) < allowed && std::abs(recent) * ratio < tolerance * (1 - ratio);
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
  // Under other priors a step is a few sweeps over the components, not a gradient.
  Jumps jumps(parameter_scales(last.model, survey_, workers_), last.model.spec.rotates_freely(),
              workers_);
  std::vector<double> gains;
  // Even plain EM can fall where rows lag behind or the objective is an approximation.
  Summit before_a_fall{{}, -kInfinity, 0, false};
  bool converged = false, is_finite = true;

  while (!converged && is_finite && may_step() && last.objective <= enough) {
    for (const Stride stride : {kJump, kProposed, kShortened, kPlain}) {
      if (!may_step()) break;
      const bool is_plain = stride == kPlain;
      if (stride == kJump ? !jumps.is_ready() : !is_plain && last.proposal.size() == 0) continue;
      const Vector start =
          stride == kJump ? jumps.next() : towards_proposal(last, kShares[stride], workers_);
      Step step = step_from(with_parameters(start, last.model, workers_));
      const double gain = step.objective - last.objective;
      is_finite = std::isfinite(gain);
      if (!is_finite || (gain < -step.rounding && !is_plain)) {
        jumps.refuse();
        continue;
      }
      if (gain < -step.rounding && last.objective > before_a_fall.objective)
        before_a_fall = {std::move(last.model), last.objective, last.rounding, false};

      jumps.add(start, towards_proposal(step, 1, workers_));
      gains.push_back(progress(gain, step.rounding, jumps.residual_size(), stride));
      // A climb that has far to go need not wait for the last digits to see that it falls short.
      const double short_by = enough < kInfinity ? enough - step.objective : 0;
      converged = has_converged(gains, std::max(tolerance, 0.01 * short_by));
      last = std::move(step);
      break;
    }
  }
  before_a_fall.converged = converged;
  if (before_a_fall.objective > last.objective + tolerance) return before_a_fall;
  return {std::move(last.model), last.objective, last.rounding, converged};
}

}  // namespace unmix
