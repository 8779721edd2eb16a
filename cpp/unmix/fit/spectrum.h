// The leading eigenpairs of a symmetric matrix that is only known through products with it.
#pragma once

#include <functional>

#include "unmix/base/linalg.h"

namespace unmix {

struct Spectrum {
  Eigenpairs pairs;
  bool converged;
};

// How many vectors go through each product.
inline Index block_size(Index count) { return padded(count + 2); }

// `multiply` maps each row v to v A. Stops at full accuracy or after `most_products`.
Spectrum leading_eigenpairs(const std::function<Matrix(const Matrix&)>& multiply, Index size,
                            Index count, int most_products, std::uint64_t seed);

}  // namespace unmix
