// The EM loop: steps, jumps that the objective must confirm, and the rule for stopping.
#pragma once

#include <vector>

#include "unmix/fit/step.h"

namespace unmix {

// Near enough to compare starts, or to see which components live.
inline constexpr double kRoughTolerance = 1e-4;

// A loop that can be run several times on the same data, under one count of iterations.
class Climber {
 public:
  Climber(Runner& runner, const Survey& survey, const Options& options, Workers& workers)
      : runner_(runner), survey_(survey), options_(options), workers_(workers) {}

  struct Summit {
    Model model;
    double objective, rounding;
    bool converged;
  };

  // Climbs until less than `tolerance` per cell is left to gain, `most_steps` are taken, the
  // objective passes `enough` or plainly never will, or the iterations run out.
  Summit climb(Model model, double tolerance, int most_steps = std::numeric_limits<int>::max(),
               double enough = kInfinity);

  int iterations() const { return iterations_; }
  bool is_exhausted() const { return iterations_ >= options_.max_iterations; }

  // Each objective that was the best so far.
  const std::vector<double>& history() const { return history_; }

 private:
  Step step_from(Model model);

  Runner& runner_;
  const Survey& survey_;
  const Options& options_;
  Workers& workers_;
  int iterations_ = 0;
  long pass_number_ = 0;
  std::vector<double> history_;
};

}  // namespace unmix
