"""The best posterior with independent entries, by coordinate ascent."""

import numpy as np

from reference.posterior import Posterior, as_diagonal, diagonal, settle


def mean_field(marginal, P, h, start):
    """Combine evidence with a prior whose entries are independent.

    ``marginal(p, r)`` multiplies each entry's prior by exp(r v - p v^2 / 2), and returns the mean,
    variance and log normaliser of the product, and anything else that the prior learns from.
    """
    p = diagonal(P)
    coupling = P - as_diagonal(p)

    def shifts(mean):
        return h - np.einsum("mij,mj->mi", coupling, mean)

    def sweep(mean):
        mean = mean.copy()
        for j in range(h.shape[1]):
            mean[:, j] = marginal(p, shifts(mean))[0][:, j]
        return mean

    r = shifts(settle(sweep, np.zeros_like(h) if start is None else start))
    mean, variance, log_normaliser, latent = marginal(p, r)
    divergence = r * mean - p * (mean**2 + variance) / 2 - log_normaliser
    return Posterior(mean, as_diagonal(variance), divergence.sum(axis=1), latent)
