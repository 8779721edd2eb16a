// A prior turns evidence about a vector v into its posterior. The evidence is always
//
//   exp(h . v - v' P v / 2),
//
// whether v is a row's sources or a column's weights, so every prior serves both sides.
#pragma once

#include <memory>

#include "unmix/base/lane_algebra.h"
#include "unmix/model/model.h"

namespace unmix {

// How long an iterative posterior may be refined.
struct Effort {
  int sweeps;
  double tolerance;
};

class Prior;

// kLanes vectors at once, one in each lane. Symmetric matrices are packed. Every array has room for
// the extended vector, which is the caller's business: a prior sees the first k entries.
struct Batch {
  explicit Batch(const Prior& prior);

  Vecs precision, shift;        // P and h
  bool same_precision = false;  // as in the last call, so that cov and scratch still hold
  Vec weight = 0.0;             // how many times each lane counts
  Vec is_point = 0.0;           // mask: lanes that are fitted by maximum likelihood

  Vecs mean;   // in: where to start; out: the posterior's
  Vecs state;  // the same for whatever else the prior iterates on; zeros to start afresh
  Vecs cov;
  Vec divergence = 0.0;   // KL(posterior || prior)
  bool iterated = false;  // whether mean and state are worth keeping for the next pass

  Vecs sums;  // the prior's own, for learning
  Vecs scratch;
};

struct PriorSums {
  Matrix moments;  // the sum of E[v v'], with v extended by a constant 1
  Vector own;      // Batch::sums, over all lanes

  Index size() const { return moments.rows() - 1; }
  double count() const { return moments(size(), size()); }
};

class Prior {
 public:
  explicit Prior(Index size) : k_(size) {}
  virtual ~Prior() = default;

  Index size() const { return k_; }
  virtual Index state_size() const { return 0; }  // a multiple of k
  virtual Index sums_size() const { return 0; }
  virtual Index scratch_size() const = 0;

  virtual void infer(Batch& batch, Effort effort) const = 0;

  // Each of these three returns parameters for a new prior of the same kind.
  // Ones that suit these vectors, given as rows:
  virtual Vector start(const Matrix& values) const = 0;
  // The ones that maximise the bound:
  virtual Vector learn(const PriorSums& sums) const = 0;
  // The same prior, for v' = basis (v - origin):
  virtual Vector in_basis(const Matrix& basis, const Vector& origin) const = 0;

  // Any term of the objective that does not belong to a single vector.
  virtual double penalty(const PriorSums&) const { return 0; }

  // A matrix B such that the vectors B v would suit the prior better; empty for no advice.
  virtual Matrix better_basis(const PriorSums&) const { return {}; }

 protected:
  // The parameters, once seen to be `size` long; zeros if they are still empty.
  static Vector checked(const Vector& params, Index size);

  const Index k_;
};

// A prior under which the entries are independent, with the same number of parameters for each.
class EntrywisePrior : public Prior {
 public:
  // `basis` may only select, reorder and rescale entries.
  Vector in_basis(const Matrix& basis, const Vector& origin) const final;

 protected:
  EntrywisePrior(Index size, Index params_per_entry, const Vector& params);
  virtual void rescale(double* entry_params, double factor, double origin) const = 0;
  static Vector flatten(const Matrix& params) { return Vector::Map(params.data(), params.size()); }

  Matrix params_;  // a row for each entry
};

// Extrapolated log-parameters can be anything; this keeps their exponentials usable.
inline double bounded_exp(double x) { return std::exp(std::clamp(x, -70.0, 70.0)); }

std::unique_ptr<Prior> source_prior(const Model& model);
std::unique_ptr<Prior> weight_prior(const Model& model);

}  // namespace unmix
