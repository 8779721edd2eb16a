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
  Vector u, u_squared, u_squared_misfit;
  double log_u;  // over all the columns

  // The same for the wild cells alone.
  Vector wild_count, wild_u;
  double wild_log_u = 0;
};

// When the columns learn, cells whose u is below a limit have it multiplied by a factor.
struct WildCells {
  double limit = 0, factor = 1;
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

  virtual WildCells wild_cells() const { return {}; }

  // The linear term above, summed over `count` cells.
  virtual double weight_terms(double count, double sum_u, double sum_log_u) const = 0;

  // Updates the model as far as that is sure to raise the objective.
  virtual void learn(const NoiseSums& sums, Model& model) const;

  // Goes further, by a step that the next pass must confirm.
  virtual void propose(const NoiseSums& sums, Model& model) const = 0;

  // The sum of the cells' parts of the objective.
  double objective(const NoiseSums& sums, const Model& model) const;

 protected:
  // What weight_terms leaves out by taking the wild cells for ordinary ones.
  virtual double wild_terms(const NoiseSums&) const { return 0; }

  // Sets each variance to its energy over its count, pooled as the model asks.
  static void set_variances(const Vector& energy, const Vector& count, Model& model);
  static void set_thin_level(Model& model);
};

std::unique_ptr<Noise> make_noise(const Model& model, bool has_errors = false);

}  // namespace unmix
