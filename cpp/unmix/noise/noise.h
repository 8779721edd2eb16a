// A noise model gives each observed cell a precision u[t, d] / variance[d], and learns from sums.
//
// A cell's part of the objective is
//   -log(2 pi variance) / 2 - u * misfit / 2 + a term linear in u and log u,
// where the misfit is its expected squared residual over the variance.
#pragma once

#include <memory>

#include "unmix/model/model.h"

namespace unmix {

// For each column, summed over its observed cells with their rows' weights.
struct NoiseSums {
  Vector count;
  Vector energy;  // u times the expected squared residual
  Vector u, log_u, u_squared, u_squared_misfit;
};

class Noise {
 public:
  virtual ~Noise() = default;

  // Model::noise_params, for data in which this share of cells equal their column's median.
  virtual Vector start(double /*tied_share*/) const { return {}; }

  // Whether u depends on the misfit, so that rows must be iterated.
  virtual bool is_robust() const = 0;

  // Sets u from the misfit if robust, and from known error variances (over the variance) if not.
  virtual void weigh(const double* from, Index size, double* u) const = 0;

  // The linear term above, summed over `count` cells.
  virtual double weight_terms(double count, double sum_u, double sum_log_u) const = 0;

  // Updates the model as far as that is sure to raise the objective.
  virtual void learn(const NoiseSums& sums, Model& model) const;

  // Goes further, by a step that the next pass must confirm.
  virtual void propose(const NoiseSums& sums, Model& model) const = 0;

  // The sum of the cells' parts of the objective.
  double objective(const NoiseSums& sums, const Model& model) const;

 protected:
  // Sets each variance to its energy over its count, pooled as the model asks.
  static void set_variances(const Vector& energy, const Vector& count, Model& model);
};

std::unique_ptr<Noise> make_noise(const Model& model, bool has_errors = false);

// Whether the data lie in the model's subspace, so that the residuals are only rounding.
inline bool is_noise_free(const Model& model) {
  return model.spec.noise.is_gaussian() && !model.spec.noise.per_signal &&
         model.noise_variance[0] <= model.noise_floor[0];
}

}  // namespace unmix
