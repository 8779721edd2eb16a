#include "unmix/kernels/pass.h"

#include "unmix/data/layout.h"

namespace unmix {
namespace {

// Rows that iterate need only keep pace with the parameters. The tolerances are tight so that
// the fit does not depend on which rows happen to share a tile.
constexpr RowEffort kFirstEffort{{8, 1e-10}, {30, 1e-8}};
constexpr RowEffort kLaterEffort{{1, 0}, {3, 1e-10}};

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
        effort_(continues ? kLaterEffort : kFirstEffort),
        cache_(cache),
        workers_(workers),
        panels_(panels_of(problem.data.cells)),
        kernels_(workers, [&problem] { return RowInference(problem); }) {
    const Partition blocks = blocks_of(problem.data.cells);
    for (Index b = 0; b < blocks.count(); ++b) {
      const Partition tiles = tiles_of(blocks[b]);
      blocks_.push_back({Index(tiles_.size()), Index(tiles_.size()) + tiles.count()});
      for (Index t = 0; t < tiles.count(); ++t) tiles_.push_back(tiles[t]);
    }
    if (!continues) cache.tiles.clear();
    cache.tiles.resize(tiles_.size());
  }

  // Each thread takes a time-block, and sums a tile's columns while it is still in cache.
  PassSums by_time_block() {
    std::vector<PassSums> parts(workers_.size());
    std::vector<RowPosterior> posteriors(workers_.size());
    PassSums total;
    workers_.for_each_merged(
        Index(blocks_.size()),
        [&](Index b, int thread) {
          allocate(parts[thread]);
          clear({0, problem_.model.columns()}, parts[thread]);
          for (Index t = blocks_[b].begin; t < blocks_[b].end; ++t) {
            infer(t, thread, posteriors[thread]);
            for (Index p = panels_.count(); p-- > 0;)
              add_panel(posteriors[thread], panels_[p], p == panels_.count() - 1, thread,
                        parts[thread]);
          }
          parts[thread].rows = kernels_[thread].take_totals();
        },
        [&](int thread) {
          if (total.first.size() == 0) return std::swap(total, parts[thread]);
          total += parts[thread];
        });
    return total;
  }

  // Threads share out the tiles of a slab of rows, then its panels. There is one set of sums.
  PassSums by_panel() {
    const Partition slabs = Partition::even({0, Index(tiles_.size())}, 32);
    std::vector<RowPosterior> posteriors(slabs.step);
    PassSums total;
    allocate(total);
    for (Index s = 0; s < slabs.count(); ++s) {
      const Range slab = slabs[s];
      workers_.for_each_merged(
          slab.size(), [&](Index t, int thread) { infer(slab.begin + t, thread, posteriors[t]); },
          [&](int thread) { total.rows += kernels_[thread].take_totals(); });
      workers_.for_each(panels_.count(), [&](Index p, int thread) {
        if (s == 0) clear(panels_[p], total);
        for (Index t = 0; t < slab.size(); ++t)
          add_panel(posteriors[t], panels_[p], false, thread, total);
      });
    }
    return total;
  }

 private:
  Index size() const { return problem_.model.components() + 1; }

  void allocate(PassSums& sums) const {
    const Index columns = problem_.model.columns();
    sums.first.resize(columns, padded(size()));
    if (problem_.needs_second) sums.second.resize(columns, padded(triangle(size())));
    if (problem_.noise.is_robust() || problem_.data.errors)
      sums.cells.setZero(PassSums::kCellSums, padded(columns));
  }

  void clear(Range columns, PassSums& sums) const {
    sums.first.middleRows(columns.begin, columns.size()).setZero();
    if (problem_.needs_second) sums.second.middleRows(columns.begin, columns.size()).setZero();
  }

  void infer(Index tile, int thread, RowPosterior& posterior) {
    workers_.checkpoint(thread);
    kernels_[thread].infer(tiles_[tile], effort_, cache_.tiles[tile], posterior);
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
    tile.add_to_columns(cells.weighted_values(), rows.mean, size(), sums.first);
    tile.add_to_columns(cells.u(), rows.second, triangle(size()), sums.second);
    add_cell_sums(tile, cells, posterior.moments, weights, sums.cells);
  }

  void add_cell_sums(const Tile& tile, CellWeights& cells, const RowMoments& rows,
                     const Vector& weights, Matrix& sums) const {
    const auto add = [&](PassSums::CellSum which, const double* values) {
      tile.sum_columns(values, weights.data(), &sums(which, 0));
    };
    const auto product = [&](const double* a, const double* b) {
      return cells.map(tile, [=](Index e) { return Vec::load(a + e) * Vec::load(b + e); });
    };
    add(PassSums::kSquares, product(cells.weighted_values(), tile.values()));
    Vector logs = Vector::Zero(weights.size());
    tile.sum_row_logs(cells.u(), logs.data());
    sums(PassSums::kLogU, tile.columns().begin) += weights.dot(logs);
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
  std::vector<Range> tiles_;   // of rows
  std::vector<Range> blocks_;  // of tiles
};

}  // namespace

PassSums& PassSums::operator+=(const PassSums& other) {
  first += other.first;
  second += other.second;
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
  return is_wide(data.cells) ? pass.by_panel() : pass.by_time_block();
}

}  // namespace unmix
