"""Each gap filled with its column's mean: the error that any model has to beat."""

import numpy as np

from bench.problem import Array, Fit, Problem


def fit(X: Array, k: int) -> Array:
    return np.nanmean(X, axis=0)


def describe(means: Array, problem: Problem) -> Fit:
    return Fit(reconstruction=np.broadcast_to(means, problem.X.shape))
