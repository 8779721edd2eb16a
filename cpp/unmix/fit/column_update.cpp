#include "unmix/fit/column_update.h"

#include "unmix/base/lane_algebra.h"

namespace unmix {
namespace {

constexpr Effort kEffort{3, 1e-10};

// What the threads share. They write to different columns of it.
struct Shared {
  const PassSums& sums;
  const Model& model;
  const Prior& prior;
  Vector counted, is_point, deviation, squares, mean_shift;  // for each column
  Vector origin;                                             // extended
  Matrix &weights, &state;
  Table cov;
  std::vector<Index> cov_entries;  // empty for all of them
  Vector &energy, &squared_weights;
};

class ColumnSolver {
 public:
  explicit ColumnSolver(const Shared& shared)
      : shared_(shared),
        k_(shared.model.components()),
        size_(k_ + 1),
        batch_(shared.prior),
        second_(batch_.cov),

        first_(batch_.mean),
        slope_(batch_.mean),
        origin_(shared.origin.begin(), shared.origin.end()),
        kept_cov_(shared.cov_entries.size()),
        totals_(triangle(size_) + size_ + 1, 0.0) {
    if (shared.sums.second.size() == 0)
      std::copy_n(shared.sums.rows.moments.data(), triangle(size_), second_.begin());
  }

  void solve(Range columns) {
    columns_ = columns;
    load();
    if (shared_.model.spec.has_mean) integrate_offset();
    shared_.prior.infer(batch_, kEffort);
    if (shared_.model.spec.has_mean) restore_offset();
    store();
  }

  // The moments of (w, 1), the offset pull (extended), the divergence and the prior's own sums, in
  // that order.
  Vector take_totals() {
    Vector totals(totals_.size() + batch_.sums.size());
    totals << take_sums(totals_), take_sums(batch_.sums);
    return totals;
  }

 private:
  Vec lanes_of(const Vector& values, double rest = 0) const {
    return load_first(&values[columns_.begin], columns_.size(), rest);
  }
  void to_lanes(ConstRows table, Vecs& lanes) const {
    rows_to_lanes(table.from(columns_.begin), columns_.size(), table.stride, lanes.data());
  }
  void to_table(const Vecs& lanes, Rows table) const {
    lanes_to_rows(lanes.data(), columns_.size(), table.stride, table.from(columns_.begin));
  }

  void load() {
    if (shared_.sums.second.size() > 0) to_lanes(shared_.sums.second, second_);
    to_lanes(shared_.sums.first, first_);
    to_lanes(shared_.weights, batch_.mean);
    to_lanes(shared_.state, batch_.state);
    batch_.weight = lanes_of(shared_.counted);
    batch_.is_point = 0.0 < lanes_of(shared_.is_point, 1);
    deviation_ = lanes_of(shared_.deviation, 1);

    const Vec gain = 1.0 / deviation_, precision = gain * gain;
    for (Index e = 0; e < triangle(size_); ++e) batch_.precision[e] = second_[e] * precision;
    for (Index j = 0; j < size_; ++j) {
      batch_.shift[j] = first_[j] * gain;
      batch_.precision[packed_at(j, j)] += 1.0 - batch_.weight;  // a solvable stand-in for no cells
    }
  }

  void integrate_offset() {
    Vec *precision = batch_.precision.data(), *shift = batch_.shift.data();
    if (const double alpha = mean_precision(shared_.model); alpha > 0) {
      add_outer(precision, size_, alpha, origin_.data());
      for (Index j = 0; j < size_; ++j)
        shift[j] -= alpha * origin_[j] * lanes_of(shared_.mean_shift);
    }
    const Vec* coupling = precision + triangle(k_);
    offset_variance_ = 1.0 / coupling[k_];
    add_outer(precision, k_, -offset_variance_, coupling);
    for (Index j = 0; j < k_; ++j) {
      slope_[j] = coupling[j] * offset_variance_;
      shift[j] -= slope_[j] * shift[k_];
    }
  }

  void restore_offset() {
    Vec *mean = batch_.mean.data(), *cov = batch_.cov.data(), *last_row = cov + triangle(k_);
    symmetric_times(cov, k_, slope_.data(), last_row);
    mean[k_] = batch_.shift[k_] * offset_variance_;
    last_row[k_] = offset_variance_;
    for (Index j = 0; j < k_; ++j) {
      mean[k_] -= slope_[j] * mean[j];
      last_row[k_] += slope_[j] * last_row[j];
      last_row[j] = -last_row[j];
    }
    if (!all(batch_.is_point))
      batch_.divergence -=
          select(batch_.is_point, 0.0, 0.5 * (log(offset_variance_) + (kLog2Pi + 1)));
  }

