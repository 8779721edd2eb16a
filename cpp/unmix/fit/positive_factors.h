// Non-negative factors whose product is near that of two signed ones, as a start for NMF.
#pragma once

#include "unmix/base/parallel.h"

namespace unmix {

// Replaces sources (n x k) and weights (d x k) by non-negative ones.
void make_positive(Matrix& sources, Matrix& weights, Workers& workers);

}  // namespace unmix
