#include "unmix/fit/rotations.h"

#include "unmix/base/linalg.h"

namespace unmix {
namespace {

// Iterates R <- the orthogonal matrix nearest to direction(R), until no axis turns by `angle`.
template <class Direction>
Matrix settle(Matrix rotation, int most_steps, double angle, Direction direction) {
  const Index k = rotation.rows();
  for (int step = 0; step < most_steps; ++step) {
    const Matrix next = nearest_orthogonal(direction(rotation));
    // Degenerate values leave some axis undetermined, and then any rotation will do.
    if (!times_transposed(next, next).isApprox(Matrix::Identity(k, k), 1e-3)) break;
    Matrix turn = times_transposed(next, rotation);
    turn.diagonal().setZero();
    rotation = nearest_orthogonal(next);
    if (turn.cwiseAbs().maxCoeff() < angle) break;
  }
  return rotation;
}

Matrix random_rotation(Index k, std::uint64_t seed) {
  return nearest_orthogonal(random_matrix(k, k, seed));
}

Matrix centred_squares(const Matrix& values) {
  const Matrix squares = values.cwiseAbs2();
  return squares.rowwise() - squares.colwise().mean();
}

}  // namespace

Matrix varimax(const Matrix& values, std::uint64_t seed) {
  constexpr int kStarts = 4;
  const Index k = values.cols();
  const Matrix scaled = values / std::max(values.norm(), 1e-300);
  const auto gradient = [&](const Matrix& rotation) -> Matrix {
    const Matrix rotated = times_transposed(scaled, rotation);
    const Matrix slope = transposed_times(rotated.cwiseProduct(centred_squares(rotated)), scaled);
    // A little of the rotation itself stops the iteration from swinging between two points.
    return slope + 0.02 * slope.norm() / std::sqrt(double(k)) * rotation;
  };

  Matrix best = Matrix::Identity(k, k);
  double best_spread = 0;
  for (int start = 0; start < kStarts; ++start) {
    const Matrix rotation =
        settle(start == 0 ? best : random_rotation(k, seed + start), 100, 1e-3, gradient);
    const double spread = centred_squares(times_transposed(scaled, rotation)).squaredNorm();
    if (spread <= best_spread * (1 + 1e-4)) continue;
    best = rotation;
    best_spread = spread;
  }
  return settle(best, 1000, 1e-9, gradient);
}

// The contrast is sqrt(1 + y^2): like log cosh, without an exponential.
Matrix independent_axes(const Matrix& white, std::uint64_t seed) {
  return settle(random_rotation(white.cols(), seed), 100, 1e-2,
                [&](const Matrix& rotation) -> Matrix {
                  const Matrix sources = times_transposed(white, rotation);
                  const Matrix damped = (1 + sources.array().square()).rsqrt();
                  const Vector curvature = damped.array().cube().colwise().sum();
                  const Matrix update = transposed_times(sources.cwiseProduct(damped), white) -
                                        curvature.asDiagonal() * rotation;
                  return update.rowwise().normalized();
                });
}

}  // namespace unmix
