"""What goes into a model file, and how an estimator is rebuilt from one."""

from __future__ import annotations

import os

import numpy as np

from unmix import _estimators as named
from unmix import noise, priors
from unmix._factor_model import FactorModel
from unmix._numbers import pandas_na
from unmix._predictions import Predictions
from unmix._storage import read_model, write_model

# The names in these two tables, and those of the fitted attributes, are part of the file format.
_ESTIMATORS: dict[str, type[FactorModel]] = {
    "FactorModel": FactorModel,
    "PPCA": named.PPCA,
    "BayesianPCA": named.BayesianPCA,
    "FactorAnalysis": named.FactorAnalysis,
    "RobustPCA": named.RobustPCA,
    "SparsePCA": named.SparsePCA,
    "NMF": named.NMF,
    "ICA": named.ICA,
}
_PARTS: dict[str, type] = {
    "noise.Gaussian": noise.Gaussian,
    "noise.StudentT": noise.StudentT,
    "priors.Gaussian": priors.Gaussian,
    "priors.ARD": priors.ARD,
    "priors.SpikeSlab": priors.SpikeSlab,
    "priors.NonNegative": priors.NonNegative,
    "priors.Mixture": priors.Mixture,
    "Predictions": Predictions,
}
_PRIVATE = ("_settings", "_layout", "_source_variances", "_decoder", "_mean", "_predictions")


def _is_fitted_attribute(name: str) -> bool:
    return name in _PRIVATE or (name.endswith("_") and not name.startswith("_"))


def save(estimator: FactorModel, path: str | os.PathLike[str]) -> None:
    class_name = type(estimator).__name__
    if _ESTIMATORS.get(class_name) is not type(estimator):
        raise TypeError(f"Only unmix's own estimators can be saved. Use pickle for {class_name}.")
    params = estimator.get_params()
    if isinstance(params["random_state"], (np.random.RandomState, np.random.Generator)):
        params["random_state"] = None
    if params["missing_values"] is pandas_na():
        params["missing_values"] = np.nan
    if not isinstance(params["scale"], (bool, np.bool_)):
        params["scale"] = estimator._predictions.model["divisor"]
    fitted = {name: value for name, value in vars(estimator).items() if _is_fitted_attribute(name)}
    write_model(path, class_name, params, fitted, _PARTS)


def load(path: str | os.PathLike[str]) -> FactorModel:
    """Read a model that ``save`` wrote. Nothing in the file is run.

    Raises
    ------
    ValueError
        If the file is truncated, is not an unmix model, or comes from a newer version.
    """
    class_name, params, fitted = read_model(path, _PARTS)
    if class_name not in _ESTIMATORS:
        raise ValueError(f"{path} holds a {class_name}, which needs a newer version of unmix.")
    if not (all(map(_is_fitted_attribute, fitted)) and set(_PRIVATE) <= set(fitted)):
        raise ValueError(f"{path} is damaged: it does not hold the attributes of a fitted model.")
    estimator = _ESTIMATORS[class_name]()
    if unknown := sorted(params.keys() - estimator.get_params().keys()):
        raise ValueError(f"{path} has the settings {unknown}, which need a newer version of unmix.")
    vars(estimator.set_params(**params)).update(fitted)
    return estimator
