#include "unmix/fit/basis.h"

#include <numeric>

#include "unmix/base/linalg.h"
#include "unmix/priors/gaussian.h"

namespace unmix {
namespace {

// map C map' for the packed C of each column.
Matrix map_covariances(const Matrix& covariances, const Matrix& map, Workers& workers) {
  const Index from = map.cols(), to = map.rows();
  Matrix mapped(covariances.rows(), triangle(to));
  const Partition groups{{0, covariances.rows()}, 128};
  workers.for_each(groups.count(), [&](Index g, int) {
    Vecs cov(triangle(from)), result(triangle(to)), half(from);
    const Partition batches{groups[g], kLanes};
    for (Index b = 0; b < batches.count(); ++b) {
      const Range columns = batches[b];
      rows_to_lanes(ConstRows(covariances).from(columns.begin), columns.size(), triangle(from),
                    cov.data());
      for (Index i = 0; i < to; ++i) {
        std::fill(half.begin(), half.end(), 0.0);
        for (Index a = 0; a < from; ++a)
          if (const double factor = map(i, a); factor != 0)
            for (Index c = 0; c < from; ++c) half[c] = fma(factor, cov[packed_at(a, c)], half[c]);
        for (Index j = 0; j <= i; ++j) {
          Vec entry = 0.0;
          for (Index c = 0; c < from; ++c) entry = fma(map(j, c), half[c], entry);
          result[packed_at(i, j)] = entry;
        }
      }
      lanes_to_rows(result.data(), columns.size(), triangle(to), Rows(mapped).from(columns.begin));
    }
  });
  return mapped;
}

// Each new component takes the state of the old one that it is most made of.
Matrix carry_state(const Matrix& state, const Matrix& to_weights) {
  const Index from = to_weights.cols(), to = to_weights.rows(), slots = state.cols() / from;
  Matrix carried(state.rows(), slots * to);
  for (Index i = 0, j; i < to; ++i) {
    to_weights.row(i).cwiseAbs().maxCoeff(&j);
    for (Index s = 0; s < slots; ++s) carried.col(s * to + i) = state.col(s * from + j);
  }
  return carried;
}

// What turns a column's weights into units of data / divisor; zero if it was never observed.
Vector user_units(const Model& model) {
  return (model.scale.array() < kInfinity).select(model.scale.cwiseQuotient(model.divisor), 0);
}

Basis standardizing(const Model& model) {
  const Spec& spec = model.spec;
  const Index k = model.components();
  if (spec.sources.is_gaussian()) {
    const GaussianPrior prior(k, model.source_params, {});
    const double variance = spec.sources.is_fixed() ? spec.sources.variance : 1;
    const Matrix covariance = prior.covariance().matrix / variance;
    if (spec.rotates_freely()) return Basis::of(symmetric_power(covariance, -0.5), prior.mean());
    return Basis::of(covariance.diagonal().cwiseSqrt().cwiseInverse().asDiagonal(), prior.mean());
  }
  // Zero means something to sparse and non-negative sources, so only a mixture is centred.
  const bool centers = spec.sources.kind == "mixture" && spec.has_mean;
  const Vector origin = model.source_moments.col(k).head(k) * double(centers);
  const Vector squares = model.source_moments.diagonal().head(k) - origin.cwiseAbs2();
  return Basis::of(squares.cwiseMax(1e-30).cwiseSqrt().cwiseInverse().asDiagonal(), origin);
}

}  // namespace

Basis Basis::of(const Matrix& to_sources, const Vector& origin) {
  return {to_sources, inverse(to_sources).transpose(), origin};
}

Basis Basis::selecting(const std::vector<Index>& components, Index from) {
  Matrix selection = Matrix::Zero(Index(components.size()), from);
  for (Index i = 0; i < selection.rows(); ++i) selection(i, components[i]) = 1;
  return {selection, selection, Vector::Zero(from)};
}

Basis Basis::then(const Basis& next) const {
  return {times(next.to_sources, to_sources), times(next.to_weights, to_weights), origin};
}

Model in_basis(Model model, const Basis& basis, Workers& workers) {
  const Index from = model.components(), to = basis.to_sources.rows();
  Matrix weight_map = Matrix::Zero(to + 1, from + 1), source_map = weight_map;
  weight_map.topLeftCorner(to, from) = basis.to_weights;
  weight_map.row(to) << basis.origin.transpose(), 1;
  source_map.topRows(to) << basis.to_sources, -basis.to_sources.lazyProduct(basis.origin);
  source_map(to, from) = 1;

  model.source_params = source_prior(model)->in_basis(basis.to_sources, basis.origin);
  model.weight_params = weight_prior(model)->in_basis(basis.to_weights, Vector::Zero(from));
  model.source_moments = congruence(source_map, model.source_moments);
  model.weights = times_transposed(model.weights, weight_map);
  model.weight_state = carry_state(model.weight_state, basis.to_weights);
  model.weight_cov =
      std::make_shared<Matrix>(map_covariances(*model.weight_cov, weight_map, workers));
  model.spec.components = to;
  return model;
}

Vector source_variances(const Model& model) {
  const Index k = model.components();
  if (model.spec.sources.is_gaussian())
    return GaussianPrior(k, model.source_params, {}).covariance().matrix.diagonal();
  const Matrix& moments = model.source_moments;
  return (moments.diagonal() - moments.col(k).cwiseAbs2()).head(k).cwiseMax(0);
}

Vector component_variances(const Model& model) {
  const Vector units = user_units(model);
  Vector squares = Vector::Zero(model.components());
  for (Index d = 0; d < model.columns(); ++d) {
    const double factor = units[d] * units[d];
    squares += factor * model.weights.row(d).head(squares.size()).cwiseAbs2();
    if (!model.has_posterior(d)) continue;
    for (Index j = 0; j < squares.size(); ++j)
      squares[j] += factor * (*model.weight_cov)(d, packed_at(j, j));
  }
  return squares.cwiseProduct(source_variances(model));
}

Model in_standard_basis(Model model, Workers& workers) {
  const Spec& spec = model.spec;
  const Index k = model.components();
  // Factor analysis must not depend on each column's units: it takes its axes from the weights over
  // the noise, and its order and signs from the standardised weights.
  const Vector units = spec.factor_axes ? Vector::Ones(model.columns()) : user_units(model);
  const Vector axis_units =
      spec.factor_axes ? Vector(model.noise_variance.cwiseSqrt().cwiseInverse()) : units;
  const auto weights_in = [&](const Basis& basis, const Vector& factors) -> Matrix {
    return factors.asDiagonal() * times_transposed(model.weights.leftCols(k), basis.to_weights);
  };

  Basis basis = standardizing(model);
  if (spec.rotates_freely()) {
    const Matrix weights = weights_in(basis, axis_units);
    const Matrix axes = symmetric_eigenpairs(transposed_times(weights, weights)).vectors;
    basis = basis.then({axes, axes, {}});
  }
  if (!spec.weights.is_non_negative() && !spec.sources.is_non_negative()) {
    const Matrix weights = weights_in(basis, units);
    for (Index j = 0, d; j < k; ++j) {
      weights.col(j).cwiseAbs().maxCoeff(&d);
      if (weights(d, j) >= 0) continue;
      basis.to_sources.row(j) *= -1;
      basis.to_weights.row(j) *= -1;
    }
  }
  model = in_basis(std::move(model), basis, workers);

  const Vector sizes = model.spec.factor_axes
                           ? Vector(model.weights.leftCols(k).colwise().squaredNorm())
                           : component_variances(model);
  std::vector<Index> order(k);
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](Index a, Index b) { return sizes[a] > sizes[b]; });
  if (std::is_sorted(order.begin(), order.end())) return model;
  return in_basis(std::move(model), Basis::selecting(order, k), workers);
}

}  // namespace unmix
