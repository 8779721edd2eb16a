// The posterior of the sources for a tile of rows: the E-step, and all of `transform`.
//
// With extended w and z, a row's cells contribute exp(h . z - z' P z / 2), where
//   P = sum_d u[d] E[w w'],   h = sum_d u[d] y[d] E[w].
// The last entry of z is 1, so the last row of P moves into h before the prior takes over.
#pragma once

#include "unmix/kernels/cell_weights.h"
#include "unmix/priors/prior.h"

namespace unmix {

// What every tile of one pass or prediction shares.
struct RowProblem {
  const Data& data;
  const Model& model;
  const Columns& columns;
  const Prior& prior;
  const Noise& noise;
  bool needs_second;  // whether to report each row's E[z z']
  bool needs_bound;   // and its part of the objective
};

// Where a tile's iterations stood. Without it they start afresh, which only takes longer.
struct TileCache {
  RowMoments moments;
  std::vector<Vecs> batches;
};

struct RowEffort {
  Effort noise, prior;
};

struct RowPosterior {
  Range rows;
  RowMoments moments;
  RowMoments weighed_by;  // what robust noise derived the cells' weights from
  Vector bound;           // E[h . z - z' P z / 2] - KL, for each row
  int sweeps = 0;
};

// The P and h of a tile's rows, from some of its panels.
struct RowEvidence {
  // A row's P is the sum of a part for all rows, from panels without gaps, and one of its own.
  Vector common_precision;
  Matrix own_precision, shift;
  bool has_own_precision = false;
  Vector weight;  // zero for a row without cells

  RowEvidence& operator+=(const RowEvidence& other);
};

// Sums over the rows inferred so far, leaving out those without cells.
struct RowTotals {
  double divergence = 0;
  Vector moments;  // packed, extended
  Vector prior;
  RowTotals& operator+=(const RowTotals& other);
};

class RowInference {
 public:
  explicit RowInference(const RowProblem& problem);

  void infer(Range rows, RowEffort effort, TileCache& cache, RowPosterior& out);

  // The parts of infer, for threads that share a tile: begin, then gather all the panels and
  // conclude, until that returns true. Each conclusion adds to the totals.
  void begin(Range rows, TileCache& cache, RowPosterior& out) const;
  void gather(const RowPosterior& posterior, Range panels, RowEvidence& evidence);
  bool conclude(RowEvidence& evidence, RowEffort effort, TileCache& cache, RowPosterior& out);

  // Returns the totals and starts new ones.
  RowTotals take_totals();

  const RowProblem& problem() const { return problem_; }

  // After infer, these hold the last panel.
  Tile& tile() { return *tile_; }
  CellWeights& cells() { return cells_; }

 private:
  void solve(const RowEvidence& evidence, Effort effort, TileCache& cache, RowPosterior& out);
  void load_batch(const RowEvidence& evidence, Range lanes, const Vecs& kept);
  RowMoments prior_moments(Index rows) const;

  const RowProblem& problem_;
  const Index k_;
  const bool needs_second_;
  std::unique_ptr<Tile> tile_;
  CellWeights cells_;
  Batch batch_;
  bool batch_holds_common_ = false;
  RowEvidence evidence_;
  Vecs second_, totals_;
};

}  // namespace unmix
