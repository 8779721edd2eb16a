#include "unmix/base/linalg.h"

#include <Eigen/Eigenvalues>
#include <Eigen/LU>
#include <random>

namespace unmix {

Matrix times(MatrixView a, MatrixView b) { return a * b; }
Matrix times_transposed(MatrixView a, MatrixView b) { return a * b.transpose(); }
Matrix transposed_times(MatrixView a, MatrixView b) { return a.transpose() * b; }
Matrix congruence(MatrixView a, MatrixView inner) { return times_transposed(times(a, inner), a); }
Matrix inverse(MatrixView a) { return Eigen::MatrixXd(a).partialPivLu().inverse(); }

Eigenpairs symmetric_eigenpairs(MatrixView a) {
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver{Eigen::MatrixXd(a)};
  return {solver.eigenvalues().reverse(), solver.eigenvectors().transpose().colwise().reverse()};
}

Matrix symmetric_power(MatrixView a, double power) {
  const auto [values, vectors] = symmetric_eigenpairs(a);
  const double least = std::max(values[0] * kEpsilon, 1e-100);
  Matrix scaled = vectors;
  for (Index i = 0; i < values.size(); ++i)
    scaled.row(i) *= std::pow(std::max(values[i], least), power);
  return transposed_times(vectors, scaled);
}

Matrix nearest_orthogonal(MatrixView a) {
  return times(symmetric_power(times_transposed(a, a), -0.5), a);
}

Matrix random_matrix(Index rows, Index columns, std::uint64_t seed) {
  std::mt19937_64 engine(seed);
  Matrix values(rows, columns);
  for (Index i = 0; i < values.size(); ++i)
    values.data()[i] = double(std::int64_t(engine() >> 11)) * 0x1p-52 - 1;
  return values;
}

}  // namespace unmix
