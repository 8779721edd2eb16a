#include "unmix/kernels/predictor.h"

#include <utility>

#include "unmix/base/linalg.h"
#include "unmix/data/dense_tile.h"
#include "unmix/data/layout.h"

namespace unmix {
namespace {

constexpr RowEffort kFinalEffort{{300, 1e-9}, {1000, 1e-10}};

}  // namespace

using Spread = Columns::Spread;

// One thread's part of a prediction.
class Predictor::Kernel {
 public:
  Kernel(const Predictor& owner, const RowProblem& problem, const Predictions& out)
      : owner_(owner), problem_(problem), out_(out), k_(owner.model_.components()) {}

  void run(Range rows) {
    rows_ = rows;
    is_inferred_ = false;
    if (out_.log_likelihood) write_log_likelihood();
    if (out_.projection) write_projection();
    if (out_.mean || out_.cov) write_posterior();
    if (out_.filled || out_.spread || out_.misfit) write_cells();
  }

 private:
  const RowMoments& moments() {
    TileCache fresh;
    if (!std::exchange(is_inferred_, true))
      inference_.infer(rows_, kFinalEffort, fresh, posterior_);
    return posterior_.moments;
  }

  // Loads each panel in turn, starting with the one that inference leaves loaded.
  template <class Visit>
  void for_each_panel(Tile& tile, Partition panels, Visit visit) {
    for (Index p = panels.count(); p-- > 0;) {
      tile.load(rows_, panels[p]);
      visit();
    }
  }

  void write_posterior() {
    const RowMoments& rows = moments();
    Vector cov(k_);
    for (Index r = 0; r < rows_.size(); ++r) {
      const Index row = rows_.begin + r;
      out_.mean.write(row * k_, &rows.mean(r, 0), k_);
      for (Index i = 0; i < k_ && out_.cov; ++i) {
        for (Index j = 0; j < k_; ++j)
          cov[j] = rows.second(r, packed_at(i, j)) - rows.mean(r, i) * rows.mean(r, j);
        out_.cov.write((row * k_ + i) * k_, cov.data(), k_);
      }
    }
  }

  // A filled row is its observed values, plus its predictions in all cells less those in observed
  // ones. Rows without gaps need no inference.
  void write_projection() {
    Tile& tile = inference_.tile();
    const Partition panels = panels_of(problem_.data.cells);
    Matrix projection = Matrix::Zero(rows_.size(), padded(k_));
    bool has_gaps = false;
    for (Index p = 0; p < panels.count() && !has_gaps; ++p) {
      tile.load(rows_, panels[p]);
      has_gaps = tile.has_gaps();
      if (!has_gaps) tile.add_to_rows(tile.values(), owner_.axes_, k_, projection);
    }
    if (has_gaps) {
      projection.setZero();
      add_product(moments().mean, owner_.weights_on_axes_, rows_.size(), k_ + 1, k_, projection);
      for_each_panel(tile, panels, [&] {
        double* prediction = at_least(prediction_, tile.size());
        tile.products(moments().mean, problem_.columns.mean_factors(), k_ + 1, prediction);
        const double *values = tile.values(), *observed = tile.observed();
        const double* residuals = inference_.cells().map(tile, [=](Index e) {
          return Vec::load(values + e) - Vec::load(observed + e) * Vec::load(prediction + e);
        });
        tile.add_to_rows(residuals, owner_.axes_, k_, projection);
      });
    }
    projection.rowwise() -= owner_.weights_on_axes_.row(k_);
    for (Index r = 0; r < rows_.size(); ++r)
      out_.projection.write((rows_.begin + r) * k_, &projection(r, 0), k_);
  }

  void write_log_likelihood() {
    moments();
    Tile& tile = inference_.tile();
    CellWeights& cells = inference_.cells();
    const Index count = rows_.size();
    Vector seen = Vector::Zero(count), squares = seen, sum_u = seen, sum_log_u = seen;
    Matrix log_gains = Matrix::Zero(count, kPad);
    for_each_panel(tile, panels_of(problem_.data.cells), [&] {
      for (Index r = 0; r < count; ++r) seen[r] += double(tile.observed_in_row(r));
      tile.add_to_rows(tile.observed(), owner_.log_gains_, 1, log_gains);
      if (cells.vary()) {
        cells.weigh(tile, posterior_.weighed_by);
        tile.sum_rows(cells.u(), sum_u.data());
        tile.sum_row_logs(cells.u(), sum_log_u.data());
      }
      const double *y = tile.values(), *uy = cells.vary() ? cells.weighted_values() : y;
      tile.sum_rows(cells.map(tile, [=](Index e) { return Vec::load(y + e) * Vec::load(uy + e); }),
                    squares.data());
    });
    for (Index r = 0; r < count; ++r) {
      double total = posterior_.bound[r] + log_gains(r, 0) - 0.5 * (seen[r] * kLog2Pi + squares[r]);
      total += problem_.noise.weight_terms(seen[r], sum_u[r], sum_log_u[r]);
      if (seen[r] == 0) total = 0;
      out_.log_likelihood.write(rows_.begin + r, &total, 1);
    }
  }