  void store() {
    Vec *mean = batch_.mean.data(), *total = totals_.data();
    const Vec *cov = batch_.cov.data(), *second = second_.data();
    const Vec weight = batch_.weight, spread = select(batch_.is_point, 0.0, weight);
    for (Index j = 0; j < size_; ++j) mean[j] *= weight;
    to_table(batch_.mean, shared_.weights);
    to_table(batch_.state, shared_.state);
    for (std::size_t e = 0; e < kept_cov_.size(); ++e)
      kept_cov_[e] = batch_.cov[shared_.cov_entries[e]];
    if (shared_.cov.size() > 0) to_table(kept_cov_.empty() ? batch_.cov : kept_cov_, shared_.cov);

    // One loop over E[w w'], since the triangles of a large k do not all fit in the nearest cache.
    Vec explained = 0.0, squared = 0.0, trace = 0.0;
    const Vec shift = lanes_of(shared_.mean_shift);
    for (Index i = 0; i < size_; ++i) {
      // The offset's row belongs to the pull, which follows the triangle.
      Vec* const sums = total + triangle(i < k_ ? i : size_);
      Vec moment = 0.0, row = 0.0;
      for (Index j = 0, e = triangle(i); j <= i; ++j, ++e) {
        moment = fma(mean[i], mean[j], spread * cov[e]);
        sums[j] += moment;
        row = fma(second[e], moment, row);
      }
      trace += 2.0 * row - second[packed_at(i, i)] * moment;
      explained = fma(first_[i], mean[i], explained);
      squared = fma(mean[i], mean[i], squared);
    }
    const Vec energy = lanes_of(shared_.squares) - 2.0 * deviation_ * explained + trace;
    store_first(weight * energy, &shared_.energy[columns_.begin], columns_.size());
    store_first(squared, &shared_.squared_weights[columns_.begin], columns_.size());

    if (const double alpha = mean_precision(shared_.model); alpha > 0) {
      Vec* pull = slope_.data();
      symmetric_times(cov, size_, origin_.data(), pull);
      Vec value = shift, variance = 0.0;
      for (Index j = 0; j < size_; ++j) {
        value = fma(origin_[j], mean[j], value);
        variance = fma(origin_[j], pull[j], variance);
      }
      batch_.divergence +=
          0.5 * (alpha * fma(value, value, spread * variance) + (kLog2Pi - std::log(alpha)));
    }
    for (Index j = 0; j < k_; ++j) {
      total[triangle(k_) + j] += mean[j];
      total[triangle(size_) + j] += shift * mean[j];
    }
    total[packed_at(k_, k_)] += weight;
    totals_.back() += (0.0 < weight) & batch_.divergence;
  }

  const Shared& shared_;
  const Index k_, size_;
  Batch batch_;
  Range columns_;
  Vec deviation_ = 1.0, offset_variance_ = 0.0;
  Vecs second_, first_, slope_, origin_, kept_cov_, totals_;
};

NoiseSums noise_sums(const PassSums& sums, const Survey& survey) {
  const Index columns = survey.columns();
  const Vector zeros = Vector::Zero(columns);
  if (sums.cells.size() == 0)
    return {survey.count, zeros, survey.count, zeros, zeros, 0, zeros, zeros};
  const auto cells = [&](Index which) -> Vector { return sums.cells.row(which).head(columns); };
  const Index last = sums.rows.moments.size() - 1;
  const Vector u = (survey.count.array() > 0).select(sums.second.cells().col(last), 0);
  return {survey.count,
          zeros,
          u,
          cells(PassSums::kUSquared),
          cells(PassSums::kUSquaredMisfit),
          cells(PassSums::kLogU).sum(),
          cells(PassSums::kWildCount),
          cells(PassSums::kWildU),
          cells(PassSums::kWildLogU).sum()};
}

}  // namespace

double mean_precision(const Model& model) {
  return model.spec.mean_has_prior() ? model.unit * model.unit / model.spec.mean_variance : 0;
}

Vector source_origin(const Model& model) {
  const Index k = model.components();
  return model.spec.sources.is_gaussian() ? Vector(model.source_params.head(k)) : Vector::Zero(k);
}

ColumnUpdate update_columns(const PassSums& sums, const Survey& survey, Model& model,
                            Workers& workers) {
  const Index columns = model.columns(), k = model.components(), packed = triangle(k + 1);
  const auto prior = weight_prior(model);
  ColumnUpdate update;
  update.noise = noise_sums(sums, survey);
  update.squared_weights.resize(columns);

  const bool keeps_cov = sums.second.size() > 0 || !model.spec.weights.is_flat();
  const auto entries =
      model.spec.weights.is_mean_field() ? model.mean_field_entries() : std::vector<Index>();

  model.weight_cov = workers.tables().take(keeps_cov ? columns : 0,
                                           entries.empty() ? packed : Index(entries.size()));
  Vector origin(k + 1);
  origin << source_origin(model), 1;
  const Shared shared{
      sums,
      model,
      *prior,
      (survey.count.array() > 0).cast<double>(),
      (1 - model.thin.array()) * double(model.spec.weights.is_flat()),
      model.noise_variance.cwiseSqrt(),
      sums.cells.size() > 0
          ? Vector(sums.cells.row(PassSums::kSquares)
                       .head(columns)
                       .transpose()
                       .cwiseProduct(model.noise_variance))
          : Vector(survey.squares_about(model.center).cwiseQuotient(model.scale.cwiseAbs2())),
      model.center.cwiseQuotient(model.scale),
      origin,
      model.weights,
      model.weight_state,
      model.weight_cov,
      entries,
      update.noise.energy,
      update.squared_weights};

  const Partition groups{{0, columns}, std::clamp<Index>(padded(16384 / packed), 32, 256)};
  PerThread<ColumnSolver> solvers(workers, [&] { return ColumnSolver(shared); });
  const Vector totals = workers.sum(groups.count(), [&](Index g, int thread) {
    const Partition batches{groups[g], kLanes};
    for (Index b = 0; b < batches.count(); ++b) solvers[thread].solve(batches[b]);
    return solvers[thread].take_totals();
  });

  update.prior = {unpack_triangle(totals.data(), k + 1), totals.tail(prior->sums_size())};
  update.offset_pull = totals.segment(packed, k);
  update.divergence = totals[packed + k + 1] + prior->penalty(update.prior);
  return update;
}

}  // namespace unmix
