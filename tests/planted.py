"""Data with a known answer, and measures of how much of it a fit has found."""

import numpy as np
from scipy.optimize import linear_sum_assignment


def hide(full, share, rng):
    return np.where(rng.random(full.shape) < share, np.nan, full)


def gaussian(rng, n, d, k, noise=0.5, decay=0.5):
    weights = rng.normal(size=(d, k)) / np.arange(1, k + 1) ** decay
    signal = rng.normal(size=(n, k)) @ weights.T + rng.normal(0, 3, d)
    return signal + noise * rng.normal(size=(n, d))


def outliers(rng, shape, share, noise):
    sizes = noise * np.exp(rng.uniform(np.log(10), np.log(2000), shape))
    return (rng.random(shape) < share) * rng.choice([-1, 1], shape) * sizes


def independent_sources(rng, n, k):
    """In turn heavy-tailed, flat, skewed and two-peaked."""
    kinds = [
        lambda: rng.laplace(size=n),
        lambda: rng.uniform(size=n),
        lambda: rng.exponential(size=n),
        lambda: rng.choice([-1, 1], n) + 0.4 * rng.normal(size=n),
    ]
    sources = np.column_stack([kinds[j % 4]() for j in range(k)])
    return (sources - sources.mean(axis=0)) / sources.std(axis=0)


def hidden_cells(X, full):
    return np.isnan(X) & ~np.isnan(full)


def fill_error(model, X, full):
    return np.sqrt(np.mean((model.impute(X) - full)[hidden_cells(X, full)] ** 2))


def coverage(model, X, full, level=0.95):
    lower, upper = model.interval(X, level)
    return np.mean(((lower <= full) & (full <= upper))[hidden_cells(X, full)])


def match(true, found):
    """Pair off the columns; return the order of `found` and each pair's absolute cosine."""
    cosines = np.abs(true.T @ found)
    cosines /= np.outer(np.linalg.norm(true, axis=0), np.linalg.norm(found, axis=0))
    rows, order = linear_sum_assignment(-cosines)
    return order, cosines[rows, order]


def amari_distance(unmixing, mixing):
    product = np.abs(unmixing @ mixing)
    spill = sum((product.sum(axis) / product.max(axis) - 1).sum() for axis in (0, 1))
    return spill / (2 * len(product) * (len(product) - 1))
