// Applies a fitted model to rows. A row's results depend on that row and the model alone.
#pragma once

#include <optional>

#include "unmix/kernels/row_inference.h"

namespace unmix {

// A row-major array of floats or doubles to write to; or nothing.
class Output {
 public:
  Output() = default;
  Output(double* data) : wide_(data) {}
  Output(float* data) : narrow_(data) {}

  explicit operator bool() const { return wide_ || narrow_; }

  void write(Index at, const double* values, Index count) const {
    if (wide_) std::copy_n(values, count, wide_ + at);
    if (narrow_)
      std::transform(values, values + count, narrow_ + at, [](double x) { return float(x); });
  }

 private:
  double* wide_ = nullptr;
  float* narrow_ = nullptr;
};

// Each is in the units of the data, and computed only if there is somewhere to put it.
struct Predictions {
  Output mean;            // n x k: the sources' posterior means
  Output cov;             // n x k x k
  Output projection;      // n x k: the filled row, less the model's mean, times the given axes
  Output filled;          // n x d: the data with its gaps filled
  Output spread;          // n x d: a fill's standard deviation before noise; -1 where observed
  Output misfit;          // n x d: expected squared residual over the noise variance; NaN in gaps
  Output log_likelihood;  // n: with the weights at their means; a bound if not all is Gaussian
};

// Keeps what it prepares from the model, so that a call for one row is cheap. Thread-safe.
class Predictor {
 public:
  // `axes` is d x k, or empty if no projection will be asked for.
  explicit Predictor(Model model, const Matrix& axes = {});

  const Model& model() const { return model_; }

  void predict(const Data& data, const Predictions& out, Workers& workers) const;

 private:
  class Kernel;
  const Columns& columns(Columns::Spread spread) const;

  Model model_;
  std::unique_ptr<Prior> prior_;
  Matrix axes_;             // in the units of Columns, padded
  Matrix weights_on_axes_;  // (k + 1) x k, padded
  Vector deviations_;       // of the noise, in the data's units; NaN for a column never observed
  Matrix log_gains_;        // minus their logarithms, as a column table

  mutable std::once_flag built_[3];
  mutable std::optional<Columns> columns_[3];
};

}  // namespace unmix
