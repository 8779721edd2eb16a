"""Turns ``n_components`` into a number."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from unmix._dependence import find_derived_columns
from unmix._diagnostics import warn
from unmix._native import core
from unmix._rows import LocalRows, Rows, State
from unmix._validation import is_integer, is_real, require

# The search reads about this many observed cells, but no fewer rows than this.
_SEARCH_CELLS, _SEARCH_ROWS = 2**22, 2000
_FIRST_CAP = 16
_PPCA = {"weights": {"kind": "flat"}, "sources": {"kind": "gaussian", "variance": 1.0}}


class _Finding(NamedTuple):
    above_noise: int
    algebraic: int


def resolve_rank(n_components: Any, rows: Rows, survey: State, spec: State, seed: int) -> int:
    """Return the number of components to fit. A share of variance is taken only for PPCA."""
    limit = _limit(survey)
    if is_integer(n_components):
        if not 1 <= n_components <= limit:
            raise ValueError(
                f"n_components={n_components} must be from 1 to min(n_samples - 1, n_features) = "
                f"{limit}, as X has {survey['rows']:g} rows and "
                f"{np.count_nonzero(survey['count'])} columns with observed cells."
            )
        return int(n_components)

    if is_real(n_components) and 0 < n_components < 1 and _is_ppca(spec):
        return _rank_for_share(n_components, rows, survey, spec, seed)
    is_auto = isinstance(n_components, str) and n_components == "auto"
    allowed = "an integer, 'auto', None or, for PPCA, a share of variance between 0 and 1"
    require(is_auto or n_components is None, "n_components", allowed, n_components)

    count = survey["count"]
    if not is_auto and count[count > 0].min() >= survey["rows"] * (1 - 1e-11):
        return _rank_of_complete(rows, survey, spec, seed)
    size = max(_SEARCH_ROWS, int(_SEARCH_CELLS * survey["rows"] / count.sum()))
    search = functools.partial(_search, spec=spec, seed=seed, wants_signal=is_auto)
    found = rows.on_sample(size, search)
    if found.above_noise > 0:
        return min(found.above_noise, limit)
    if not is_auto or found.algebraic < min(limit, np.count_nonzero(survey["squares"])):
        return max(1, min(found.algebraic, limit))
    warn(
        "No component stands above the noise, so one is fitted and it means little. "
        "Set n_components to choose the number yourself."
    )
    return 1


def _limit(survey: State) -> int:
    return min(math.ceil(survey["rows"] - 1e-9) - 1, int(np.count_nonzero(survey["count"])))


def _is_ppca(spec: State) -> bool:
    plain_noise = spec["noise"] == {"kind": "gaussian", "per_signal": False}
    return plain_noise and all(spec[side]["kind"] == _PPCA[side]["kind"] for side in _PPCA)


def _fit(rows: Rows, survey: State, spec: State, k: int, seed: int, tol: float = 1e-6) -> State:
    spec = {**spec, "components": k}
    return core.fit(rows.runner, survey, spec, tol, 500, seed, rows.threads, None, None)


def _rank_for_share(share: float, rows: Rows, survey: State, spec: State, seed: int) -> int:
    limit, d = _limit(survey), np.count_nonzero(survey["count"])
    k = min(_FIRST_CAP, limit)
    while True:
        fit = _fit(rows, survey, spec, k, seed)
        noise = fit["model"]["noise_variance"][0] * fit["model"]["unit"] ** 2
        explained = np.cumsum(fit["variances"] + noise) / (fit["variances"].sum() + d * noise)
        if explained[-1] > share or k == limit:
            return min(int(np.searchsorted(explained, share, side="right")) + 1, limit)
        k = min(2 * k, limit)


def _rank_of_complete(rows: Rows, survey: State, spec: State, seed: int) -> int:
    plain = {"has_mean": spec["has_mean"], "standardize": True}
    fit = _fit(rows, survey, plain, _limit(survey), seed)
    floor = fit["model"]["noise_floor"][0] * fit["model"]["unit"] ** 2
    return max(1, int(np.count_nonzero(fit["variances"] > floor)))


def _search(rows: LocalRows, spec: State, seed: int, wants_signal: bool) -> _Finding:
    """Find the rank that Bayesian PCA keeps, under the model's own noise."""
    survey = rows.survey()
    # Constant and derived columns have no noise of their own, which would pass for more signal.
    usable = survey["squares"] > 0
    derived = find_derived_columns(rows, survey, np.flatnonzero(usable))
    n_independent = int(usable.sum()) - len(derived)
    mixtures = sum(n_parts >= min(3, n_independent) for n_parts in derived.values())
    is_noise_free = mixtures >= max(2, usable.sum() / 4)
    if not is_noise_free:
        usable[list(derived)] = False
        if not wants_signal:
            return _Finding(0, n_independent)

    d = int(usable.sum())
    survey = {**survey, "count": survey["count"] * usable, "squares": survey["squares"] * usable}
    # With nearly as many components as rows the noise collapses, and nothing is pruned.
    most = min(d - 1, math.ceil(0.75 * (survey["rows"] - 1)))
    if spec["noise"]["per_signal"] and not is_noise_free:
        most = min(most, max(1, int((2 * d + 1 - math.sqrt(8 * d + 1)) / 2)))
    if most < 1:
        return _Finding(0, n_independent)

    spec = {**spec, **_PPCA, "weights": {"kind": "ard"}, "mean_variance": math.inf}
    cap = min(_FIRST_CAP, most)
    while True:
        worth = _fit(rows, survey, spec, cap, seed, tol=1e-5)["worth"]
        if len(worth) < cap or cap == most:
            return _Finding(len(worth) if worth.max() > 0 else 0, n_independent)
        cap = min(2 * cap, most)
