"""Published numbers and held-out errors on public data sets; docs/data.md credits them."""

import numpy as np
import pandas as pd
import pytest
import scipy.io.wavfile
import scipy.signal

import unmix
from planted import coverage, fill_error, hide, match


def held_out(full, share):
    """Hide a share of the observed cells, sparing each column's first."""
    X = hide(full, share, np.random.default_rng(0))
    first = (~np.isnan(full)).argmax(axis=0), np.arange(full.shape[1])
    X[first] = full[first]
    return X, full


@pytest.fixture(scope="module")
def pm10(data):
    table = pd.read_csv(data / "pm10_germany.csv.gz", index_col=0)
    return held_out(np.log1p(table.to_numpy()), 0.1)


@pytest.fixture(scope="module")
def proteomics(data):
    table = pd.read_csv(data / "proteomics_pxd000438.csv.gz", index_col=0)
    return held_out(np.log2(table.dropna(axis=1, how="all").to_numpy()), 0.1)


@pytest.fixture(scope="module")
def stocks(data):
    return held_out(100 * pd.read_csv(data / "sp500_daily_returns.csv.gz").to_numpy(), 0.2)


@pytest.fixture(scope="module")
def faces(data):
    return held_out(np.load(data / "orl_faces_56x46.npz")["images"].reshape(400, -1) / 255, 0.3)


@pytest.mark.parametrize(
    ("name", "model", "target"),
    [
        ("pm10", unmix.PPCA(8), 0.252),
        ("pm10", unmix.BayesianPCA(8), 0.252),
        ("pm10", unmix.BayesianPCA(40), 0.234),
        ("proteomics", unmix.PPCA(3), 1.03),
        ("proteomics", unmix.BayesianPCA(3), 1.03),
        ("proteomics", unmix.BayesianPCA(11), 0.98),
        ("stocks", unmix.FactorAnalysis(10), 2.03),
        ("stocks", unmix.RobustPCA(10), 2.02),
        ("faces", unmix.PPCA(25), 0.0800),
        ("faces", unmix.BayesianPCA(25), 0.0796),
        ("faces", unmix.NMF(25), 0.0842),
    ],
    ids=str,
)
def test_held_out_error_and_coverage(request, name, model, target):
    X, full = request.getfixturevalue(name)
    model.fit(X)
    assert model.converged_
    assert fill_error(model, X, full) <= 1.01 * target
    assert 0.92 <= coverage(model, X, full) <= 0.98


def test_metabolite_error_ratio(data):
    X = pd.read_csv(data / "metabolite.csv", index_col=0).to_numpy()
    full = pd.read_csv(data / "metabolite_complete.csv", index_col=0).to_numpy()
    gaps = np.isnan(X)
    errors = (unmix.PPCA(3).fit(X).impute(X) - full)[gaps]
    assert (errors**2).sum() / (full[gaps] ** 2).sum() <= 0.104


def test_sea_surface_eigenvalues(data):
    reference = np.load(data / "sst_eofs_reference.npz")
    with pytest.warns(UserWarning, match="21 column"):
        model = unmix.PPCA(14).fit(reference["sst"].reshape(15, -1).astype(float))
    published = [14.58859768, 5.07453998, 2.27150297]
    np.testing.assert_allclose(model.explained_variance_[:3], published, atol=1e-8)
    np.testing.assert_allclose(model.explained_variance_, reference["eigenvalues"], rtol=1e-6)


def test_factor_analysis_reproduces_factanal(data):
    answers = pd.read_csv(data / "bfi.csv")
    complete = answers.dropna().to_numpy()
    (n, p), k = complete.shape, 5
    model = unmix.FactorAnalysis(k).fit(complete)

    ratio = np.linalg.solve(model.get_covariance(), np.cov(complete.T, bias=True))
    discrepancy = np.trace(ratio) - np.linalg.slogdet(ratio)[1] - p
    chi_square = (n - 1 - (2 * p + 5) / 6 - 2 * k / 3) * discrepancy
    assert chi_square == pytest.approx(1490.59, abs=0.01)
    published = [
        *(0.830, 0.576, 0.466, 0.691, 0.512, 0.660, 0.569, 0.677, 0.510, 0.557, 0.634, 0.454),
        *(0.558, 0.468, 0.592, 0.271, 0.337, 0.478, 0.507, 0.664, 0.675, 0.744, 0.518, 0.752),
        0.726,
    ]
    np.testing.assert_allclose(model.noise_variance_ / complete.var(axis=0), published, atol=1e-3)

    every_row = unmix.FactorAnalysis(k).fit(answers)
    assert every_row.converged_
    assert every_row.score(answers) > model.score(answers.to_numpy())


def test_robust_pca_flags_unadjusted_splits(stocks):
    _, returns = stocks
    scores = unmix.RobustPCA(10).fit(returns).outlier_scores(returns)
    is_jump = np.abs(returns) > 35
    assert scores[is_jump].min() > 0.9
    highest = np.argsort(scores, axis=None)[-is_jump.sum() :]
    assert is_jump.ravel()[highest].mean() > 0.9


def test_sparse_robust_components_follow_the_sectors(data, stocks):
    X, _ = stocks
    sectors = pd.get_dummies(pd.read_csv(data / "sp500_sectors.csv").iloc[:, 1]).to_numpy(float)

    def alignment(model):
        """The mean cosine between a sector's indicator and the component paired with it."""
        return match(sectors, model.fit(X).loadings_)[1].mean()

    sparse = unmix.FactorModel(10, noise=unmix.noise.StudentT(), weights=unmix.priors.SpikeSlab())
    plain = unmix.PPCA(10)
    assert alignment(sparse) > 1.5 * alignment(plain)


def test_ica_recovers_recordings_through_dropouts(data):
    recordings = [scipy.io.wavfile.read(path)[1] for path in sorted(data.glob("audio_*.wav"))]
    sources = np.column_stack(recordings).astype(float)
    sources = (sources - sources.mean(axis=0)) / sources.std(axis=0)
    rng = np.random.default_rng(0)
    X = hide(sources @ rng.normal(size=(4, 8)), 0.3, rng)
    assert match(sources, unmix.ICA(4).fit_transform(X))[1].min() >= 0.98


def test_ica_separates_the_heartbeats_of_mother_and_child(data):
    sources = unmix.ICA().fit_transform(pd.read_csv(data / "foetal_ecg.csv").to_numpy())

    def pulse(source):
        """Beats a minute at 250 Hz, and how regular they are."""
        energy = source**2 - np.mean(source**2)
        echo = scipy.signal.correlate(energy, energy)[len(energy) - 1 :]
        lag = 75 + echo[75:220].argmax()
        return 60 * 250 / lag, echo[lag] / echo[0]

    rates = [rate for rate, regularity in map(pulse, sources.T) if regularity > 0.2]
    assert any(70 < rate < 90 for rate in rates)
    assert any(125 < rate < 145 for rate in rates)
