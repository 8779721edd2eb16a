#include "unmix/fit/prune.h"

#include "unmix/fit/standard_basis.h"

namespace unmix {
namespace {

constexpr int kTrialSteps = 100;

}  // namespace

// A source with standard prior and evidence of precision p has posterior variance v = 1 / (1 + p),
// and at a fixed point adds (p + log v) / 2 to the bound for each row. The weights cost
// log(prior variance / posterior variance) / 2 each.
Vector component_worth(const Model& model, const Survey& survey) {
  Vector worth(model.components());
  for (Index j = 0; j < worth.size(); ++j) {
    double precision = 0, prior_variance = 0, log_variances = 0, columns = 0;
    for (Index d = 0; d < model.columns(); ++d) {
      if (survey.count[d] == 0) continue;
      precision +=
          survey.count[d] / survey.rows * model.mean_square(d, j) / model.noise_variance[d];
      prior_variance += model.mean_square(d, j);
      log_variances += std::log(model.weight_variance(d, j));
      ++columns;
    }
    precision *= model.source_moments(j, j);
    const double cost = columns * std::log(prior_variance / columns) - log_variances;
    worth[j] = survey.rows * (precision - std::log1p(precision)) / std::max(cost, 1e-300) - 1;
    // A dead component's weights are all spread and no mean; it costs little, and gains nothing.
    if (model.weights.col(j).squaredNorm() < 1e-3 * prior_variance) worth[j] = -1;
  }
  return worth;
}

// A component dies slowly under EM, or stays in a local optimum that is worse than its absence. So
// the worthless ones are dropped once the fit is roughly there, and after that the least worthy one
// is dropped on trial. The bound has the last word on both.
//
// Where each column has its own noise, a component may only stand in for the noise of a few columns
// and still seem worth a lot. There the weaker half and the least worthy are always tried.
Climber::Summit climb_and_prune(Climber& climber, Model model, const Survey& survey,
                                double tolerance, bool is_warm, Workers& workers) {
  double current_tolerance = is_warm ? tolerance : std::max(tolerance, kRoughTolerance);
  Climber::Summit best = climber.climb(std::move(model), current_tolerance);

  bool is_marginal = false;
  const auto prune = [&](bool on_trial) {
    const Model standard = in_standard_basis(best.model, workers);
    const Vector worth = component_worth(standard, survey);
    const Index k = worth.size();
    Index least, most;
    const bool any_worthless = worth.minCoeff(&least) < 0;
    worth.maxCoeff(&most);
    is_marginal = worth[least] < 0.5;
    const bool doubts_all = on_trial && standard.spec.noise.per_signal;
    if (k == 1 || !(any_worthless || doubts_all || (on_trial && is_marginal))) return false;

    std::vector<Index> worthy, stronger_half, all_but_least;
    for (Index j = 0; j < k; ++j) {
      if (worth[j] >= 0 || j == most) worthy.push_back(j);
      if (2 * j < k) stronger_half.push_back(j);
      if (j != least) all_but_least.push_back(j);
    }
    const auto keep_only = [&](const std::vector<Index>& kept) {
      if (climber.is_exhausted()) return false;
      const double needed = best.objective - std::max(best.rounding, tolerance);  // a tie drops it
      Climber::Summit trial = climber.climb(in_basis(standard, Basis::selecting(kept, k), workers),
                                            current_tolerance, kTrialSteps, needed);
      if (trial.objective < needed) return false;
      best = std::move(trial);
      return true;
    };
    const auto keep_far_fewer = [&](const std::vector<Index>& kept) {
      return kept.size() < all_but_least.size() && keep_only(kept);
    };
    return keep_far_fewer(worthy) || (doubts_all && keep_far_fewer(stronger_half)) ||
           keep_only(all_but_least);
  };

  while (!climber.is_exhausted()) {
    const bool is_final = current_tolerance == tolerance;
    if (!prune(is_final)) {
      if (is_final) break;
      // Only a component near the margin is worth another look on the way.
      current_tolerance = is_marginal ? std::max(tolerance, current_tolerance / 30) : tolerance;
    }
    best.converged = false;
    if (!climber.is_exhausted()) best = climber.climb(std::move(best.model), current_tolerance);
  }
  best.converged = best.converged && current_tolerance == tolerance;
  return best;
}

}  // namespace unmix
