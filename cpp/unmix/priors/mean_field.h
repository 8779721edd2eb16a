// Coordinate ascent for a posterior that treats the entries of v as independent. With the others at
// their means, the evidence about entry j is exp(r v_j - P_jj v_j^2 / 2), where
// r = h_j - sum over i != j of P_ji E[v_i].
#pragma once

#include "unmix/priors/prior.h"

namespace unmix {

// update(j, P_jj, r) returns the new mean of entry j and sets its variance in batch.cov, whose
// other entries stay zero.
template <class Update>
void sweep_entries(Batch& batch, Index k, Effort effort, Update update) {
  const Vec* precision = batch.precision.data();
  Vec* mean = batch.mean.data();
  for (int sweep = 0; sweep < effort.sweeps; ++sweep) {
    Vec largest_change = 0.0;
    for (Index j = 0; j < k; ++j) {
      // The entry that was updated last comes last, so that the rest need not wait for it.
      const Vec* row = precision + triangle(j);
      Vec later = 0.0, earlier = 0.0;
      for (Index i = j + 1, at = packed_at(i, j); i < k; at += ++i)
        later = fma(precision[at], mean[i], later);
      for (Index i = 0; i < j; ++i) earlier = fma(row[i], mean[i], earlier);
      const Vec updated = update(j, row[j], batch.shift[j] - later - earlier);
      largest_change =
          max(largest_change, abs(mean[j] - updated) - effort.tolerance * abs(updated));
      mean[j] = updated;
    }
    if (all(largest_change < effort.tolerance)) break;
  }
  batch.iterated = true;
}

}  // namespace unmix
