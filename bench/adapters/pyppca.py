"""pyppca, a port of Verbeek's EM that treats the gaps as latent variables."""

from typing import Any

import numpy as np
from pyppca import ppca

from bench.problem import Array, Fit, Gaussian, Problem


def fit(X: Array, k: int) -> Any:
    np.random.seed(0)  # noqa: NPY002 - it draws its start from the global generator
    return ppca(X, k, dia=False)


def describe(model: Any, problem: Problem) -> Fit:
    axes, noise, mean, scores, filled = model
    return Fit(Gaussian.from_axes(axes, scores.var(axis=0), mean, noise), filled)
