// Probabilistic PCA on complete data needs no EM (Tipping and Bishop 1999): with the covariance's
// leading eigenpairs (l, u), the noise variance s is the mean of the other eigenvalues and the
// weights are u sqrt(l - s).
#pragma once

#include "unmix/fit/fit.h"

namespace unmix {

bool has_closed_form(const Spec& spec, const Survey& survey);

Fit fit_closed_form(Runner& runner, const Spec& spec, const Survey& survey, const Options& options,
                    Workers& workers);

}  // namespace unmix
