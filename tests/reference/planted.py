"""Seeded data with known parameters."""

from dataclasses import dataclass

import numpy as np


def gaussian(rng, shape):
    return rng.standard_normal(shape)


def sparse(rng, shape):
    return rng.choice([-1, 1], shape) * rng.uniform(1, 2, shape) * (rng.random(shape) < 0.4)


def positive(rng, shape):
    return rng.exponential(size=shape)


def two_peaked(rng, shape):
    return rng.choice([-0.8, 0.8], shape) + 0.5 * rng.standard_normal(shape)


def heavy_tailed(rng, shape):
    return rng.standard_t(3, shape)


@dataclass
class Planted:
    X: np.ndarray
    loadings: np.ndarray
    mean: np.ndarray
    deviation: float


def plant(
    n,
    d,
    k,
    gaps=0.2,
    seed=0,
    *,
    deviation=0.5,
    has_mean=True,
    weights=gaussian,
    sources=gaussian,
    noise=gaussian,
):
    """Draw from the model. ``gaps`` is the chance of a gap, and may vary by row or column."""
    rng = np.random.default_rng(seed)
    loadings, mean = weights(rng, (d, k)), 3 * has_mean * rng.standard_normal(d)
    X = sources(rng, (n, k)) @ loadings.T + mean + deviation * noise(rng, (n, d))
    hidden = rng.random((n, d)) < gaps
    hidden[np.arange(d) % n, np.arange(d)] = False  # every column keeps a cell
    return Planted(np.where(hidden, np.nan, X), loadings, mean, deviation)
