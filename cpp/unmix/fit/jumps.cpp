#include "unmix/fit/jumps.h"

#include "unmix/base/linalg.h"
#include "unmix/base/simd.h"

namespace unmix {
namespace {

constexpr double kLeastCurvature = 1e-6;  // where a plain step assumes 1
constexpr double kLongestStretch = 10;
constexpr double kReach = 4;  // times the length of the last move

// s . y, s . r, t . y and t . r
Eigen::Vector4d inner_products(const float* s, const float* t, const float* y, const double* r,
                               Index size) {
  Vec sums[4] = {0.0, 0.0, 0.0, 0.0};
  for (Index e = 0; e < size; e += kLanes) {
    const Vec left[2] = {load_first(s + e, size - e), load_first(t + e, size - e)};
    const Vec right[2] = {load_first(y + e, size - e), load_first(r + e, size - e)};
    for (int i = 0; i < 4; ++i) sums[i] = fma(left[i / 2], right[i % 2], sums[i]);
  }
  return {sum(sums[0]), sum(sums[1]), sum(sums[2]), sum(sums[3])};
}

}  // namespace

Jumps::Jumps(Vector scales, bool is_gradient, Workers& workers)
    : scales_(std::move(scales)),
      uses_bfgs_(is_gradient),
      workers_(workers),
      pieces_(Partition::even({0, scales_.size()}, 4096)),
      x_(scales_.size()),
      residual_(scales_.size()),
      moves_(kDepth, scales_.size()),
      drops_(kDepth, scales_.size()) {}

void Jumps::refuse() {
  count_ = std::min<Index>(count_, 0);
  uses_bfgs_ = false;
}

void Jumps::add(const Vector& x, const Vector& g) {
  const bool has_moved = ++count_ > 0;
  const Index newest = has_moved ? slot(depth() - 1) : 0;
  const Eigen::Vector3d sizes = workers_.sum(pieces_, [&](Range range) {
    const auto piece = range.entries();
    const Vector residual = scales_(piece).cwiseProduct(g(piece) - x(piece));
    Eigen::Vector3d parts = Eigen::Vector3d::Zero();
    if (has_moved) {
      const Vector move = scales_(piece).cwiseProduct(x(piece) - x_(piece)),
                   drop = residual_(piece) - residual;
      moves_(newest, piece) = move.cast<float>();
      drops_(newest, piece) = drop.cast<float>();
      parts << 0, move.squaredNorm(), move.dot(drop);
    }
    x_(piece) = x(piece);
    residual_(piece) = residual;
    parts[0] = residual_(piece).squaredNorm();
    return parts;
  });
  residual_size_ = sizes[0];
  move_size_ = sizes[1];
  if (!has_moved) return;
  if (!(move_size_ > 0)) return refuse();

  // BFGS needs positive curvature. Turning its sign round makes jumps lead away from a saddle.
  const double curvature = sizes[2] / move_size_;
  const double lacking = std::max(std::abs(curvature), kLeastCurvature) - curvature;
  const Index n = depth();
  const Matrix products = workers_.sum(pieces_, [&](Range range) {
    const auto piece = range.entries();
    if (uses_bfgs_ && lacking > 0) drops_(newest, piece) += float(lacking) * moves_(newest, piece);
    Matrix parts(4, n);
    const Index at = range.begin;
    for (Index i = 0; i < n; ++i)
      parts.col(i) = inner_products(&moves_(i, at), &drops_(i, at), &drops_(newest, at),
                                    &residual_[at], range.size());
    return parts;
  });
  move_by_drop_.col(newest).head(n) = products.row(0);
  move_by_residual_ = products.row(1);
  drop_by_drop_.row(newest).head(n) = drop_by_drop_.col(newest).head(n) = products.row(2);
  drop_by_residual_ = products.row(3);
}

// The two loops of L-BFGS, on inner products alone. With U the upper triangle of S Y' in order of
// age and D its diagonal, they solve  U a = S r  and  U' b = D a - c Y (r - Y' a).  The stretch c
// is the inverse of the curvature along the last move.
Jumps::Amounts Jumps::bfgs() const {
  const Index n = depth(), newest = slot(n - 1);
  const double c = std::clamp(move_by_drop_(newest, newest) / drop_by_drop_(newest, newest), 1.0,
                              kLongestStretch);
  const auto upper = [&](Index i, Index j) { return move_by_drop_(slot(i), slot(j)); };
  Vector a(n), b(n);
  for (Index i = n; i-- > 0;) {
    double rest = move_by_residual_[slot(i)];
    for (Index j = i + 1; j < n; ++j) rest -= upper(i, j) * a[slot(j)];
    a[slot(i)] = rest / upper(i, i);
  }
  const Vector unexplained = drop_by_residual_ - drop_by_drop_.topLeftCorner(n, n).lazyProduct(a);
  for (Index i = 0; i < n; ++i) {
    double rest = c * unexplained[slot(i)];
    for (Index j = 0; j < i; ++j) rest += upper(j, i) * b[slot(j)];
    b[slot(i)] = a[slot(i)] - rest / upper(i, i);
  }
  return {a, b, c, kReach * std::sqrt(move_size_)};
}

// Anderson mixing: a = b makes r - Y' a as short as it can be.
Jumps::Amounts Jumps::anderson() const {
  Matrix normal = drop_by_drop_.topLeftCorner(depth(), depth());
  normal.diagonal() = normal.diagonal().array() * (1 + 1e-8) + 1e-100;  // may be nearly singular
  Vector a = inverse(normal).lazyProduct(drop_by_residual_);
  // The method heads for any fixed point. One that lies behind x is a saddle, so go the other way.
  if (residual_size_ + a.dot(move_by_residual_ - drop_by_residual_) < 0) a = -a;
  return {a, a, 1, kInfinity};
}

Vector Jumps::next() const {
  Amounts amounts = uses_bfgs_ ? bfgs() : anderson();
  if (!amounts.of_moves.allFinite()) amounts = {{}, {}, 1, kInfinity};
  Vector result(x_.size());
  const double size = workers_.sum(pieces_, [&](Range range) {
    const auto piece = range.entries();
    result(piece) = amounts.stretch * residual_(piece);
    for (Index i = 0; i < amounts.of_moves.size(); ++i)
      result(piece) += amounts.of_moves[i] * moves_(i, piece).cast<double>() -
                       amounts.stretch * amounts.of_drops[i] * drops_(i, piece).cast<double>();
    return result(piece).squaredNorm();
  });
  const double share = std::min(1.0, amounts.longest / std::sqrt(size));
  workers_.for_each(pieces_, [&](Range range) {
    const auto piece = range.entries();
    // Parameters are of order one, or logarithms. Far beyond that even the objective is garbage.
    const auto limit = (0.2 * x_(piece).cwiseAbs()).cwiseMax(2);
    const auto change = share * result(piece).cwiseQuotient(scales_(piece));
    result(piece) = x_(piece) + change.cwiseMin(limit).cwiseMax(-limit);
  });
  return result;
}

}  // namespace unmix
