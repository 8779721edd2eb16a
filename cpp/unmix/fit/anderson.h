// Anderson acceleration of an iteration x -> g(x): the combination of the recent g whose residuals
// g - x combine to the shortest. Near a fixed point this converges like a Krylov method.
#pragma once

#include "unmix/base/parallel.h"

namespace unmix {

class Anderson {
 public:
  // Residuals are measured after multiplying them by `scales`.
  Anderson(Vector scales, Workers& workers);

  void add(const Vector& x, const Vector& g);

  // The squared length of the last residual.
  double residual_size() const { return residual_size_; }

  bool is_ready() const { return count_ > 0; }
  Vector extrapolate() const;

  // Keeps only the last point.
  void forget() { count_ = 0; }

 private:
  static constexpr Index kDepth = 8;

  const Vector scales_;
  Workers& workers_;
  const Partition pieces_;  // of the parameters, for the threads
  Vector g_, residual_;
  double residual_size_ = 0;

  // Differences between consecutive points, a row each; the newest replaces the oldest.
  Index count_ = -1;
  Matrix g_changes_, residual_changes_;
  Matrix products_ = Matrix::Zero(kDepth, kDepth);  // of the residual changes with each other
  Vector overlaps_ = Vector::Zero(kDepth);          // and with the last residual
};

}  // namespace unmix
