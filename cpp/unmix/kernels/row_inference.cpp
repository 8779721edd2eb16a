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

RowEvidence& RowEvidence::operator+=(const RowEvidence& other) {
  common_precision += other.common_precision;
  shift += other.shift;
  weight = weight.cwiseMax(other.weight);
  if (!other.has_own_precision) return *this;
  if (std::exchange(has_own_precision, true)) {
    own_precision += other.own_precision;
  } else {
    own_precision = other.own_precision;
  }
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
  Vecs totals, prior_sums;
  if (problem_.noise.is_robust()) std::tie(totals, prior_sums) = std::tie(totals_, batch_.sums);
  for (begin(rows, cache, out);; std::tie(totals_, batch_.sums) = std::tie(totals, prior_sums)) {
    gather(out, {0, panels_of(problem_.data.cells).count()}, evidence_);
    if (conclude(evidence_, effort, cache, out)) return;
  }
}

void RowInference::begin(Range rows, TileCache& cache, RowPosterior& out) const {
  out.rows = rows;
  out.sweeps = 0;
  if (!problem_.noise.is_robust()) return;
  // Starting from the prior, whose spread is in every misfit, outliers lose their weight gradually.
  out.weighed_by =
      cache.moments.mean.size() > 0 ? std::move(cache.moments) : prior_moments(rows.size());
}

void RowInference::gather(const RowPosterior& posterior, Range panels, RowEvidence& evidence) {
  const Columns& columns = problem_.columns;
  const Range rows = posterior.rows;
  const Index size = k_ + 1, packed = triangle(size);
  evidence.shift.setZero(rows.size(), padded(size));
  evidence.common_precision.setZero(padded(packed));
  evidence.has_own_precision = false;
  evidence.weight.setZero(rows.size());

  for (Index p = panels.begin; p < panels.end; ++p) {
    const Range panel = panels_of(problem_.data.cells)[p];
    tile_->load(rows, panel);
    for (Index r = 0; r < rows.size(); ++r)
      if (tile_->observed_in_row(r) > 0) evidence.weight[r] = problem_.data.weight(rows.begin + r);

    if (cells_.vary()) cells_.weigh(*tile_, posterior.weighed_by);
    tile_->add_to_rows(cells_.vary() ? cells_.weighted_values() : tile_->values(), columns.means(),
                       size, evidence.shift);
    if (!cells_.vary() && !tile_->has_gaps()) {
      evidence.common_precision += columns.total(panel);
      continue;
    }
    if (!std::exchange(evidence.has_own_precision, true))
      evidence.own_precision.setZero(rows.size(), padded(packed));
    if (cells_.vary()) {
      tile_->add_to_rows(cells_.u(), columns.moments(), packed, evidence.own_precision);
    } else {
      tile_->add_observed_to_rows(columns.moments(), columns.may_subtract(), packed,
                                  evidence.own_precision);
    }
  }
}

bool RowInference::conclude(RowEvidence& evidence, RowEffort effort, TileCache& cache,
                            RowPosterior& out) {
  if (evidence.has_own_precision && evidence.common_precision.any())
    evidence.own_precision.rowwise() += evidence.common_precision.transpose();
  solve(evidence, effort.prior, cache, out);
  if (!problem_.noise.is_robust()) return true;
  if (++out.sweeps >= effort.noise.sweeps ||
      (out.sweeps > 1 && is_close(out.moments.mean, out.weighed_by.mean, effort.noise.tolerance))) {
    cache.moments = out.moments;
    return true;
  }
  std::swap(out.weighed_by, out.moments);
  return false;
}

void RowInference::load_batch(const RowEvidence& evidence, Range lanes, const Vecs& kept) {
  const Index packed = Index(batch_.precision.size());
  batch_.same_precision = batch_holds_common_ && !evidence.has_own_precision;
  batch_holds_common_ = !evidence.has_own_precision;
  if (evidence.has_own_precision) {
    rows_to_lanes(ConstRows(evidence.own_precision).from(lanes.begin), lanes.size(), packed,
                  batch_.precision.data());
  } else if (!batch_.same_precision) {
    std::copy_n(evidence.common_precision.data(), packed, batch_.precision.data());
  }
  rows_to_lanes(ConstRows(evidence.shift).from(lanes.begin), lanes.size(), evidence.shift.cols(),
                batch_.shift.data());
  for (Index j = 0; j < k_; ++j) batch_.shift[j] -= batch_.precision[triangle(k_) + j];
  batch_.weight = load_first(&evidence.weight[lanes.begin], lanes.size());

  if (kept.empty()) {
    std::fill_n(batch_.mean.begin(), k_, 0.0);
    std::fill(batch_.state.begin(), batch_.state.end(), 0.0);
  } else {
    std::copy(kept.begin(), kept.begin() + k_, batch_.mean.begin());
    std::copy(kept.begin() + k_, kept.end(), batch_.state.begin());
  }
}

void RowInference::solve(const RowEvidence& evidence, Effort effort, TileCache& cache,
                         RowPosterior& out) {
  const Index count = out.rows.size();
  const Partition batches{{0, count}, kLanes};
  out.moments.mean.resize(count, padded(k_ + 1));
  out.moments.second.resize(needs_second_ ? count : 0, Index(second_.size()));
  out.bound.resize(count);
  cache.batches.resize(batches.count());

  for (Index b = 0; b < batches.count(); ++b) {
    const Range lanes = batches[b];
    Vecs& kept = cache.batches[b];
    load_batch(evidence, lanes, kept);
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
