#include "unmix/kernels/pass_sums.h"

namespace unmix {
namespace {

// Not if some rows are so much larger than others that taking them from a total would leave only
// rounding.
bool may_subtract(const Matrix& moments, Index size) {
  for (Index j = 0; j < size; ++j) {
    double total = 0, least = kInfinity;
    for (const double moment : moments.col(packed_at(j, j))) {
      total += moment;
      least = std::min(least, moment > 0 ? moment : kInfinity);
    }
    if (total > 1e8 * least) return false;
  }
  return true;
}

void add_cell_sums(const Tile& tile, CellWeights& cells, const double* wild_u,
                   const RowMoments& rows, const Vector& weights, bool has_errors, Matrix& sums) {
  const auto add = [&](PassSums::CellSum which, const double* values) {
    tile.sum_columns(values, weights.data(), &sums(which, 0));
  };
  const auto add_logs = [&](PassSums::CellSum which, const double* values) {
    Vector logs = Vector::Zero(weights.size());
    tile.sum_row_logs(values, logs.data());
    sums(which, tile.columns().begin) += weights.dot(logs);
  };
  const auto product = [&](const double* a, const double* b) {
    return cells.map(tile, [=](Index e) { return Vec::load(a + e) * Vec::load(b + e); });
  };
  add(PassSums::kSquares, product(cells.weighted_values(), tile.values()));
  add_logs(PassSums::kLogU, cells.u());
  if (wild_u) {
    add(PassSums::kWildCount,
        cells.map(tile, [=](Index e) { return (0.0 < Vec::load(wild_u + e)) & 1.0; }));
    add(PassSums::kWildU, wild_u);
    add_logs(PassSums::kWildLogU, wild_u);
  }
  if (!has_errors) return;
  cells.measure(tile, rows);
  const double* u_squared = product(cells.u(), cells.u());
  add(PassSums::kUSquared, u_squared);
  add(PassSums::kUSquaredMisfit, product(u_squared, cells.misfit()));
}

}  // namespace

PassSums::PassSums(const RowProblem& problem, TablePool& tables) {
  const Index columns = problem.model.columns(), size = problem.model.components() + 1;
  first = tables.take(columns, padded(size));
  if (problem.needs_second) second = tables.take(columns, padded(triangle(size)));
  if (problem.noise.is_robust() || problem.data.errors) cells.setZero(kCellSums, padded(columns));
}

void PassSums::clear(Range columns) {
  first.cells().middleRows(columns.begin, columns.size()).setZero();
  if (second.size() > 0) second.cells().middleRows(columns.begin, columns.size()).setZero();
}

void PassSums::add(const RowPosterior& posterior, Range panel, bool is_weighed,
                   RowInference& kernel) {
  const RowProblem& problem = kernel.problem();
  const Index size = problem.model.components() + 1;
  Tile& tile = kernel.tile();
  CellWeights& weighing = kernel.cells();
  tile.load(posterior.rows, panel);

  Vector weights(posterior.rows.size());
  for (Index r = 0; r < weights.size(); ++r)
    weights[r] = problem.data.weight(posterior.rows.begin + r);
  RowMoments weighted;
  if (problem.data.row_weights) {
    weighted.mean = weights.asDiagonal() * posterior.moments.mean;
    if (problem.needs_second) weighted.second = weights.asDiagonal() * posterior.moments.second;
  }
  const RowMoments& moments = problem.data.row_weights ? weighted : posterior.moments;

  if (!weighing.vary()) {
    tile.add_to_columns(tile.values(), moments.mean, size, first);
    if (!problem.needs_second) return;
    return tile.add_observed_to_columns(moments.second, may_subtract(moments.second, size),
                                        triangle(size), second);
  }
  if (!is_weighed) weighing.weigh(tile, posterior.weighed_by);
  const double* wild_u = weighing.tame_wild_cells(tile);
  tile.add_to_columns(weighing.weighted_values(), moments.mean, size, first);
  tile.add_to_columns(weighing.u(), moments.second, triangle(size), second);
  add_cell_sums(tile, weighing, wild_u, posterior.moments, weights, problem.data.errors, cells);
}

PassSums& PassSums::operator+=(const PassSums& other) {
  first.cells() += other.first.cells();
  second.cells() += other.second.cells();
  cells += other.cells;
  rows += other.rows;
  return *this;
}

}  // namespace unmix
