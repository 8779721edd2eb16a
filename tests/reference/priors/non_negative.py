"""Each entry is exponential, so its posterior is a normal cut off below zero."""

from dataclasses import dataclass

import numpy as np
from scipy.special import erfcx, log_ndtr

from reference.priors.mean_field import mean_field


@dataclass(frozen=True)
class NonNegative:
    rate: np.ndarray

    def marginal(self, p, r):
        width = p**-0.5
        cut = (self.rate - r) * width  # where zero is, in widths above the normal's centre
        hazard = np.sqrt(2 / np.pi) / erfcx(cut / np.sqrt(2))
        log_normaliser = np.log(self.rate * width * np.sqrt(2 * np.pi)) + cut**2 / 2
        log_normaliser += log_ndtr(-cut)
        # Deep in the tail hazard - cut is all rounding, so its asymptotic series takes over.
        t = np.maximum(cut, 50)
        mean = np.where(cut > 50, 1 / t - 2 / t**3 + 10 / t**5 - 74 / t**7, hazard - cut)
        variance = np.where(cut > 50, 1 / t**2 - 6 / t**4 + 50 / t**6, 1 - hazard * mean)
        return width * mean, variance / p, log_normaliser, None

    def posterior(self, P, h, start=None):
        return mean_field(self.marginal, P, h, start)

    def learn(self, posterior, counts):
        return NonNegative(1 / np.average(posterior.mean, axis=0, weights=counts))
