// Learns the priors on sources and weights from a step's sums.
#pragma once

#include "unmix/fit/column_update.h"

namespace unmix {

void update_priors(const PriorSums& sources, const ColumnUpdate& columns, Model& model);

// One fixed variance only sets the scale of the latent space, but two fix their product. Then the
// weights' prior must follow every change to the sources'.
void tie_weight_prior(Model& model);

}  // namespace unmix
