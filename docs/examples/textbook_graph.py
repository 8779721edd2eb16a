"""The textbook factor graph, with posteriors over its weights, mean, sources and missing cells."""

import numpy as np

import unmix

rng = np.random.default_rng(0)
true_mean = rng.normal(0, 10, 40)
truth = rng.normal(size=(60, 3)) @ rng.normal(size=(3, 40)) + true_mean
truth += rng.normal(0, 0.5, truth.shape)
X = np.where(rng.random(truth.shape) < 0.25, np.nan, truth)

standard, broad = unmix.priors.Gaussian(variance=1), unmix.priors.Gaussian(variance=100)
model = unmix.FactorModel(3, weights=standard, sources=standard, mean=broad).fit(X)

weights = model.loadings_posterior()
mean, mean_std = model.mean_posterior()
sources = model.posterior(X)
filled, std = model.impute(X, return_std=True)

row, column = np.argwhere(np.isnan(X))[0]
coverage = (np.abs(filled - truth) < 1.96 * std)[np.isnan(X)].mean()
with np.printoptions(precision=2):
    print(f"weights of column 0: {weights.mean[0]} +- {np.sqrt(np.diag(weights.cov[0]))}")
    print(f"sources of row 0: {sources.mean[0]} +- {np.sqrt(np.diag(sources.cov[0]))}")
print(f"mean of column 0: {mean[0]:.2f} +- {mean_std[0]:.2f}")
print(f"noise variance: {model.noise_variance_:.3f} (true 0.25)")
print(f"a gap: {filled[row, column]:.2f} +- {std[row, column]:.2f} (true {truth[row, column]:.2f})")
print(f"{coverage:.1%} of the hidden values lie within 1.96 standard deviations of their fills")
