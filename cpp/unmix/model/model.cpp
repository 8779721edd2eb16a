#include "unmix/model/model.h"

#include <stdexcept>

#include "unmix/noise/noise.h"
#include "unmix/priors/prior.h"

namespace unmix {

std::vector<Index> Model::mean_field_entries() const {
  const Index k = components();
  std::vector<Index> entries;
  for (Index j = 0; j < k; ++j) entries.push_back(packed_at(j, j));
  for (Index j = 0; j <= k && spec.has_mean; ++j) entries.push_back(packed_at(k, j));
  return entries;
}

void Model::check() const {
  const Index d = columns(), k = components();
  bool valid = d > 0 && k > 0 && source_moments.rows() == k + 1 && source_moments.cols() == k + 1;
  for (const Vector* part : {&center, &scale, &divisor, &thin, &noise_variance, &noise_floor})
    valid = valid && part->size() == d;
  if (weight_cov.size() > 0)
    valid = valid && weight_cov.rows() == d &&
            (has_whole_cov() || (spec.weights.is_mean_field() &&
                                 weight_cov.cols() == Index(mean_field_entries().size())));
  valid = valid && source_params.size() > 0 && weight_params.size() > 0;
  // Priors and noise models check their own parameters as they are made.
  valid = valid && noise_params.size() == make_noise(*this)->start(0).size() &&
          source_prior(*this) && weight_state.cols() == weight_prior(*this)->state_size() &&
          weight_state.rows() == d;
  if (!valid) throw std::invalid_argument("The parts of the model do not fit together.");
}

}  // namespace unmix
