"""scikit-learn's SimpleImputer, then its PCA: what most people do about gaps."""

from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer

from bench.adapters.scikit_learn import gaussian_of_pca
from bench.problem import Array, Fit, Problem


def fit(X: Array, k: int) -> tuple[SimpleImputer, PCA]:
    imputer = SimpleImputer(keep_empty_features=True)  # the judge needs every column
    return imputer, PCA(k, random_state=0).fit(imputer.fit_transform(X))


def describe(model: tuple[SimpleImputer, PCA], problem: Problem) -> Fit:
    imputer, pca = model
    scores = pca.transform(imputer.transform(problem.X))
    return Fit(gaussian_of_pca(pca), pca.inverse_transform(scores))
