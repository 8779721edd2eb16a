// The parameters of the one model behind every estimator:
//
//   (x[t, d] - center[d]) / scale[d] = w[d] . z[t] + offset[d] + noise[t, d]
//
// Centring and scaling bring the data to order one, whatever its units. A vector "extended" by the
// offset, (w, offset), or by a constant, (z, 1), has k + 1 entries.
#pragma once

#include <memory>

#include "unmix/model/spec.h"

namespace unmix {

struct Model {
  Spec spec;

  Vector center;
  Vector scale;     // infinite for a column that was never observed
  Vector divisor;   // the part of the scale that the user asked for
  double unit = 1;  // the typical rest of it
  Vector thin;      // 1 for a column with too few cells for maximum likelihood

  Matrix weights;  // d x (k + 1), extended: posterior means
  // Their covariances, a packed triangle for each column. Empty if all the weights are points that
  // were fitted to the same rows. Shared, because the EM loop copies models and this part is big.
  std::shared_ptr<const Matrix> weight_cov = std::make_shared<Matrix>();
  Matrix weight_state;  // what the weights' prior keeps for each column

  Vector noise_variance, noise_floor;  // for each column
  double thin_noise_level = 1;         // where the noise of thin columns is drawn to

  // The learned parts of the noise and the priors, encoded so that every value is valid.
  Vector noise_params, source_params, weight_params;

  double rows = 0;        // that the model was fitted to
  Matrix source_moments;  // the mean of E[z z'] over them, extended

  Index columns() const { return weights.rows(); }
  Index components() const { return weights.cols() - 1; }
  bool is_seen(Index d) const { return scale[d] < kInfinity; }

  // A point estimate's covariance counts for predictive intervals, but not for inference.
  bool is_point(Index d) const { return !thin[d] && spec.weights.is_flat(); }
  bool has_posterior(Index d) const { return weight_cov->size() > 0 && !is_point(d); }

  // E[w[d][j]^2]
  double mean_square(Index d, Index j) const {
    const double spread = has_posterior(d) ? (*weight_cov)(d, packed_at(j, j)) : 0;
    return weights(d, j) * weights(d, j) + spread;
  }

  // Throws std::invalid_argument unless the sizes of the parts agree.
  void check() const;
};

}  // namespace unmix
