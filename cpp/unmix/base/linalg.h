// Dense algebra outside the hot loops. Eigen's products and solvers are slow to compile, so they
// are instantiated once, behind these functions.
#pragma once

#include <cstdint>

#include "unmix/base/types.h"

namespace unmix {

using MatrixView = Eigen::Ref<const Matrix>;

Matrix times(MatrixView a, MatrixView b);             // a b
Matrix times_transposed(MatrixView a, MatrixView b);  // a b'
Matrix transposed_times(MatrixView a, MatrixView b);  // a' b
Matrix congruence(MatrixView a, MatrixView inner);    // a inner a'
Matrix inverse(MatrixView a);

struct Eigenpairs {
  Vector values;   // descending
  Matrix vectors;  // one per row
};
Eigenpairs symmetric_eigenpairs(MatrixView a);

// a^power for a symmetric a; eigenvalues are first raised to rounding level above zero.
Matrix symmetric_power(MatrixView a, double power);

// The orthogonal matrix nearest to a square one.
Matrix nearest_orthogonal(MatrixView a);

// Uniform on [-1, 1), with the same values from every standard library.
Matrix random_matrix(Index rows, Index columns, std::uint64_t seed);

}  // namespace unmix
