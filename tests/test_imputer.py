"""Imputer behaves as a scikit-learn imputer should."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from unmix import PPCA, Imputer


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    truth = rng.normal(size=(120, 2)) @ rng.normal(size=(2, 8)) + 0.05 * rng.normal(size=(120, 8))
    return np.where(rng.uniform(size=truth.shape) < 0.15, np.nan, truth), truth


def test_default_model_fills_gaps_and_keeps_observed_cells(data):
    X, truth = data
    imputer = Imputer().fit(X)
    filled, is_gap = imputer.transform(X), np.isnan(X)
    assert isinstance(imputer.model_, PPCA)
    assert_array_equal(filled[~is_gap], X[~is_gap])
    assert np.std((filled - truth)[is_gap]) < 0.2


def test_model_is_cloned_and_its_sentinel_honoured(data):
    X, _ = data
    model = PPCA(2, missing_values=-99)
    filled = Imputer(model).fit_transform(np.nan_to_num(X, nan=-99))
    assert_allclose(filled, PPCA(2).fit(X).impute(X))
    assert not hasattr(model, "components_")


@pytest.mark.filterwarnings("ignore:Skipping features")
@pytest.mark.parametrize("keep", [False, True])
def test_empty_columns_go_as_in_simple_imputer(data, keep):
    later = pd.DataFrame(data[0], columns=list("abcdefgh"), index=np.arange(120) + 7)
    training = later.assign(c=np.nan)
    with pytest.warns(UserWarning):
        imputer = Imputer(PPCA(2), keep_empty_features=keep).fit(training)
    simple = SimpleImputer(keep_empty_features=keep).fit(training)
    assert_array_equal(imputer.get_feature_names_out(), simple.get_feature_names_out())
    filled = imputer.set_output(transform="pandas").transform(later)
    assert filled.index.equals(later.index)
    assert filled.notna().all(axis=None)
    if keep:
        assert_array_equal(filled["c"], simple.transform(later)[:, 2])


def test_containers_give_a_plain_writable_array(data):
    X, _ = data
    imputer = Imputer(PPCA(2)).fit(X)
    for container in (pd.DataFrame(X), xr.DataArray(X.T, dims=["site", "time"])):
        filled = imputer.transform(container)
        assert type(filled) is np.ndarray
        assert filled.flags.writeable
        assert_allclose(filled, imputer.transform(X))


def test_lazy_input_stays_lazy(data):
    X, _ = data
    imputer = Imputer(PPCA(2)).fit(X)
    filled = imputer.transform(da.from_array(X, chunks=50))
    assert isinstance(filled, da.Array)
    assert_allclose(filled.compute(), imputer.transform(X))


def test_rank_can_be_tuned_in_a_pipeline(data):
    X, truth = data
    pipeline = make_pipeline(Imputer(PPCA()), LinearRegression())
    search = GridSearchCV(pipeline, {"imputer__model__n_components": [1, 2]}, cv=3)
    assert search.fit(X, truth[:, 0]).best_params_ == {"imputer__model__n_components": 2}


@pytest.mark.filterwarnings("ignore")
def test_estimator_checks():
    check_estimator(Imputer(PPCA(1)))
