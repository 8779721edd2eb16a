// One step of EM: a pass, then new weights, noise and priors.
#pragma once

#include "unmix/fit/runner.h"

namespace unmix {

struct Step {
  Model model;
  // The variational bound, per observed cell and in the data's units, for the sources of the pass
  // and the new weights. It holds whatever parameters the pass was given, so it can vet any jump.
  double objective;
  double rounding;  // how far the objective can be trusted
  // The parameters after further steps that usually help but may not, as by parameters_of;
  // empty if there are none.
  Vector proposal;
};

Step take_step(Runner& runner, const Survey& survey, Model model, long number, Workers& workers);

// The parameters that jumps act on, as one vector in which every value is valid. The weights' prior
// is left out: it is nearly singular while components die, and a jump would wreck it.
Vector parameters_of(const Model& model, Workers& workers);
Model with_parameters(const Vector& parameters, Model& other, Workers& workers);

// For each parameter, about the square root of the information per cell that the data holds on it.
Vector parameter_scales(const Model& model, const Survey& survey, Workers& workers);

}  // namespace unmix
