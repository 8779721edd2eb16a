"""python-picard: ICA by preconditioned L-BFGS. Its default takes flat and heavy-tailed sources."""

from picard import picard

from bench.problem import Array, Fit, Problem


def fit(X: Array, k: int) -> Array:
    whitening, rotation, _ = picard(X.T, n_components=k, random_state=0)
    return rotation @ whitening


def describe(unmixing: Array, problem: Problem) -> Fit:
    return Fit(unmixing=unmixing)
