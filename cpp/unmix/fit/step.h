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

}  // namespace unmix
