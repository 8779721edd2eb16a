"""Checks of settings and arguments, with errors that say what is allowed."""

from __future__ import annotations

import math
import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]


def is_integer(value: object) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool)


def is_real(value: object) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def require(holds: object, name: str, allowed: str, value: object) -> None:
    if not holds:
        raise ValueError(f"{name} must be {allowed}, got {value!r}.")


def check_count(name: str, value: Any, most: int = 2**31 - 1) -> None:
    require(is_integer(value) and 1 <= value <= most, name, f"an integer from 1 to {most}", value)


def check_flag(name: str, value: object) -> None:
    require(isinstance(value, (bool, np.bool_)), name, "True or False", value)


def check_positive_or_none(name: str, value: Any) -> None:
    is_positive = is_real(value) and 0 < value < math.inf
    require(value is None or is_positive, name, "a positive number, or None to learn it", value)


def read_divisors(scale: Any, names: NDArray[Any] | None, n_columns: int) -> Floats:
    """Return the divisors that ``scale`` lists; none if it is True or False."""
    if isinstance(scale, (bool, np.bool_)):
        return np.empty(0)
    labels = list(scale.keys()) if hasattr(scale, "keys") else []
    if names is not None and any(isinstance(label, str) for label in labels):
        strays = sorted(set(labels) ^ set(names), key=str)
        if strays:
            raise ValueError(f"The labels of scale must be the columns of X, but {strays} differ.")
        scale = [scale[name] for name in names]
    divisors = np.asarray(scale)
    usable = divisors.dtype.kind in "iuf" and divisors.shape == (n_columns,)
    require(
        usable and np.all((divisors > 0) & np.isfinite(divisors)),
        "scale",
        f"True, False or {n_columns} positive divisors, one for each column",
        scale,
    )
    return divisors.astype(float)


def read_row_weights(sample_weight: Any, n_rows: int) -> Floats | None:
    """Return how many times each row counts."""
    if sample_weight is None:
        return None
    weights = np.array(sample_weight, dtype=float)
    if weights.shape not in ((), (n_rows,)):
        raise ValueError(f"sample_weight must have shape ({n_rows},), got {weights.shape}.")
    weights = np.broadcast_to(weights, n_rows)
    if not np.all((weights >= 0) & np.isfinite(weights)):
        raise ValueError("sample_weight must be finite and not negative.")
    if not weights.any():
        raise ValueError("Every sample_weight is zero, so there is nothing to fit.")
    # Weights that sum to one, say, are shares; as counts they would leave less than one row.
    return weights / min(weights[weights > 0].mean(), 1)


def seed_of(random_state: Any) -> int:
    """Return the seed of a fit, which is the same each time unless a generator is given."""
    if isinstance(random_state, (np.random.RandomState, np.random.Generator)):
        return int.from_bytes(random_state.bytes(4), "little")
    is_seed = is_integer(random_state) and 0 <= random_state < 2**63
    allowed = "None, a non-negative integer or a NumPy generator"
    require(random_state is None or is_seed, "random_state", allowed, random_state)
    return int(random_state or 0)
