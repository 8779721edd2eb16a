"""Finds columns that are exact linear functions of others, such as a duplicate or a total."""

from __future__ import annotations

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

from unmix._native import core
from unmix._rows import LocalRows, State
from unmix._validation import Floats

# Beyond this the check costs more than the fit, and one derived column hardly shows in a spectrum.
_MOST_COLUMNS = 2000
_MOST_PARTS = 12
_SPARE_ROWS = 10
# The residual, in standard deviations, that rounding to float32 can leave.
_EXACT = 1e-5


def find_derived_columns(
    rows: LocalRows, survey: State, columns: NDArray[np.intp]
) -> dict[int, int]:
    """Map each derived one of ``columns`` to the number of others that it is made of."""
    d = len(columns)
    if not 2 <= d <= min(_MOST_COLUMNS, rows.block.n_rows - _SPARE_ROWS):
        return {}
    spread = np.sqrt(survey["squares"][columns] / survey["count"][columns])
    values = rows.sample(max(2 * d, 2000)).block.cells.to_array()[:, columns]
    values = (values - survey["mean"][columns]) / spread

    complete = values[~np.isnan(values).any(axis=1)]
    has_enough = len(complete) >= d + _SPARE_ROWS
    derived = _among_complete(complete) if has_enough else _among_gaps(values, rows.threads)
    return {int(columns[j]): n_parts for j, n_parts in derived.items()}


def _among_complete(values: Floats) -> dict[int, int]:
    """Keep each column, in order, unless those kept so far reproduce it."""
    values = values - values.mean(axis=0)
    gram = values.T @ values / len(values)
    root = np.zeros_like(gram)
    kept: list[int] = []
    derived = {}
    for j in range(len(gram)):
        n = len(kept)
        # Columns of `root` are rows of the Cholesky factor of the kept columns.
        residuals = gram[j, j:] - root[:n, j] @ root[:n, j:]
        if residuals[0] > _EXACT**2:
            root[n, j:] = residuals / np.sqrt(residuals[0])
            kept.append(j)
        elif n > 0:
            slopes = scipy.linalg.solve_triangular(root[:n, kept], root[:n, j])
            derived[j] = int(np.count_nonzero(np.abs(slopes) > 100 * _EXACT))
    return derived


def _among_gaps(values: Floats, threads: int) -> dict[int, int]:
    """Test each column against its likeliest partners, on the rows where all are observed."""
    observed = ~np.isnan(values)
    if np.count_nonzero(observed.any(axis=0)) < 2:
        return {}
    filled = _roughly_filled(values, threads)
    d = values.shape[1]
    precision = np.linalg.inv(filled.T @ filled / len(filled) + 1e-6 * np.eye(d))
    sizes = np.sqrt(np.diag(precision))
    closeness = np.abs(precision) / np.outer(sizes, sizes) - 2 * np.eye(d)

    derived: dict[int, int] = {}
    for j in reversed(range(d)):
        if closeness[j].max() < 0.1:
            continue
        partners = np.argsort(-closeness[j], kind="stable")[
            : min(_MOST_PARTS, d - 1 - len(derived))
        ]
        shared = np.logical_and.accumulate(observed[:, [j, *partners]], axis=1)
        n = np.count_nonzero(
            shared.sum(axis=0)[1:] >= np.arange(1, len(partners) + 1) + _SPARE_ROWS
        )
        block = values[shared[:, n]][:, [*partners[:n], j]]
        if n > 0 and (n_parts := _among_complete(block).get(n)):
            derived[j] = n_parts
            closeness[:, j] = -1
    return derived


def _roughly_filled(values: Floats, threads: int) -> Floats:
    cells = (values, None, np.nan)
    arrays = core.Arrays(cells, None, None)
    survey = arrays.survey(threads)
    spec = {"components": min(10, int(np.count_nonzero(survey["count"])) // 2)}
    model = core.fit(arrays, survey, spec, 1e-3, 30, 0, threads, None, None)["model"]
    filled = np.empty(values.shape)
    core.Predictor(model, np.empty((0, 0))).predict(cells, None, {"filled": filled}, threads)
    return np.nan_to_num(filled)
