"""What must hold for any data: symmetries of the model, and no NaN out of finite input."""

import numpy as np
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from support import (
    any_advice_allowed,
    assert_close,
    assert_finite,
    mixture,
    no_stray_warnings,
    over_all,
    over_models_with_a_mean,
    route_tolerance,
)

pytestmark = no_stray_warnings
repeatably = settings(
    derandomize=True, database=None, deadline=None, max_examples=12, phases=[Phase.generate]
)
seeds = st.integers(0, 2**32 - 1)


@st.composite
def problems(draw):
    """Draw data with a clear structure, so that a fit has one right answer, and its rank."""
    k = draw(st.integers(1, 4))
    n, d = draw(st.integers(120, 400)), draw(st.integers(4 * k + 2, 30))
    return mixture(n, d, k, gaps=draw(st.sampled_from([0, 0.05, 0.25])), seed=draw(seeds)), k


def assert_same_fit(model, X, other, other_X, columns=slice(None), restore=lambda cells: cells):
    """Compare fits to X and to another form of it, which ``restore`` turns back into X's units."""
    tolerance = route_tolerance(model)
    assert_close(other.explained_variance_ratio_, model.explained_variance_ratio_, tolerance)
    assert_close(restore(other.impute(other_X)), model.impute(X)[:, columns], tolerance)
    found, expected = other.posterior(other_X).mean, model.posterior(X).mean
    assert_close(found, expected, tolerance)


@over_all
@any_advice_allowed
@repeatably
@given(problems(), seeds)
def test_order_of_rows(Model, problem, seed):
    X, k = problem
    shuffled = np.random.default_rng(seed).permutation(X)
    assert_same_fit(Model(k).fit(X), X, Model(k).fit(shuffled), X)


@over_all
@any_advice_allowed
@repeatably
@given(problems(), seeds)
def test_order_of_columns(Model, problem, seed):
    X, k = problem
    order = np.random.default_rng(seed).permutation(X.shape[1])
    assert_same_fit(Model(k).fit(X), X, Model(k).fit(X[:, order]), X[:, order], columns=order)


@over_all
@any_advice_allowed
@repeatably
@given(problems(), st.floats(-12, 12))
def test_units(Model, problem, exponent):
    (X, k), unit = problem, 10**exponent
    other = Model(k).fit(X * unit)
    assert_same_fit(Model(k).fit(X), X, other, X * unit, restore=lambda cells: cells / unit)


@over_models_with_a_mean
@any_advice_allowed
@repeatably
@given(problems(), st.floats(0, 9), seeds)
def test_offsets(Model, problem, exponent, seed):
    X, k = problem
    offsets = 10**exponent * np.random.default_rng(seed).uniform(-1, 1, X.shape[1])
    other = Model(k).fit(X + offsets)
    assert_same_fit(Model(k).fit(X), X, other, X + offsets, restore=lambda cells: cells - offsets)


@st.composite
def awkward_problems(draw):
    """Draw a tiny matrix of ties, zeros, extremes and gaps, and any rank that it allows."""
    n, d = draw(st.integers(2, 12)), draw(st.integers(1, 7))
    cells = st.one_of(
        st.integers(-2, 2).map(float),
        st.floats(-10, 10, width=32),
        st.sampled_from([np.nan, 1e-12, -1e12]),
    )
    X = draw(arrays(float, (n, d), elements=cells))
    # Two rows and every column have a cell, or else there would rightly be an error or a NaN.
    X[0], X[1, 0] = np.nan_to_num(X[0]), np.nan_to_num(X[1, 0])
    limit = min(int(np.isfinite(X).any(axis=1).sum()) - 1, d)
    return X, draw(st.sampled_from(["auto", None]) | st.integers(1, limit))


@over_all
@any_advice_allowed
@settings(repeatably, max_examples=100)
@given(awkward_problems(), st.booleans())
def test_no_nan_out_of_finite_input(Model, problem, scale):
    X, n_components = problem
    model = Model(n_components, scale=scale, max_iter=100).fit(X)
    assert_finite(model, np.vstack([X, np.full(X.shape[1], np.nan)]))
    assert np.isfinite(model.sample(3, random_state=0)).all()
    assert np.isfinite(model.sample_imputations(X, 2, random_state=0)).all()
