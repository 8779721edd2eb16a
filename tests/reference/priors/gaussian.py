"""v ~ N(mean, cov)."""

from dataclasses import dataclass, replace

import numpy as np

from reference.posterior import Posterior, gaussian_divergence, outer, times


@dataclass(frozen=True)
class Gaussian:
    mean: np.ndarray
    cov: np.ndarray
    learns_correlations: bool = True
    fixed_variance: float | None = None  # if the model states one

    def posterior(self, P, h, start=None):
        precision = np.linalg.inv(self.cov)
        cov = np.linalg.inv(P + precision)
        mean = times(cov, h + precision @ self.mean)
        return Posterior(mean, cov, gaussian_divergence(mean - self.mean, cov, self.cov))

    def learn(self, posterior, counts):
        """Learn the covariance. The mean is shared with the offsets, so the engine moves it."""
        apart = posterior.mean - self.mean
        cov = np.average(posterior.cov + outer(apart, apart), axis=0, weights=counts)
        return replace(self, cov=cov if self.learns_correlations else np.diag(np.diag(cov)))
