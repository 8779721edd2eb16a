#include "unmix/noise/student_noise.h"

#include "unmix/base/simd.h"

namespace unmix {
namespace {

constexpr double kLeastDof = 1, kFirstDof = 4, kMostDof = 100;  // 100 is as good as Gaussian

constexpr double kWildMisfit = 1e8;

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

// At the best u, a cell's part of the objective is the log density of the t distribution. Writing
// that in terms of u leaves  constant + (n + 1) / 2 log u - n / 2 u  beyond the Gaussian terms.
double cell_constant(double n) {
  return log_gamma_ratio(n) - 0.5 * std::log(n / 2) + 0.5 * (n + 1) * (1 - std::log1p(1 / n));
}

double terms_in_u(double n, double sum_u, double sum_log_u) {
  return 0.5 * ((n + 1) * sum_log_u - n * sum_u);
}

}  // namespace

StudentNoise::StudentNoise(const NoiseSpec& spec, const Vector& params)
    : learns_dof_(std::isnan(spec.dof)),
      dof_(current_dof(spec, params)),
      cell_constant_(cell_constant(dof_)) {}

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

WildCells StudentNoise::wild_cells() const {
  return {learns_dof_ ? (dof_ + 1) / kWildMisfit : 0, 2 / (dof_ + 1)};
}

double StudentNoise::weight_terms(double count, double sum_u, double sum_log_u) const {
  return count * cell_constant_ + terms_in_u(dof_, sum_u, sum_log_u);
}

double StudentNoise::wild_terms(const NoiseSums& sums) const {
  const double count = sums.wild_count.sum(), sum_u = sums.wild_u.sum();
  return count * cell_constant(1) + terms_in_u(1, sum_u, sums.wild_log_u) -
         weight_terms(count, sum_u, sums.wild_log_u);
}

// EM crawls on both parameters. Dividing the energy by the sum of u, not the count, has the same
// fixed point and is parameter expansion: each cell has n u + u misfit = n + 1, from which the
// share of the wild ones follows too. n takes a step of Fisher scoring.
void StudentNoise::propose(const NoiseSums& sums, Model& model) const {
  set_variances(sums.energy, sums.u + (1 - 1 / dof_) * (sums.wild_count - sums.wild_u), model);
  if (!learns_dof_) return;

  const double n = dof_, h = 1e-3 * n, count = (sums.count - sums.wild_count).sum();
  if (!(count > 0)) return;
  const double log_u = sums.log_u - sums.wild_log_u, u = (sums.u - sums.wild_u).sum();
  const double below = log_gamma_ratio(n - h), above = log_gamma_ratio(n + h);
  const double slope = (above - below) / (2 * h);
  const double curvature = (above - 2 * log_gamma_ratio(n) + below) / (h * h);
  const double gradient = slope + 0.5 * (1 - std::log1p(1 / n) + (log_u - u) / count);
  const double information = -curvature - (n + 5) / (2 * n * (n + 1) * (n + 3));
  const double proposed = n * std::exp(std::clamp(gradient / (information * n), -0.7, 0.7));
  model.noise_params[0] = std::log(std::min(std::max(proposed, model.noise_params[1]), kMostDof));
}

}  // namespace unmix
