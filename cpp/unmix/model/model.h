// The parameters of the one model behind every estimator:
//
//   (x[t, d] - center[d]) / scale[d] = w[d] . z[t] + offset[d] + noise[t, d]
//
// Centring and scaling bring the data to order one, whatever its units. A vector "extended" by the
// offset, (w, offset), or by a constant, (z, 1), has k + 1 entries.
#pragma once

#include <vector>

#include "unmix/base/table.h"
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
  // were fitted to the same rows. During a fit it may hold only the mean_field_entries.
  Table weight_cov;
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
  bool has_posterior(Index d) const { return weight_cov.size() > 0 && !is_point(d); }

  // The entries of a packed triangle that are not always zero if the weights' posterior treats them
  // as independent: their variances, and their covariances with the offset.
  std::vector<Index> mean_field_entries() const;
  bool has_whole_cov() const { return weight_cov.cols() == triangle(components() + 1); }

  double weight_variance(Index d, Index j) const {
    return weight_cov.cells()(d, has_whole_cov() ? packed_at(j, j) : j);
  }

  // E[w[d][j]^2]
  double mean_square(Index d, Index j) const {
    return weights(d, j) * weights(d, j) + (has_posterior(d) ? weight_variance(d, j) : 0);
  }

  // Throws std::invalid_argument unless the sizes of the parts agree.
  void check() const;
};

}  // namespace unmix
