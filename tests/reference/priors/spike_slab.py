"""Each entry is N(0, variance) with probability ``share``, and otherwise exactly zero."""

from dataclasses import dataclass

import numpy as np

from reference.posterior import diagonal
from reference.priors.mean_field import mean_field

SHARE_LIMITS = 1e-6, 1 - 1e-3


@dataclass(frozen=True)
class SpikeSlab:
    share: np.ndarray
    variance: np.ndarray

    def marginal(self, p, r):
        slab_variance = 1 / (p + 1 / self.variance)
        slab_mean = slab_variance * r
        log_slab = np.log(self.share * np.sqrt(slab_variance / self.variance)) + slab_mean * r / 2
        log_normaliser = np.logaddexp(log_slab, np.log1p(-self.share))
        inclusion = np.exp(log_slab - log_normaliser)
        variance = inclusion * (slab_variance + (1 - inclusion) * slab_mean**2)
        return inclusion * slab_mean, variance, log_normaliser, inclusion

    def posterior(self, P, h, start=None):
        return mean_field(self.marginal, P, h, start)

    def learn(self, posterior, counts):
        included = counts @ posterior.latent
        share = np.clip(included / counts.sum(), *SHARE_LIMITS)
        return SpikeSlab(share, counts @ diagonal(posterior.second) / included)
