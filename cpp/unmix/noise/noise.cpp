#include "unmix/noise/noise.h"

#include <stdexcept>

#include "unmix/noise/gaussian_noise.h"
#include "unmix/noise/student_noise.h"

namespace unmix {
namespace {

// A thin column cannot pin down a variance of its own. It gets this many made-up cells at a level
// that the thin columns learn together, along with one more column of variance 1.
constexpr double kMadeUpCells = 2;

double made_up_cells(double ratio) { return -0.5 * kMadeUpCells * (ratio - std::log(ratio) - 1); }

}  // namespace

void Noise::set_variances(const Vector& energy, const Vector& count, Model& model) {
  if (!model.spec.noise.per_signal) {
    // The margin keeps rounding from lifting the variance off the floor and dropping it again.
    const double variance = energy.sum() / count.sum(), floor = model.noise_floor[0];
    model.noise_variance.setConstant(variance < 1.01 * floor ? floor : variance);
    return;
  }

  for (Index d = 0; d < model.columns(); ++d) {
    const double extra = model.thin[d] * kMadeUpCells;
    if (count[d] + extra > 0)
      model.noise_variance[d] = std::max(
          (energy[d] + extra * model.thin_noise_level) / (count[d] + extra), model.noise_floor[d]);
  }
}

void Noise::set_thin_level(Model& model) {
  if (!model.spec.noise.per_signal) return;
  model.thin_noise_level =
      (1 + model.thin.sum()) / (1 + model.thin.cwiseQuotient(model.noise_variance).sum());
}

void Noise::learn(const NoiseSums& sums, Model& model) const {
  set_variances(sums.energy, sums.count, model);
  set_thin_level(model);
}

double Noise::objective(const NoiseSums& sums, const Model& model) const {
  const double count = sums.count.sum();
  double total =
      weight_terms(count, sums.u.sum(), sums.log_u) + wild_terms(sums) - 0.5 * count * kLog2Pi;
  total -= 0.5 * sums.count.dot(model.noise_variance.array().log().matrix());
  total -= 0.5 * sums.energy.cwiseQuotient(model.noise_variance).sum();
  if (!model.spec.noise.per_signal) return total;
  for (Index d = 0; d < model.columns(); ++d)
    if (model.thin[d]) total += made_up_cells(model.thin_noise_level / model.noise_variance[d]);
  return total + made_up_cells(model.thin_noise_level);
}

std::unique_ptr<Noise> make_noise(const Model& model, bool has_errors) {
  const NoiseSpec& spec = model.spec.noise;
  if (spec.is_gaussian()) return std::make_unique<GaussianNoise>(has_errors);
  if (has_errors) throw std::invalid_argument("errors can only be combined with Gaussian noise.");
  if (spec.kind == "student_t") return std::make_unique<StudentNoise>(spec, model.noise_params);
  throw std::invalid_argument("Unknown noise: " + spec.kind);
}

}  // namespace unmix
