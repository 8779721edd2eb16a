#include "unmix/fit/anderson.h"

#include "unmix/base/linalg.h"

namespace unmix {

Anderson::Anderson(Vector scales, Workers& workers)
    : scales_(std::move(scales)),
      workers_(workers),
      pieces_{{0, scales_.size()}, 8192},
      g_(Vector::Zero(scales_.size())),
      residual_(g_),
      g_changes_(kDepth, scales_.size()),
      residual_changes_(kDepth, scales_.size()) {}

void Anderson::add(const Vector& x, const Vector& g) {
  // The first point has nothing to differ from: its row is overwritten by the next.
  const Index newest = std::max<Index>(count_, 0) % kDepth, depth = std::min(++count_, kDepth);
  Matrix parts = Matrix::Zero(pieces_.count(), 2 * kDepth + 1);
  workers_.for_each(pieces_.count(), [&](Index p, int) {
    const auto piece = Eigen::seqN(pieces_[p].begin, pieces_[p].size());
    const Vector residual = scales_(piece).cwiseProduct(g(piece) - x(piece));
    g_changes_(newest, piece) = g(piece) - g_(piece);
    residual_changes_(newest, piece) = residual - residual_(piece);
    g_(piece) = g(piece);
    residual_(piece) = residual;
    for (Index i = 0; i < depth; ++i) {
      parts(p, i) = residual_changes_(i, piece).dot(residual_changes_(newest, piece));
      parts(p, kDepth + i) = residual_changes_(i, piece).dot(residual);
    }
    parts(p, 2 * kDepth) = residual.squaredNorm();
  });
  const Vector totals = parts.colwise().sum();
  products_.row(newest) = totals.head(kDepth);
  products_.col(newest) = totals.head(kDepth);
  overlaps_ = totals.segment(kDepth, kDepth);
  residual_size_ = totals[2 * kDepth];
}

Vector Anderson::extrapolate() const {
  const Index depth = std::min(count_, kDepth);
  Matrix normal = products_.topLeftCorner(depth, depth);
  normal.diagonal() = normal.diagonal().array() * (1 + 1e-8) + 1e-100;  // may be nearly singular
  const Vector amounts = inverse(normal).lazyProduct(overlaps_.head(depth));
  if (!amounts.allFinite()) return g_;

  Vector jump = Vector::Zero(g_.size()), progress(pieces_.count());
  workers_.for_each(pieces_.count(), [&](Index p, int) {
    const auto piece = Eigen::seqN(pieces_[p].begin, pieces_[p].size());
    for (Index i = 0; i < depth; ++i) jump(piece) -= amounts[i] * g_changes_(i, piece);
    progress[p] = scales_(piece).cwiseProduct(jump(piece)).dot(residual_(piece));
  });
  // The method heads for any fixed point. One that lies behind x is a saddle, so go the other way.
  const double sign = progress.sum() < -residual_size_ ? -1 : 1;
  // Parameters are of order one, or logarithms. Far beyond that even the objective is garbage.
  const auto reach = (0.2 * g_.cwiseAbs()).cwiseMax(2);
  return g_ + sign * jump.cwiseMin(reach).cwiseMax(-reach);
}

}  // namespace unmix
