#include "unmix/kernels/pass.h"

#include "unmix/data/layout.h"

namespace unmix {
namespace {

// Rows that iterate need only keep pace with the parameters. The tolerances are tight so that
// the fit does not depend on which rows happen to share a tile.
constexpr RowEffort kFirstEffort{{8, 1e-10}, {30, 1e-8}};

// Where rows are few, more of their sweeps cost little beside the columns', and save passes.
RowEffort later_effort(const Model& model) {
  return {{1, 0}, {int(std::clamp(double(model.columns()) / model.rows, 3.0, 8.0)), 1e-10}};
}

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

class Pass {
 public:
  Pass(const RowProblem& problem, bool continues, RowCache& cache, Workers& workers)
      : problem_(problem),
        effort_(continues ? later_effort(problem.model) : kFirstEffort),
        cache_(cache),
        workers_(workers),
        panels_(panels_of(problem.data.cells)),
        kernels_(workers, [&problem] { return RowInference(problem); }) {
    if (!continues) cache.tiles.clear();
  }

  // Each thread takes a time-block, and sums a tile's columns while it is still in cache.
  PassSums by_time_block(Partition blocks) {
    const Index tiles_per_block = ceil_div(blocks.step, kTileRows);
    cache_.tiles.resize(blocks.count() * tiles_per_block);
    PerThread<RowPosterior> posteriors(workers_, [] { return RowPosterior(); });
    return workers_.sum(blocks.count(), [&](Index b, int thread) {
      PassSums sums = allocate(thread);
      clear({0, problem_.model.columns()}, sums);
      const Partition tiles = tiles_of(blocks[b]);
      for (Index t = 0; t < tiles.count(); ++t) {
        workers_.checkpoint(thread);
        kernels_[thread].infer(tiles[t], effort_, cache_.tiles[b * tiles_per_block + t],
                               posteriors[thread]);
        for (Index p = panels_.count(); p-- > 0;)
          add_panel(posteriors[thread], panels_[p], p == panels_.count() - 1, thread, sums);
      }
      sums.rows = kernels_[thread].take_totals();
      return sums;
    });
  }

  // There is one set of sums, and each of its panels is the business of one thread.
  PassSums by_slab() {
    const std::vector<Slab> slabs = slabs_of(problem_.data.cells);
    const Index tiles_per_slab = slabs[0].tiles.count();
    cache_.tiles.resize(slabs.size() * tiles_per_slab);
    std::vector<RowPosterior> posteriors(tiles_per_slab);
    PassSums total = allocate(0);
    for (std::size_t s = 0; s < slabs.size(); ++s) {
      total.rows += infer(slabs[s], &cache_.tiles[s * tiles_per_slab], posteriors.data());
      workers_.for_each(panels_.count(), [&](Index p, int thread) {
        if (s == 0) clear(panels_[p], total);
        for (Index t = 0; t < slabs[s].tiles.count(); ++t)
          add_panel(posteriors[t], panels_[p], false, thread, total);
      });
    }
    return total;
  }

 private:
  Index size() const { return problem_.model.components() + 1; }

  PassSums allocate(int thread) const {
    PassSums sums;
    const Index columns = problem_.model.columns();
    sums.first = workers_.tables(thread).take(columns, padded(size()));
    if (problem_.needs_second)
      sums.second = workers_.tables(thread).take(columns, padded(triangle(size())));
    if (problem_.noise.is_robust() || problem_.data.errors)
      sums.cells.setZero(PassSums::kCellSums, padded(columns));
    return sums;
  }

  void clear(Range columns, PassSums& sums) const {
    sums.first.cells().middleRows(columns.begin, columns.size()).setZero();
    if (problem_.needs_second)
      sums.second.cells().middleRows(columns.begin, columns.size()).setZero();
  }

