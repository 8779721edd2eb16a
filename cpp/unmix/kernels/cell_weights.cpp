#include "unmix/kernels/cell_weights.h"

namespace unmix {

void predict_cells(const Tile& tile, const Columns& columns, const RowMoments& rows,
                   double* prediction, double* variance) {
  const Index size = columns.components() + 1;
  tile.products(rows.mean, columns.mean_factors(), size, prediction);
  tile.products(rows.second, columns.moment_factors(), triangle(size), variance);
  for (Index e = 0; e < tile.size(); e += kLanes) {
    const Vec mean = Vec::load(prediction + e);
    max(fma(-mean, mean, Vec::load(variance + e)), 0.0).store(variance + e);
  }
}

void CellWeights::measure(const Tile& tile, const RowMoments& rows) {
  double *prediction = at_least(scratch_, tile.size()), *misfit = at_least(misfit_, tile.size());
  predict_cells(tile, columns_, rows, prediction, misfit);
  for (Index e = 0; e < tile.size(); e += kLanes) {
    const Vec residual = Vec::load(tile.values() + e) - Vec::load(prediction + e);
    fma(residual, residual, Vec::load(misfit + e)).store(misfit + e);
  }
}

void CellWeights::weigh(Tile& tile, const RowMoments& rows) {
  double *u = at_least(u_, tile.size()), *weighted = at_least(weighted_values_, tile.size());
  if (noise_.is_robust()) {
    measure(tile, rows);
    noise_.weigh(misfit(), tile.size(), u);
  } else {
    tile.load_error_variances(*data_.errors, u);
    noise_.weigh(u, tile.size(), u);
  }
  const double *observed = tile.observed(), *values = tile.values();
  for (Index e = 0; e < tile.size(); e += kLanes) {
    const Vec weight = Vec::load(u + e) * Vec::load(observed + e);
    weight.store(u + e);
    (weight * Vec::load(values + e)).store(weighted + e);
  }
}

const double* CellWeights::tame_wild_cells(const Tile& tile) {
  const WildCells wild = noise_.wild_cells();
  if (wild.limit == 0) return nullptr;
  Vec largest_wild = 0.0;
  for (Index e = 0; e < tile.size(); e += kLanes) {
    const Vec u = Vec::load(&u_[e]);
    largest_wild = max(largest_wild, (u < wild.limit) & u);
  }
  if (!any(0.0 < largest_wild)) return nullptr;

  double* wild_u = at_least(wild_u_, tile.size());
  for (Index e = 0; e < tile.size(); e += kLanes) {
    const Vec before = Vec::load(&u_[e]), is_wild = before < wild.limit;
    const Vec u = select(is_wild, before * wild.factor, before);
    u.store(&u_[e]);
    (u * Vec::load(tile.values() + e)).store(&weighted_values_[e]);
    (is_wild & u).store(wild_u + e);
  }
  return wild_u;
}

}  // namespace unmix
