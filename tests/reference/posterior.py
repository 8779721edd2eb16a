"""The posteriors of a stack of vectors, and the algebra that they share."""

from typing import Any, NamedTuple

import numpy as np


class Posterior(NamedTuple):
    mean: np.ndarray  # (m, k)
    cov: np.ndarray  # (m, k, k)
    divergence: np.ndarray  # (m,), KL(posterior || prior)
    latent: Any = None  # what else the prior learns from

    @property
    def second(self):
        return self.cov + outer(self.mean, self.mean)

    def extended(self):
        """Return the posterior of (v, 1)."""
        return self._replace(
            mean=np.pad(self.mean, [(0, 0), (0, 1)], constant_values=1),
            cov=np.pad(self.cov, [(0, 0), (0, 1), (0, 1)]),
        )


def outer(a, b):
    return a[..., :, None] * b[..., None, :]


def times(matrix, vector):
    return (matrix @ vector[..., None])[..., 0]


def diagonal(matrix):
    return np.diagonal(matrix, axis1=-2, axis2=-1)


def as_diagonal(vector):
    return vector[..., None] * np.eye(vector.shape[-1])


def log_det(matrix):
    return np.linalg.slogdet(matrix)[1]


def gaussian_divergence(mean, cov, prior_cov):
    """Return KL(N(mean, cov) || N(0, prior_cov))."""
    trace = diagonal(np.linalg.inv(prior_cov) @ (cov + outer(mean, mean))).sum(-1)
    return (trace - len(prior_cov) + log_det(prior_cov) - log_det(cov)) / 2


def settle(update, value):
    """Apply ``update`` until the value stops changing."""
    for _ in range(20_000):
        before, value = value, update(value)
        if np.all(np.abs(value - before) <= 1e-12 * (1 + np.abs(value))):
            return value
    raise RuntimeError("The iteration did not settle.")
