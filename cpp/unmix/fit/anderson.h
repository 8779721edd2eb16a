// Anderson acceleration of an iteration x -> g(x): the combination of the recent g whose residuals
// g - x combine to the shortest. Near a fixed point this converges like a Krylov method.
#pragma once

#include <deque>

#include "unmix/base/types.h"

namespace unmix {

class Anderson {
 public:
  // `residual` is g - x, scaled so that its plain length is the one that matters.
  void add(const Vector& g, const Vector& residual);

  bool is_ready() const { return !changes_.empty(); }

  // What to add to the last g. `scales` are those of the residuals.
  Vector jump(const Vector& scales) const;

  // Keeps only the last point.
  void forget() { changes_.clear(); }

 private:
  struct Change {
    Vector g, residual;
    std::deque<double> products;  // of the residual with those of earlier changes and itself
  };
  std::deque<Change> changes_;
  Vector g_, residual_;
};

}  // namespace unmix
