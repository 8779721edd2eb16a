"""The pictures show the model's own numbers, and user text stays plain."""

import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.figure import Figure
from matplotlib.path import Path
from numpy.testing import assert_allclose, assert_array_equal

from unmix import PPCA, RobustPCA, plot, select_rank

# Drawing this as a formula would raise, so every rendering checks that it is plain text.
AWKWARD = r"$a_b_\nothing$"


@pytest.fixture(scope="module")
def X():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(300, 2)) @ rng.normal(size=(2, 8)) + 0.3 * rng.normal(size=(300, 8))
    values[rng.uniform(size=values.shape) < 0.1] = np.nan
    values[0, 1:] = np.nan
    index = pd.date_range("2020-01-01", periods=300, name=AWKWARD)
    return pd.DataFrame(values + 10, index=index, columns=[AWKWARD, "<b>", *"cdefgh"])


@pytest.fixture(scope="module")
def model(X):
    return PPCA(2).fit(X)


@pytest.fixture
def ax():
    return Figure().add_subplot()


def line(ax, label):
    return next(line for line in ax.lines if line.get_label() == label)


PICTURES = {
    "scree": lambda model, X, ax: plot.scree(model, ax=ax),
    "rank_curve": lambda model, X, ax: plot.rank_curve(select_rank(model, X, [1, 2]), ax=ax),
    "scores": lambda model, X, ax: plot.scores(model, X, groups=[AWKWARD, "b"] * 150, ax=ax),
    "loadings": lambda model, X, ax: plot.loadings(model, ax=ax),
    "directions": lambda model, X, ax: plot.directions(model, X, ax=ax),
    "signal": lambda model, X, ax: plot.signal(model, X, AWKWARD, ax=ax),
    "gaps": lambda model, X, ax: plot.gaps(X, ax=ax),
    "convergence": lambda model, X, ax: plot.convergence(model, ax=ax),
}


@pytest.mark.parametrize("name", plot.__all__)
def test_renders_on_the_given_axes(model, X, ax, name):
    assert PICTURES[name](model, X, ax) is ax
    assert ax.has_data()
    ax.figure.savefig(io.BytesIO(), dpi=30)


def test_makes_a_figure_when_given_none(model):
    plt.switch_backend("agg")
    ax = plot.scree(model)
    plt.close(ax.figure)
    assert_allclose([bar.get_height() for bar in ax.patches], 100 * model.explained_variance_ratio_)


@pytest.mark.parametrize("n_rows", [1, 50])
def test_score_ellipses_are_the_posterior_in_score_units(model, X, ax, n_rows):
    ellipses, points = plot.scores(model, X[:n_rows], level=0.9, ax=ax).collections
    scores, posterior = np.asarray(model.transform(X)), model.posterior(X)
    assert_allclose(points.get_offsets(), scores[:n_rows])
    stretch = scores.std(axis=0) / np.std(np.asarray(posterior.mean), axis=0)
    offsets = (ellipses.get_paths()[0].vertices - scores[0]) / stretch
    distances = np.sum(offsets @ np.linalg.inv(posterior.cov[0]) * offsets, axis=1)
    assert_allclose(distances, -2 * np.log(0.1), rtol=0.05)


@pytest.mark.parametrize("scale", [False, True])
def test_data_ellipse_holds_its_share_of_the_rows(X, ax, scale):
    X = 100 * X
    plot.directions(PPCA(2, scale=scale).fit(X), X, columns=("c", 3), level=0.8, ax=ax)
    inside = Path(line(ax, "80% ellipse").get_xydata()).contains_points(X[["c", "d"]].dropna())
    assert 0.72 < inside.mean() < 0.88


def test_signal_shows_the_fills(model, X, ax):
    plot.signal(model, X, "c", ax=ax)
    is_gap = X["c"].isna().to_numpy()
    assert_array_equal(line(ax, "observed").get_xdata(), X.index)
    assert_array_equal(line(ax, "observed").get_ydata(), X["c"])
    assert_allclose(line(ax, "filled").get_ydata()[is_gap], model.impute(X)["c"][is_gap])
    assert "outlier" not in [drawn.get_label() for drawn in ax.lines]


def test_signal_flags_outliers(X, ax):
    X = X.to_numpy(copy=True)
    X[50, 2] = 60
    plot.signal(RobustPCA(2).fit(X), X, 2, ax=ax)
    assert [50, 60] in line(ax, "outlier").get_xydata().tolist()


def test_signal_on_a_grid(X, ax):
    grid = xr.DataArray(X.to_numpy().T.reshape(2, 4, -1), dims=["lat", "lon", "time"])
    plot.signal(PPCA(2).fit(grid), grid, 6, ax=ax)
    assert ax.get_ylabel() == "(lat=1, lon=2)"
    assert_array_equal(line(ax, "observed").get_ydata(), X["g"])


def test_gaps_honours_a_sentinel(X, ax):
    plot.gaps(X.fillna(-1), missing_values=-1, ax=ax)
    assert_array_equal(ax.images[0].get_array(), X.isna().T)
    assert [label.get_text() for label in ax.get_yticklabels()] == list(X.columns)


def test_bad_arguments_are_named(model, X, ax):
    with pytest.raises(ValueError, match="no column named 'z'"):
        plot.signal(model, X, "z", ax=ax)
    with pytest.raises(ValueError, match="has 2 component"):
        plot.scores(model, X, components=(0, 2), ax=ax)
    with pytest.raises(ValueError, match="one label per row"):
        plot.scores(model, X, groups=["a"], ax=ax)
    with pytest.raises(ValueError, match="level"):
        plot.directions(model, X, level=95, ax=ax)


def test_scores_can_name_their_points(model, X, ax):
    plot.scores(model, X[:3], labels=[AWKWARD, "b", "c"], ax=ax)
    ax.figure.draw_without_rendering()
    assert [text.get_text() for text in ax.texts] == [AWKWARD, "b", "c"]
    assert_allclose([text.xy for text in ax.texts], model.transform(X[:3]))
    with pytest.raises(ValueError, match=r"labels must have shape \(3,\)"):
        plot.scores(model, X[:3], labels=["a"], ax=ax)
