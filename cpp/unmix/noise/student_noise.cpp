#include "unmix/noise/student_noise.h"

#include "unmix/base/simd.h"

namespace unmix {
namespace {

constexpr double kLeastDof = 1, kFirstDof = 4, kMostDof = 100;  // 100 is as good as Gaussian

// log Gamma((n + 1) / 2) - log Gamma(n / 2). std::lgamma is not thread-safe.
double log_gamma_ratio(double n) {
  if (n > 300) return 0.5 * std::log(n / 2) - 1 / (4 * n) + 1 / (24 * n * n * n);
  return std::log(std::tgamma((n + 1) / 2) / std::tgamma(n / 2));
}

double current_dof(const NoiseSpec& spec, const Vector& params) {
  if (!std::isnan(spec.dof)) return spec.dof;
  if (params.size() < 2) return kFirstDof;
  return std::min(std::max({std::exp(params[0]), params[1], kLeastDof}), kMostDof);
}

}  // namespace

// At the best u, a cell's part of the objective is the log density of the t distribution. Writing
// that in terms of u leaves  constant + (n + 1) / 2 log u - n / 2 u  beyond the Gaussian terms.
StudentNoise::StudentNoise(const NoiseSpec& spec, const Vector& params)
    : learns_dof_(std::isnan(spec.dof)),
      dof_(current_dof(spec, params)),
      cell_constant_(log_gamma_ratio(dof_) - 0.5 * std::log(dof_ / 2) +
                     0.5 * (dof_ + 1) * (1 - std::log1p(1 / dof_))) {}

// If a share s of the cells can be fitted exactly, as the zeros among counts can, the scale
// collapses unless n > s / (1 - s). Keeping n well above that leaves the other cells their say.
Vector StudentNoise::start(double tied_share) const {
  const double least =
      std::min(kLeastDof + 6 * tied_share * tied_share / (1 - tied_share), kMostDof);
  return Eigen::Vector2d(std::log(std::max(least, kFirstDof)), least);
}

void StudentNoise::weigh(const double* from, Index size, double* u) const {
  for (Index e = 0; e < size; e += kLanes) ((dof_ + 1) / (dof_ + Vec::load(from + e))).store(u + e);
}

double StudentNoise::weight_terms(double count, double sum_u, double sum_log_u) const {
  return count * cell_constant_ + 0.5 * ((dof_ + 1) * sum_log_u - dof_ * sum_u);
}

// EM crawls on both parameters. Dividing the energy by the sum of u, not the count, has the same
// fixed point and is parameter expansion; n takes a step of Fisher scoring.
void StudentNoise::propose(const NoiseSums& sums, Model& model) const {
  set_variances(sums.energy, sums.u, model);
  if (!learns_dof_) return;

  const double n = dof_, h = 1e-3 * n, count = sums.count.sum();
  const double below = log_gamma_ratio(n - h), above = log_gamma_ratio(n + h);
  const double slope = (above - below) / (2 * h);
  const double curvature = (above - 2 * log_gamma_ratio(n) + below) / (h * h);
  const double gradient =
      slope + 0.5 * (1 - std::log1p(1 / n) + (sums.log_u - sums.u.sum()) / count);
  const double information = -curvature - (n + 5) / (2 * n * (n + 1) * (n + 3));
  const double proposed = n * std::exp(std::clamp(gradient / (information * n), -0.7, 0.7));
  model.noise_params[0] = std::log(std::min(std::max(proposed, model.noise_params[1]), kMostDof));
}

}  // namespace unmix
