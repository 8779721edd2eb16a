// The posterior of each column's weights, given a pass's sums: the M-step.
//
// The sums are the column's extended (P, h), just as a row's are. The offset is Gaussian or flat,
// so it is integrated out exactly: with P = [A p; p' q] and g = p / q, the weights' prior sees A -
// p g' and h_w - g h_offset, and then  offset | w ~ N(h_offset / q - g . w, 1 / q).
#pragma once

#include "unmix/kernels/pass.h"
#include "unmix/kernels/survey.h"

namespace unmix {

struct ColumnUpdate {
  NoiseSums noise;
  PriorSums prior;
  double divergence = 0;   // of the weights and offsets from their priors
  Vector squared_weights;  // for each column, extended
  Vector offset_pull;      // the sum of E[w (offset + center / scale)]
};

// Replaces the weights, their covariances and their state in `model`, which the sums were made
// with.
ColumnUpdate update_columns(const PassSums& sums, const Survey& survey, Model& model,
                            Workers& workers);

// The precision of the prior on the mean, in the model's units; zero if there is none.
double mean_precision(const Model& model);

// The point of the latent space at which the model's value is "the mean" that this prior is about.
Vector source_origin(const Model& model);

}  // namespace unmix