  // These results are dense even when the data is a list of cells.
  void write_cells() {
    const Source& source = problem_.data.cells;
    const Scaling& scaling = problem_.columns.scaling();
    if (source.is_listed() && !dense_) dense_.emplace(source, scaling);
    DenseTile& tile = dense_ ? *dense_ : static_cast<DenseTile&>(inference_.tile());
    const RowMoments& rows = moments();

    for_each_panel(tile, panels_of(source.columns()), [&] {
      const Range panel = tile.columns();
      double* prediction = at_least(prediction_, tile.size());
      double* variance = at_least(variance_, tile.size());
      if (out_.spread || out_.misfit) {
        predict_cells(tile, owner_.columns(Spread::kAll), rows, prediction, variance);
      } else {
        tile.products(rows.mean, problem_.columns.mean_factors(), k_ + 1, prediction);
      }
      const ConstRows raw = source.read(rows_, panel, {at_least(raw_, tile.size()), tile.stride()});
      const double* center = scaling.center.data() + panel.begin;
      const double* deviation = owner_.deviations_.data() + panel.begin;
      double* line = at_least(line_, tile.stride());

      const auto write = [&](const Output& output, auto cell) {
        for (Index r = 0; r < rows_.size() && output; ++r) {
          for (Index c = 0; c < panel.size(); c += kLanes)
            cell(load_first(raw[r] + c, panel.size() - c), c, r * tile.stride() + c)
                .store(line + c);
          output.write((rows_.begin + r) * source.columns() + panel.begin, line, panel.size());
        }
      };
      write(out_.filled, [=](Vec x, Index c, Index e) {
        const Vec fill =
            fma(Vec::load(prediction + e), Vec::load(deviation + c), Vec::load(center + c));
        return select(is_number(x), x, fill);
      });
      write(out_.spread, [=](Vec x, Index c, Index e) {
        return select(is_number(x), -1.0, sqrt(Vec::load(variance + e)) * Vec::load(deviation + c));
      });
      write(out_.misfit, [=](Vec x, Index c, Index e) {
        const Vec residual =
            (x - Vec::load(center + c)) / Vec::load(deviation + c) - Vec::load(prediction + e);
        return fma(residual, residual, Vec::load(variance + e));
      });
    });
  }

  const Predictor& owner_;
  const RowProblem& problem_;
  const Predictions& out_;
  const Index k_;
  RowInference inference_{problem_};
  std::optional<DenseTile> dense_;
  Range rows_;
  bool is_inferred_ = false;
  RowPosterior posterior_;
  Vector prediction_, variance_, raw_, line_;
};

Predictor::Predictor(Model model, const Matrix& axes) : model_(std::move(model)) {
  model_.check();
  prior_ = source_prior(model_);
  const Index columns = model_.columns(), k = model_.components();
  deviations_.setConstant(padded(columns), kNaN);
  log_gains_.setZero(columns, kPad);
  for (Index d = 0; d < columns; ++d) {
    if (!model_.is_seen(d)) continue;
    deviations_[d] = model_.scale[d] * std::sqrt(model_.noise_variance[d]);
    log_gains_(d, 0) = -std::log(deviations_[d]);
  }

  if (axes.size() == 0) return;
  if (axes.rows() != columns || axes.cols() != k)
    throw std::invalid_argument("The axes do not fit the model.");
  axes_.setZero(columns, padded(k));
  for (Index d = 0; d < columns; ++d)
    if (model_.is_seen(d)) axes_.row(d).head(k) = axes.row(d) * deviations_[d];
  weights_on_axes_ = transposed_times(
      model_.noise_variance.cwiseSqrt().cwiseInverse().asDiagonal() * model_.weights, axes_);
}

const Columns& Predictor::columns(Spread spread) const {
  const auto slot = std::size_t(spread);
  std::call_once(built_[slot], [&] {
    Workers alone(1);
    columns_[slot].emplace(model_, spread, alone);
  });
  return *columns_[slot];
}

void Predictor::predict(const Data& data, const Predictions& out, Workers& workers) const {
  if (data.cells.columns() != model_.columns() || (out.projection && axes_.size() == 0))
    throw std::invalid_argument("The data or the request does not fit the model.");
  const auto noise = make_noise(model_, data.errors != nullptr);
  const Partition blocks = blocks_of(data.cells);
  const auto run = [&](Spread spread, const Predictions& wanted) {
    const RowProblem problem{data,
                             model_,
                             columns(spread),
                             *prior_,
                             *noise,
                             wanted.cov || wanted.spread || wanted.misfit,
                             bool(wanted.log_likelihood)};
    PerThread<Kernel> kernels(workers, [&] { return Kernel(*this, problem, wanted); });
    workers.for_each(blocks.count(), [&](Index b, int thread) {
      const Partition tiles = tiles_of(blocks[b]);
      for (Index t = 0; t < tiles.count(); ++t) {
        workers.checkpoint(thread);
        kernels[thread].run(tiles[t]);
      }
    });
  };
  Predictions likelihood, rest = out;
  std::swap(likelihood.log_likelihood, rest.log_likelihood);
  if (likelihood.log_likelihood) run(Spread::kNone, likelihood);
  if (rest.mean || rest.cov || rest.projection || rest.filled || rest.spread || rest.misfit)
    run(Spread::kPosteriors, rest);
}

}  // namespace unmix