  // RowInference::infer for each tile of the slab, with its bands shared out.
  RowTotals infer(const Slab& slab, TileCache* caches, RowPosterior* posteriors) {
    const Index tiles = slab.tiles.count();
    evidence_.resize(slab.tasks());
    std::vector<RowTotals> totals(tiles);
    std::vector<char> is_done(tiles, false);
    for (Index t = 0; t < tiles; ++t) kernels_[0].begin(slab.tiles[t], caches[t], posteriors[t]);
    while (std::count(is_done.begin(), is_done.end(), false) > 0) {
      workers_.for_each(slab.tasks(), [&](Index task, int thread) {
        if (const Index t = slab.tile_of(task); !is_done[t])
          kernels_[thread].gather(posteriors[t], slab.band_of(task), evidence_[task]);
      });
      workers_.for_each(tiles, [&](Index t, int thread) {
        if (is_done[t]) return;
        for (Index task = t + tiles; task < slab.tasks(); task += tiles)
          evidence_[t] += evidence_[task];
        is_done[t] = kernels_[thread].conclude(evidence_[t], effort_, caches[t], posteriors[t]);
        totals[t] = kernels_[thread].take_totals();
      });
    }
    for (Index t = 1; t < tiles; ++t) totals[0] += totals[t];
    return totals[0];
  }

  // `is_weighed` says that the kernel's cell weights are still those of this panel.
  void add_panel(const RowPosterior& posterior, Range panel, bool is_weighed, int thread,
                 PassSums& sums) {
    Tile& tile = kernels_[thread].tile();
    CellWeights& cells = kernels_[thread].cells();
    tile.load(posterior.rows, panel);

    Vector weights(posterior.rows.size());
    for (Index r = 0; r < weights.size(); ++r)
      weights[r] = problem_.data.weight(posterior.rows.begin + r);
    RowMoments weighted;
    if (problem_.data.row_weights) {
      weighted.mean = weights.asDiagonal() * posterior.moments.mean;
      if (problem_.needs_second) weighted.second = weights.asDiagonal() * posterior.moments.second;
    }
    const RowMoments& rows = problem_.data.row_weights ? weighted : posterior.moments;

    if (!cells.vary()) {
      tile.add_to_columns(tile.values(), rows.mean, size(), sums.first);
      if (!problem_.needs_second) return;
      return tile.add_observed_to_columns(rows.second, may_subtract(rows.second, size()),
                                          triangle(size()), sums.second);
    }
    if (!is_weighed) cells.weigh(tile, posterior.weighed_by);
    cells.tame_wild_cells(tile);
    tile.add_to_columns(cells.weighted_values(), rows.mean, size(), sums.first);
    tile.add_to_columns(cells.u(), rows.second, triangle(size()), sums.second);
    add_cell_sums(tile, cells, posterior.moments, weights, sums.cells);
  }

  void add_cell_sums(const Tile& tile, CellWeights& cells, const RowMoments& rows,
                     const Vector& weights, Matrix& sums) const {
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
    if (const double* wild_u = cells.wild_u()) {
      add(PassSums::kWildCount,
          cells.map(tile, [=](Index e) { return (0.0 < Vec::load(wild_u + e)) & 1.0; }));
      add(PassSums::kWildU, wild_u);
      add_logs(PassSums::kWildLogU, wild_u);
    }
    if (!problem_.data.errors) return;
    cells.measure(tile, rows);
    const double* u_squared = product(cells.u(), cells.u());
    add(PassSums::kUSquared, u_squared);
    add(PassSums::kUSquaredMisfit, product(u_squared, cells.misfit()));
  }

  const RowProblem& problem_;
  const RowEffort effort_;
  RowCache& cache_;
  Workers& workers_;
  const Partition panels_;
  PerThread<RowInference> kernels_;
  std::vector<RowEvidence> evidence_;  // for each task of a slab
};

}  // namespace

PassSums& PassSums::operator+=(const PassSums& other) {
  first.cells() += other.first.cells();
  second.cells() += other.second.cells();
  cells += other.cells;
  rows += other.rows;
  return *this;
}

PassSums run_pass(const Data& data, const Model& model, PassRequest request, RowCache& cache,
                  Workers& workers) {
  const auto prior = source_prior(model);
  const auto noise = make_noise(model, data.errors != nullptr);
  const bool rows_differ = !request.complete || noise->is_robust() || data.errors;
  const Columns columns(model, Columns::Spread::kPosteriors, workers);
  if (rows_differ) columns.moments(&workers);

  const bool continues = request.number == cache.pass_number + 1;
  cache.pass_number = request.number;
  const RowProblem problem{data, model, columns, *prior, *noise, rows_differ, false};
  Pass pass(problem, continues, cache, workers);
  if (is_wide(data.cells)) return pass.by_slab();
  const Index rows = data.cells.rows();
  return pass.by_time_block(request.is_one_block ? Partition{{0, rows}, rows}
                                                 : blocks_of(data.cells));
}

}  // namespace unmix
