"""The real data sets, read from $UNMIX_DATA or from ../shared/data beside the repository."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from bench.problem import Array, Problem


class MissingDataError(Exception):
    pass


def locate(name: str) -> Path:
    default = Path(__file__).resolve().parents[2] / "shared" / "data"
    path = Path(os.environ.get("UNMIX_DATA", default)) / name
    if not path.exists():
        raise MissingDataError(f"{name} not found; set UNMIX_DATA to its folder")
    return path


def pm10() -> Array:
    return np.log1p(pd.read_csv(locate("pm10_germany.csv.gz"), index_col=0).to_numpy(float))


def proteomics() -> Array:
    table = pd.read_csv(locate("proteomics_pxd000438.csv.gz"), index_col=0)
    return np.log2(table.dropna(axis="columns", how="all").to_numpy(float))


def stock_returns() -> Array:
    return 100 * pd.read_csv(locate("sp500_daily_returns.csv.gz")).to_numpy(float)


def faces() -> Array:
    images = np.load(locate("orl_faces_56x46.npz"))["images"]
    return images.reshape(len(images), -1) / 255


def hold_out(X: Array, share: float) -> Problem:
    """Hide a share of the observed cells, sparing each column's first.

    With none hidden, the task is to reconstruct X.
    """
    X = np.ascontiguousarray(X)
    if share == 0:
        return Problem(X, clean=X)
    observed = ~np.isnan(X)
    # The RMSE targets belong to this one mask, so the run's seed does not move it.
    hidden = observed & (np.random.default_rng(0).random(X.shape) < share)
    hidden[observed.argmax(axis=0), np.arange(X.shape[1])] = False
    return Problem.hiding(X, hidden)
