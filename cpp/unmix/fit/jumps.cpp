#include "unmix/fit/jumps.h"

#include <tuple>

#include "unmix/base/linalg.h"
#include "unmix/base/simd.h"

namespace unmix {
namespace {

constexpr double kLeastCurvature = 1e-6;  // where a plain step assumes 1
constexpr double kLongestStretch = 10;
constexpr double kReach = 4;  // times the length of the last move

// row . a and row . b
std::pair<double, double> inner_products(const float* row, const float* a, const double* b,
                                         Index size) {
  Vec with_a = 0.0, with_b = 0.0;
  for (Index e = 0; e < size; e += kLanes) {
    const Vec entries = load_first(row + e, size - e);
    with_a = fma(entries, load_first(a + e, size - e), with_a);
    with_b = fma(entries, load_first(b + e, size - e), with_b);
  }
  return {sum(with_a), sum(with_b)};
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
  const Vector products = workers_.sum(pieces_, [&](Range range) {
    const auto piece = range.entries();
    if (uses_bfgs_ && lacking > 0) drops_(newest, piece) += float(lacking) * moves_(newest, piece);
    Vector parts(4 * n);
    for (Index i = 0; i < n; ++i) {
      const auto inner = [&](const float* row) {
        return inner_products(row, &drops_(newest, range.begin), &residual_[range.begin],
                              range.size());
      };
      std::tie(parts[i], parts[n + i]) = inner(&moves_(i, range.begin));
      std::tie(parts[2 * n + i], parts[3 * n + i]) = inner(&drops_(i, range.begin));
    }
    return parts;
  });
  move_by_drop_.col(newest).head(n) = products.head(n);
  move_by_residual_ = products.segment(n, n);
  drop_by_drop_.row(newest).head(n) = drop_by_drop_.col(newest).head(n) =
      products.segment(2 * n, n);
  drop_by_residual_ = products.tail(n);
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
