"""Maximum-likelihood weights, except that thin columns get a posterior under N(0, S).

With M the mean E[w w'] of all D columns, the objective loses 20 KL(N(0, M) || N(0, S)). The slope
of that in one column's E[w w'] is (20 / D) (S^-1 - M^-1) / 2, so it acts as a further precision.
"""

from dataclasses import dataclass, replace

import numpy as np

from reference.posterior import Posterior, gaussian_divergence, times

POOLED_COLUMNS = 20


@dataclass(frozen=True)
class Flat:
    thin: np.ndarray  # (D,) of bool
    S: np.ndarray
    M: np.ndarray

    def posterior(self, P, h, start):
        share = POOLED_COLUMNS / len(self.thin) if self.thin.any() else 0
        inward, outward = share * np.linalg.inv(self.S), share * np.linalg.inv(self.M)
        # A point has no prior to outweigh the outward part, so takes it at its previous value.
        mean = times(np.linalg.inv(P + inward), h + start @ outward)
        cov, divergence = np.zeros_like(P), np.zeros(len(P))

        thin = self.thin
        cov[thin] = np.linalg.inv(P[thin] + np.linalg.inv(self.S) + inward - outward)
        mean[thin] = times(cov[thin], h[thin])
        divergence[thin] = gaussian_divergence(mean[thin], cov[thin], self.S)
        if thin.any():
            M = Posterior(mean, cov, divergence).second.mean(axis=0)
            divergence += share * gaussian_divergence(np.zeros(len(M)), M, self.S)
        return Posterior(mean, cov, divergence)

    def learn(self, posterior, counts):
        M = posterior.second.mean(axis=0)
        pooled = posterior.second[self.thin].sum(axis=0) + POOLED_COLUMNS * M
        return replace(self, S=pooled / (self.thin.sum() + POOLED_COLUMNS), M=M)
