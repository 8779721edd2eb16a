// Learns the priors on sources and weights from a step's sums.
#pragma once

#include "unmix/fit/column_update.h"

namespace unmix {

void update_priors(const PriorSums& sources, const ColumnUpdate& columns, Model& model);

}  // namespace unmix
