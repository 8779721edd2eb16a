#include "unmix/model/model.h"

#include <stdexcept>

#include "unmix/noise/noise.h"
#include "unmix/priors/prior.h"

namespace unmix {

void Model::check() const {
  const Index d = columns(), k = components();
  bool valid = d > 0 && k > 0 && source_moments.rows() == k + 1 && source_moments.cols() == k + 1;
  for (const Vector* part : {&center, &scale, &divisor, &thin, &noise_variance, &noise_floor})
    valid = valid && part->size() == d;
  if (weight_cov->size() > 0)
    valid = valid && weight_cov->rows() == d && weight_cov->cols() == triangle(k + 1);
  valid = valid && source_params.size() > 0 && weight_params.size() > 0;
  // Priors and noise models check their own parameters as they are made.
  valid = valid && noise_params.size() == make_noise(*this)->start(0).size() &&
          source_prior(*this) && weight_state.cols() == weight_prior(*this)->state_size() &&
          weight_state.rows() == d;
  if (!valid) throw std::invalid_argument("The parts of the model do not fit together.");
}

}  // namespace unmix
