// Which member of the family to fit, and how hard to try.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "unmix/base/types.h"

namespace unmix {

struct PriorSpec {
  // "gaussian", "ard", "spike_slab", "non_negative", "mixture"; or, for weights, "flat".
  std::string kind;
  double variance = kNaN;  // of a "gaussian"; NaN to learn it
  Index peaks = 4;         // of a "mixture"

  bool is_flat() const { return std::string_view(kind) == "flat"; }
  bool is_gaussian() const { return kind == "gaussian" || kind == "ard"; }
  bool is_non_negative() const { return kind == "non_negative"; }
  bool is_mean_field() const { return kind == "spike_slab" || is_non_negative(); }
  bool is_fixed() const { return is_gaussian() && !std::isnan(variance); }
  bool has_no_axes() const { return is_flat() || is_gaussian(); }
};

struct NoiseSpec {
  std::string kind = "gaussian";  // or "student_t"
  bool per_signal = false;
  double dof = kNaN;  // of a "student_t"; NaN to learn it

  bool is_gaussian() const { return kind == "gaussian"; }
};

// The defaults are probabilistic PCA.
struct Spec {
  Index components = 1;
  PriorSpec weights{"flat"};
  PriorSpec sources{"gaussian", 1.0};
  NoiseSpec noise;
  bool has_mean = true;
  double mean_variance = kInfinity;  // of the mean's prior, around zero
  bool standardize = false;          // divide each column by its standard deviation
  Vector divisors;                   // or by these; empty for none
  bool factor_axes = false;          // report factor analysis's axes rather than principal ones

  bool mean_has_prior() const { return has_mean && mean_variance < kInfinity; }

  bool fixes_both_variances() const { return weights.is_fixed() && sources.is_fixed(); }

  // Whether every rotation of the sources fits the data equally well.
  bool rotates_freely() const { return weights.has_no_axes() && sources.has_no_axes(); }
};

struct Options {
  double tolerance = 1e-7;  // on the objective per observed cell
  int max_iterations = 1000;
  std::uint64_t seed = 0;
  std::function<void(int iteration, double objective)> on_step;
};

}  // namespace unmix
