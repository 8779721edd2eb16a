#include "unmix/fit/start.h"

#include "unmix/data/sample.h"
#include "unmix/fit/climb.h"
#include "unmix/fit/frame.h"
#include "unmix/fit/orient.h"
#include "unmix/fit/spectrum.h"
#include "unmix/fit/standard_basis.h"

namespace unmix {
namespace {

constexpr SpectrumEffort kRoughSpectrum{/*most_products=*/5, /*angle=*/0.3};
constexpr double kClippedSpreads = 3;
constexpr int kRoughSteps = 30;

// With zeros in the gaps, and a share p of each column observed, the scatter per row estimates
// p_i p_j C_ij off the diagonal but p_i C_ii on it. The excess would draw the leading eigenvectors
// onto single columns, so it is taken away.
void start_from_spectrum(Runner& runner, const Survey& survey, std::uint64_t seed, Model& model,
                         Workers& workers) {
  const Index k = model.components();
  const Vector gain = model.scale.cwiseInverse(), share = survey.count / survey.rows;
  const Vector diagonal =
      survey.squares_about(model.center).cwiseProduct(gain.cwiseAbs2()) / survey.rows;
  const Vector excess = diagonal - diagonal.cwiseProduct(share);
  const auto multiply = [&](const Matrix& directions) {
    return runner.scatter(model.center, gain, directions);
  };
  const auto [values, vectors] =
      leading_eigenpairs({multiply, survey.rows, excess}, k, kRoughSpectrum, seed, workers).pairs;

  const auto seen = double(survey.seen_columns());
  const double typical_share = std::sqrt(share.squaredNorm() / seen);
  const Vector variances = (values / (typical_share * typical_share)).cwiseMax(1e-3);
  const double rest =
      (diagonal.dot(share) - values.cwiseMax(0).sum()) / (typical_share * typical_share);
  // Too much noise would wipe out the weak components in the first step; too little is harmless.
  double noise = std::min(rest / (seen - double(k)), 0.9 * variances[k - 1]);
  noise = seen > double(k)
              ? std::max(noise, survey.is_complete() ? 0 : 0.01 * std::min(variances[k - 1], 1.0))
              : 0;

  const Vector growth = typical_share * share.cwiseMax(0.5 * typical_share).cwiseInverse();
  model.weights.leftCols(k) = (diagonal.array() > 0).select(growth, 0).asDiagonal() *
                              vectors.transpose() *
                              (variances.array() - noise).sqrt().matrix().asDiagonal();
  model.noise_variance = model.noise_floor.cwiseMax(noise);
  if (model.spec.noise.per_signal) {
    const Vector own = diagonal.cwiseQuotient(share.cwiseMax(1e-300));
    const Vector unexplained = own - model.weights.rowwise().squaredNorm();
    model.noise_variance = unexplained.cwiseMax(0.05 * own).cwiseMax(model.noise_floor);
  }
}

// Which climbs on the sample are worth their time.
struct Climbs {
  bool gaussian;  // to find the subspace, where the spectrum is only a rough guide to it
  bool turned;    // even with one candidate, because they are cheaper than on all the rows
};

// Turns a Gaussian start to suit the model's priors, and picks the best of the ways to do that.
Model find_axes(Model model, const Data& sample, const Survey& sampled, Climbs climbs,
                std::uint64_t seed, Workers& workers) {
  ThreadRunner runner(sample, workers);
  Options options;
  options.max_iterations = std::numeric_limits<int>::max();
  Climber climber(runner, sampled, options, workers);

  const Spec spec = model.spec;
  model.spec.weights = Spec().weights;
  model.spec.sources = Spec().sources;
  mark_thin_columns(sampled, model);
  start_priors(model);
  if (climbs.gaussian) model = climber.climb(model, kRoughTolerance, kRoughSteps).model;
  model = in_standard_basis(std::move(model), workers);

  const std::vector<Model> candidates =
      orient(model, spec, sample, !sampled.is_complete(), seed, workers);
  Climber::Summit best{candidates[0], -kInfinity, 0, false};
  if (candidates.size() == 1 && !climbs.turned) return best.model;
  for (const Model& candidate : candidates) {
    Climber::Summit summit = climber.climb(candidate, kRoughTolerance, kRoughSteps);
    if (summit.objective > best.objective) best = std::move(summit);
  }
  return best.model;
}

}  // namespace

Index start_rows(const Spec& spec, const Survey& survey) {
  const double observed = survey.count.sum() / (survey.rows * double(survey.seen_columns()));
  const Index k = spec.components;
  const Index rows =
      spec.sources.has_no_axes() ? std::max<Index>(1024, 32 * k) : std::max<Index>(4096, 200 * k);
  return Index(double(rows) / observed);
}

Model start_model(const Data& data, const Spec& spec, const Survey& survey, std::uint64_t seed,
                  Workers& workers) {
  check_spec(spec, survey);
  Sample sample(data, start_rows(spec, survey), seed);

  // Cells that the model will discount must not steer the start.
  const bool is_robust = !spec.noise.is_gaussian() || survey.has_errors;
  Extent extent(survey);
  if (is_robust) {
    // A rough extent will do for a start, but not for divisors that are part of the model.
    extent.make_robust(sample.data(), spec.standardize ? std::size_t(sample.rows()) : 127);
    sample.clip(extent.center - kClippedSpreads * extent.spread,
                extent.center + kClippedSpreads * extent.spread);
  }
  Model model = blank_model(spec, survey,
                            spec.noise.is_gaussian() && spec.standardize ? Extent(survey) : extent);
  ThreadRunner runner(sample.data(), workers);
  // On a cluster, the data here is itself only a sample of what was surveyed.
  const bool was_surveyed =
      sample.is_whole() && !data.row_weights && double(sample.rows()) == survey.rows;
  Survey sampled = was_surveyed ? survey : runner.survey();
  if (sampled.rows == 0) sampled = survey;
  start_from_spectrum(runner, sampled, seed, model, workers);
  if (spec.rotates_freely()) {
    start_priors(model);
    return model;
  }

  if (!spec.noise.is_gaussian()) {
    sample.clip({}, {});
    sampled = unmix::survey(sample.data(), workers);
  }
  const bool needs_gaussian_fit = is_robust || !sampled.is_complete();
  const bool is_part = 2 * sampled.rows <= survey.rows;
  model = find_axes(std::move(model), sample.data(), sampled, {needs_gaussian_fit, is_part}, seed,
                    workers);
  mark_thin_columns(survey, model);
  return model;
}

}  // namespace unmix
