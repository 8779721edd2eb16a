// Coordinate ascent for a posterior that treats the entries of v as independent. With the others at
// their means, the evidence about entry j is exp(r v_j - P_jj v_j^2 / 2), where
// r = h_j - sum over i != j of P_ji E[v_i].
#pragma once

#include "unmix/base/lane_algebra.h"
#include "unmix/priors/prior.h"

namespace unmix {

// update(j, P_jj, r) returns the new mean of entry j and sets its variance in batch.cov, whose
// other entries stay zero. Uses the first k Vecs of the scratch.
template <class Update>
void sweep_entries(Batch& batch, Index k, Effort effort, Update update) {
  const Vec* precision = batch.precision.data();
  Vec *mean = batch.mean.data(), *residual = batch.scratch.data();
  symmetric_times(precision, k, mean, residual);
  for (Index j = 0; j < k; ++j) residual[j] = batch.shift[j] - residual[j];

  for (int sweep = 0; sweep < effort.sweeps; ++sweep) {
    Vec largest_change = 0.0;
    for (Index j = 0; j < k; ++j) {
      const Vec own = precision[packed_at(j, j)];
      const Vec updated = update(j, own, fma(own, mean[j], residual[j]));
      const Vec drop = mean[j] - updated;
      mean[j] = updated;
      for (Index i = 0; i < k; ++i)
        residual[i] = fma(precision[packed_at(i, j)], drop, residual[i]);
      largest_change = max(largest_change, abs(drop) - effort.tolerance * abs(updated));
    }
    if (all(largest_change < effort.tolerance)) break;
  }
  batch.iterated = true;
}

}  // namespace unmix
