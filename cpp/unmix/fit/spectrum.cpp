#include "unmix/fit/spectrum.h"

namespace unmix {
namespace {

// An orthonormal basis for the part of `block` that is outside the orthonormal rows of `basis`.
// The second round repairs the rounding of the first.
Matrix new_directions(Matrix block, MatrixView basis) {
  for (int round = 0; round < 2 && block.rows() > 0; ++round) {
    for (auto row : block.rowwise()) row.normalize();
    if (basis.rows() > 0) block -= times(times_transposed(block, basis), basis);
    const auto [values, vectors] = symmetric_eigenpairs(times_transposed(block, block));
    const Index rank = (values.array() > 1e-12).count();
    block = times(values.head(rank).cwiseSqrt().cwiseInverse().asDiagonal() * vectors.topRows(rank),
                  block);
    if (rank > 0 && values[rank - 1] > 1e-2) break;
  }
  return block;
}

Eigenpairs leading(const Eigenpairs& pairs, Index count) {
  return {pairs.values.head(count), pairs.vectors.topRows(count)};
}

}  // namespace

// Block Lanczos with full reorthogonalisation, restarted from its best vectors.
Spectrum leading_eigenpairs(const std::function<Matrix(const Matrix&)>& multiply, Index size,
                            Index count, int most_products, std::uint64_t seed) {
  const Index block = block_size(count), capacity = std::min(most_products, 5) * block;
  if (size <= 5 * block)
    return {leading(symmetric_eigenpairs(multiply(Matrix::Identity(size, size))), count), true};

  Matrix basis(capacity, size), images(capacity, size), projected(capacity, capacity);
  Matrix fresh = new_directions(random_matrix(block, size, seed), basis.topRows(0));
  for (Index used = 0, products = 1;; ++products) {
    const Index added = fresh.rows();
    basis.middleRows(used, added) = fresh;
    images.middleRows(used, added) = multiply(fresh);
    projected.block(used, 0, added, used + added) =
        times_transposed(images.middleRows(used, added), basis.topRows(used + added));
    used += added;

    const Eigenpairs ritz = symmetric_eigenpairs(projected.topLeftCorner(used, used));
    const Matrix vectors = times(ritz.vectors.topRows(block), basis.topRows(used));
    const Eigenpairs best = leading({ritz.values, vectors}, count);
    if (products == most_products) return {best, false};

    const Matrix residuals = times(ritz.vectors.topRows(block), images.topRows(used)) -
                             ritz.values.head(block).asDiagonal() * vectors;
    const Eigen::ArrayXd allowed =
        1e-10 * best.values.array().abs() + 1e-14 * std::abs(best.values[0]);
    if ((residuals.topRows(count).rowwise().norm().array() <= allowed).all()) return {best, true};

    if (used + block > capacity) {
      const Index kept = capacity - 2 * block;
      basis.topRows(kept) = times(ritz.vectors.topRows(kept), basis.topRows(used));
      images.topRows(kept) = times(ritz.vectors.topRows(kept), images.topRows(used));
      projected.topLeftCorner(kept, kept) = ritz.values.head(kept).asDiagonal();
      used = kept;
    }
    fresh = new_directions(residuals, basis.topRows(used));
    if (fresh.rows() == 0) return {best, true};
  }
}

}  // namespace unmix
