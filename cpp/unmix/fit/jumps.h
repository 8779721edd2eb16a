// Jumps ahead of an iteration x -> g(x), from what its recent steps say about the curvature.
//
// Each move s of the parameters causes a drop y in the residual r = g - x. With the last few as the
// rows of S and Y, L-BFGS and Anderson mixing both jump by
//
//   S' b + c (r - Y' a):
//
// along the moves for the part of r that the drops explain, and c plain steps for the rest.
#pragma once

#include "unmix/base/parallel.h"

namespace unmix {

class Jumps {
 public:
  // Parameters are measured after multiplying them by `scales`. BFGS is tried if r `is_gradient`,
  // or nearly so, as it is for exact EM.
  Jumps(Vector scales, bool is_gradient, Workers& workers);

  // Learns from a step x -> g, and jumps from x from now on.
  void add(const Vector& x, const Vector& g);

  // Keeps only the last step, as the objective has fallen. Anderson mixing takes over for good: it
  // is slower and drawn to saddles, but assumes less, and copes with components that die.
  void refuse();

  // The squared length of the last step.
  double residual_size() const { return residual_size_; }

  bool is_ready() const { return count_ > 0; }
  Vector next() const;

 private:
  static constexpr Index kDepth = 8;

  struct Amounts {
    Vector of_drops, of_moves;  // a and b, by slot
    double stretch;             // c
    double longest;             // the jump is cut to this length
  };
  Amounts bfgs() const;
  Amounts anderson() const;

  // Where move i is kept, counting from the oldest; the newest replaces it.
  Index depth() const { return std::min(count_, kDepth); }
  Index slot(Index i) const { return (count_ - depth() + i) % kDepth; }

  const Vector scales_;
  bool uses_bfgs_;
  Workers& workers_;
  const Partition pieces_;  // of the parameters, for the threads
  Vector x_, residual_;
  double residual_size_ = 0, move_size_ = 0;  // squared

  Index count_ = -1;
  // Reading these is most of the work, and a jump is only a guess, so they are kept as floats.
  Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor> moves_, drops_;
  Matrix move_by_drop_{kDepth, kDepth}, drop_by_drop_{kDepth, kDepth};
  Vector move_by_residual_, drop_by_residual_;
};

}  // namespace unmix
