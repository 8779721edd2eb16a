#include "unmix/kernels/row_inference.h"

#include <tuple>
#include <utility>

#include "unmix/base/lane_algebra.h"
#include "unmix/data/layout.h"

namespace unmix {
namespace {

bool is_close(const Matrix& a, const Matrix& b, double tolerance) {
  return ((a - b).array().abs() <= tolerance * (1 + a.array().abs())).all();
}

}  // namespace

RowTotals& RowTotals::operator+=(const RowTotals& other) {
  if (moments.size() == 0) return *this = other;
  divergence += other.divergence;
  moments += other.moments;
  prior += other.prior;
  return *this;
}

RowInference::RowInference(const RowProblem& problem)
    : problem_(problem),
      k_(problem.columns.components()),
      needs_second_(problem.needs_second || problem.noise.is_robust()),
      tile_(make_tile(problem.data.cells, problem.columns.scaling())),
      cells_(problem.data, problem.columns, problem.noise),
      batch_(problem.prior),
      second_(batch_.cov),
      totals_(triangle(k_ + 1) + 1, 0.0) {}

RowMoments RowInference::prior_moments(Index rows) const {
  const Matrix& moments = problem_.model.source_moments;
  RowMoments prior{Matrix::Zero(rows, padded(k_ + 1)), Matrix::Zero(rows, Index(second_.size()))};
  prior.mean.leftCols(k_ + 1).rowwise() = moments.row(k_);
  prior.second.leftCols(triangle(k_ + 1)).rowwise() = pack_triangle(moments).transpose();
  return prior;
}

void RowInference::infer(Range rows, RowEffort effort, TileCache& cache, RowPosterior& out) {
  out.rows = rows;
  if (!problem_.noise.is_robust()) {
    gather(rows, {});
    return solve(effort.prior, cache, out);
  }
  // Starting from the prior, whose spread is in every misfit, outliers lose their weight gradually.
  out.moments =
      cache.moments.mean.size() > 0 ? std::move(cache.moments) : prior_moments(rows.size());
  const Vecs totals = totals_, prior_sums = batch_.sums;
  for (int sweep = 0; sweep < effort.noise.sweeps; ++sweep) {
    if (sweep > 0) std::tie(totals_, batch_.sums) = std::tie(totals, prior_sums);
    std::swap(out.weighed_by, out.moments);
    gather(rows, out.weighed_by);
    solve(effort.prior, cache, out);
    if (is_close(out.moments.mean, out.weighed_by.mean, effort.noise.tolerance) && sweep > 0) break;
  }
  cache.moments = out.moments;
}

void RowInference::gather(Range rows, const RowMoments& weighed_by) {
  const Columns& columns = problem_.columns;
  const Index size = k_ + 1, packed = triangle(size);
  shift_.setZero(rows.size(), padded(size));
  common_precision_.setZero(padded(packed));
  has_own_precision_ = false;
  weight_.setZero(rows.size());

  const Partition panels = panels_of(problem_.data.cells);
  for (Index p = 0; p < panels.count(); ++p) {
    tile_->load(rows, panels[p]);
    for (Index r = 0; r < rows.size(); ++r)
      if (tile_->observed_in_row(r) > 0) weight_[r] = problem_.data.weight(rows.begin + r);

    if (cells_.vary()) cells_.weigh(*tile_, weighed_by);
    tile_->add_to_rows(cells_.vary() ? cells_.weighted_values() : tile_->values(), columns.means(),
                       size, shift_);
    if (!cells_.vary() && !tile_->has_gaps()) {
      common_precision_ += columns.total(panels[p]);
      continue;
    }
    if (!std::exchange(has_own_precision_, true))
      own_precision_.setZero(rows.size(), padded(packed));
    if (cells_.vary()) {
      tile_->add_to_rows(cells_.u(), columns.moments(), packed, own_precision_);
    } else {
      tile_->add_observed_to_rows(columns.moments(), columns.may_subtract(), packed,
                                  own_precision_);
    }
  }
  if (has_own_precision_ && panels.count() > 1)
    own_precision_.rowwise() += common_precision_.transpose();
}

void RowInference::load_batch(Range lanes, const Vecs& kept) {
  const Index packed = Index(batch_.precision.size());
  batch_.same_precision = batch_holds_common_ && !has_own_precision_;
  batch_holds_common_ = !has_own_precision_;
  if (has_own_precision_) {
    rows_to_lanes(Rows(own_precision_).from(lanes.begin), lanes.size(), packed,
                  batch_.precision.data());
  } else if (!batch_.same_precision) {
    std::copy_n(common_precision_.data(), packed, batch_.precision.data());
  }
  rows_to_lanes(Rows(shift_).from(lanes.begin), lanes.size(), shift_.cols(), batch_.shift.data());
  for (Index j = 0; j < k_; ++j) batch_.shift[j] -= batch_.precision[triangle(k_) + j];
  batch_.weight = load_first(&weight_[lanes.begin], lanes.size());

  if (kept.empty()) {
    std::fill_n(batch_.mean.begin(), k_, 0.0);
    std::fill(batch_.state.begin(), batch_.state.end(), 0.0);
  } else {
    std::copy(kept.begin(), kept.begin() + k_, batch_.mean.begin());
    std::copy(kept.begin() + k_, kept.end(), batch_.state.begin());
  }
}

void RowInference::solve(Effort effort, TileCache& cache, RowPosterior& out) {
  const Index count = out.rows.size();
  const Partition batches{{0, count}, kLanes};
  out.moments.mean.resize(count, padded(k_ + 1));
  out.moments.second.resize(needs_second_ ? count : 0, Index(second_.size()));
  out.bound.resize(count);
  cache.batches.resize(batches.count());

  for (Index b = 0; b < batches.count(); ++b) {
    const Range lanes = batches[b];
    Vecs& kept = cache.batches[b];
    load_batch(lanes, kept);
    problem_.prior.infer(batch_, effort);
    if (batch_.iterated) {
      kept.assign(batch_.mean.begin(), batch_.mean.begin() + k_);
      kept.insert(kept.end(), batch_.state.begin(), batch_.state.end());
    }

    // The extended cov has zeros in its last row, since the prior writes only the k x k corner.
    Vec *mean = batch_.mean.data(), *second = second_.data(), *total = totals_.data();
    const Vec *cov = batch_.cov.data(), weight = batch_.weight;
    mean[k_] = 1.0;
    for (Index i = 0, e = 0; i <= k_; ++i) {
      const Vec left = mean[i];
      for (Index j = 0; j <= i; ++j, ++e) {
        const Vec moment = fma(left, mean[j], cov[e]);
        total[e] = fma(weight, moment, total[e]);
        if (needs_second_ || problem_.needs_bound) second[e] = moment;
      }
    }
    totals_.back() += weight * batch_.divergence;

    lanes_to_rows(mean, lanes.size(), out.moments.mean.cols(),
                  Rows(out.moments.mean).from(lanes.begin));
    if (needs_second_)
      lanes_to_rows(second, lanes.size(), out.moments.second.cols(),
                    Rows(out.moments.second).from(lanes.begin));
    if (!problem_.needs_bound) continue;
    Vec bound = batch_.shift[k_] - batch_.divergence -
                0.5 * (batch_.precision[packed_at(k_, k_)] +
                       trace_of_product(batch_.precision.data(), second, k_));
    for (Index j = 0; j < k_; ++j) bound = fma(batch_.shift[j], mean[j], bound);
    store_first(bound, &out.bound[lanes.begin], lanes.size());
  }
}

RowTotals RowInference::take_totals() {
  const Vector sums = take_sums(totals_);
  return {sums[sums.size() - 1], sums.head(sums.size() - 1), take_sums(batch_.sums)};
}

}  // namespace unmix
