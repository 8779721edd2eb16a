// Automatic relevance determination: a fit that drops the components which do not earn their place.
#pragma once

#include "unmix/fit/climb.h"

namespace unmix {

// A warm model has been pruned before.
Climber::Summit climb_and_prune(Climber& climber, Model model, const Survey& survey,
                                double tolerance, bool is_warm, Workers& workers);

// For each component of a model in its standard basis, an estimate of what it adds to the bound,
// as a share of what its weights cost.
Vector component_worth(const Model& model, const Survey& survey);

}  // namespace unmix
