// Changes of the latent space's basis, which leave what the model says about the data as it is.
#pragma once

#include "unmix/base/parallel.h"
#include "unmix/model/model.h"

namespace unmix {

// New sources are to_sources (z - origin), and new weights to_weights w. Both matrices are k' x k.
struct Basis {
  Matrix to_sources, to_weights;
  Vector origin;

  static Basis of(const Matrix& to_sources, const Vector& origin);
  static Basis selecting(const std::vector<Index>& components, Index from);
  Basis then(const Basis& next) const;  // `next` must keep the origin
};

Model in_basis(Model model, const Basis& basis, Workers& workers);

// The basis in which results are reported, the same however the fit got there: standard sources,
// principal axes if the model leaves the rotation open, components in order of variance, and each
// one's largest weight positive if the model allows a flip.
Model in_standard_basis(Model model, Workers& workers);

Vector source_variances(const Model& model);

// For each component, the variance it adds over all columns, in units of data / divisor.
Vector component_variances(const Model& model, Workers& workers);

}  // namespace unmix
