#include "unmix/fit/anderson.h"

#include "unmix/base/linalg.h"

namespace unmix {

void Anderson::add(const Vector& g, const Vector& residual) {
  constexpr std::size_t kDepth = 8;
  if (g_.size() > 0) {
    if (changes_.size() == kDepth) {
      changes_.pop_front();
      for (Change& change : changes_) change.products.pop_front();
    }
    changes_.push_back({g - g_, residual - residual_, {}});
    Change& newest = changes_.back();
    for (const Change& change : changes_)
      newest.products.push_back(newest.residual.dot(change.residual));
  }
  g_ = g;
  residual_ = residual;
}

Vector Anderson::jump(const Vector& scales) const {
  const auto depth = Index(changes_.size());
  Matrix normal(depth, depth);
  Vector target(depth);
  for (Index i = 0; i < depth; ++i) {
    for (Index j = 0; j <= i; ++j) normal(i, j) = normal(j, i) = changes_[i].products[j];
    normal(i, i) = normal(i, i) * (1 + 1e-8) + 1e-100;  // changes may be nearly dependent
    target[i] = changes_[i].residual.dot(residual_);
  }
  const Vector amounts = inverse(normal).lazyProduct(target);
  Vector next = Vector::Zero(g_.size());
  for (Index i = 0; i < depth; ++i) next -= amounts[i] * changes_[i].g;
  // The method heads for any fixed point. One that lies behind x is a saddle, so go the other way.
  if (scales.cwiseProduct(next).dot(residual_) < -residual_.squaredNorm()) next = -next;
  // Parameters are of order one, or logarithms. Far beyond that even the objective is garbage.
  const Vector reach = (0.2 * g_.cwiseAbs()).cwiseMax(2);
  return next.allFinite() ? Vector(next.cwiseMin(reach).cwiseMax(-reach)) : Vector::Zero(g_.size());
}

}  // namespace unmix
