"""The data, and the state of a model of it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from reference.noise.gaussian import GaussianNoise
from reference.noise.variances import SharedVariance
from reference.posterior import Posterior
from reference.priors.flat import Flat
from reference.priors.gaussian import Gaussian

CELLS_PER_PARAMETER = 10


class Data:
    """A matrix with NaN in its gaps, and at least one cell in every column."""

    def __init__(self, X, sample_weight=None):
        self.observed = ~np.isnan(X)
        self.x = np.where(self.observed, X, 0)
        self.row_counts = self.observed.any(axis=1) * (
            1.0 if sample_weight is None else sample_weight
        )
        self.counts = self.row_counts[:, None] * self.observed

    def thin(self, k):
        has_gaps = ~self.observed[self.row_counts > 0].all(axis=0)
        return has_gaps & (self.counts.sum(axis=0) < CELLS_PER_PARAMETER * (k + 1))


@dataclass(frozen=True)
class Model:
    weights: Posterior  # of each column's extended (w, offset)
    weight_prior: Any
    source_prior: Any
    variance: Any
    noise: Any = field(default_factory=GaussianNoise)
    has_mean: bool = True
    mean_variance: float = np.inf

    @property
    def loadings(self):
        return self.weights.mean[:, :-1]

    @property
    def origin(self):
        """The extended sources at which the model's value is "the mean"."""
        if isinstance(self.source_prior, Gaussian):
            return np.append(self.source_prior.mean, 1)
        return np.append(np.zeros(self.loadings.shape[1]), 1)

    @property
    def mean(self):
        return self.weights.mean @ self.origin

    @property
    def signal_cov(self):
        """W cov(z) W', for Gaussian sources."""
        return self.loadings @ self.source_prior.cov @ self.loadings.T


def points(values):
    """Return a posterior that is certain of these values."""
    return Posterior(values, np.zeros((*values.shape, values.shape[1])), np.zeros(len(values)))


def ppca(data, loadings, mean, variance):
    """Return probabilistic PCA with these parameters."""
    k = loadings.shape[1]
    return Model(
        weights=points(np.column_stack([loadings, mean])),
        weight_prior=Flat(data.thin(k), np.eye(k), np.eye(k)),
        source_prior=Gaussian(np.zeros(k), np.eye(k)),
        variance=SharedVariance(variance),
    )
