"""The NumPy twin against SciPy, scikit-learn, quadrature and exact enumeration."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, special, stats
from sklearn.decomposition import PCA, FactorAnalysis

from reference import engine
from reference.model import Data, ppca
from reference.noise.gaussian import GaussianNoise
from reference.noise.student_t import StudentNoise
from reference.noise.variances import OwnVariances, SharedVariance
from reference.planted import heavy_tailed, plant, positive, sparse, two_peaked
from reference.posterior import Posterior, diagonal
from reference.priors.gaussian import Gaussian
from reference.priors.mixture import Mixture
from reference.priors.non_negative import NonNegative
from reference.priors.spike_slab import SpikeSlab

SPIKE_SLAB = SpikeSlab(share=np.array([0.3, 0.6]), variance=np.array([2.0, 0.7]))
NON_NEGATIVE = NonNegative(rate=np.array([0.8, 2.0]))
MIXTURE = Mixture(
    share=np.array([[0.4, 0.6], [0.5, 0.5]]),
    center=np.array([[-0.7, 0.6], [0.0, 0.2]]),
    variance=np.array([[0.5, 0.4], [0.6, 1.3]]),
)


def start(planted, sample_weight=None):
    data = Data(planted.X, sample_weight)
    return data, ppca(data, planted.loadings, planted.mean, 1.0)


def with_own_variances(data, model):
    d, k = model.loadings.shape
    return replace(model, variance=OwnVariances(np.linspace(0.5, 1.5, d), data.thin(k)))


def scipy_log_likelihoods(X, mean, signal_cov, noise):
    def of_row(x, variances):
        seen = ~np.isnan(x)
        cov = (signal_cov + np.diag(variances))[np.ix_(seen, seen)]
        return stats.multivariate_normal.logpdf(x[seen], mean[seen], cov)

    return np.array(list(map(of_row, X, np.broadcast_to(noise, X.shape))))


def test_the_bound_of_a_gaussian_model_is_scipys_log_density():
    planted = plant(30, 7, 3)
    errors = np.random.default_rng(1).uniform(0, 2, planted.X.shape)
    data, model = start(planted)
    model = replace(with_own_variances(data, model), noise=GaussianNoise(errors))
    model = replace(model, source_prior=Gaussian(np.arange(3.0), np.eye(3) + 0.3))
    noise = model.variance.value + errors**2
    assert_allclose(
        engine.row_bounds(data, model, engine.infer_sources(data, model)),
        scipy_log_likelihoods(planted.X, model.mean, model.signal_cov, noise),
        rtol=1e-12,
    )


def test_fills_are_the_conditional_normal():
    planted = plant(10, 7, 3, gaps=0.4)
    data, model = start(planted)
    fills, variances = engine.prediction(engine.infer_sources(data, model), model.weights)
    cov = model.signal_cov + np.eye(7)
    for x, seen, fill, variance in zip(planted.X, data.observed, fills, variances, strict=True):
        gain = cov[~seen][:, seen] @ np.linalg.inv(cov[seen][:, seen])
        assert_allclose(fill[~seen], model.mean[~seen] + gain @ (x - model.mean)[seen], atol=1e-12)
        left = cov[~seen][:, ~seen] - gain @ cov[seen][:, ~seen]
        assert_allclose(variance[~seen] + 1, np.diag(left), atol=1e-12)


def test_on_complete_data_em_finds_scikit_learns_pca():
    planted = plant(60, 8, 3, gaps=0)
    model = engine.fit(*start(planted)).model
    pca = PCA(3).fit(planted.X)
    assert_allclose(model.mean, pca.mean_, atol=1e-10)
    cov = model.signal_cov + model.variance.value * np.eye(8)
    assert_allclose(cov, pca.get_covariance() * 59 / 60, atol=1e-6)


def test_on_complete_data_own_variances_give_scikit_learns_factor_analysis():
    planted = plant(300, 10, 2, gaps=0)
    data, model = start(planted)
    fitted = engine.fit(data, with_own_variances(data, model))
    theirs = FactorAnalysis(2, tol=1e-10, svd_method="lapack").fit(planted.X)
    assert_allclose(fitted.objective * 10, theirs.score(planted.X), atol=1e-9)
    assert_allclose(fitted.model.variance.value, theirs.noise_variance_, atol=1e-5)


@pytest.mark.parametrize("largest_error", [0, 0.6])
def test_with_gaps_em_stops_where_scipys_likelihood_is_level(largest_error):
    planted = plant(40, 4, 1)
    errors = np.random.default_rng(1).uniform(0, largest_error, planted.X.shape)
    data, model = start(planted)
    model = engine.fit(data, replace(model, noise=GaussianNoise(errors))).model

    def likelihood(theta):
        w, mean, noise = theta[:4], theta[4:8], theta[8] + errors**2
        return scipy_log_likelihoods(planted.X, mean, np.outer(w, w), noise).mean()

    w = model.loadings[:, 0] * np.sqrt(model.source_prior.cov[0, 0])
    theta = np.concatenate([w, model.mean, [model.variance.value]])
    assert_allclose(optimize.approx_fprime(theta, likelihood), 0, atol=1e-5)


def test_a_weight_of_two_is_the_row_twice():
    planted = plant(20, 6, 2)
    repeats = np.arange(20) % 3 + 1
    weighted = engine.step(*start(planted, repeats))
    repeated = engine.step(*start(replace(planted, X=np.repeat(planted.X, repeats, axis=0))))
    assert_allclose(weighted.objective, repeated.objective, rtol=1e-12)
    assert_allclose(weighted.model.signal_cov, repeated.model.signal_cov, rtol=1e-10)


def test_with_known_sources_the_bound_is_the_evidence_of_bayesian_regression():
    planted = plant(9, 4, 2)
    data, model = start(planted)
    prior = Gaussian(np.zeros(2), np.array([[2, 0.5], [0.5, 1]]))
    model = replace(model, weight_prior=prior, mean_variance=5.0)
    z = np.random.default_rng(1).standard_normal((9, 2))
    sources = Posterior(z, np.zeros((9, 2, 2)), np.zeros(9))
    model = replace(model, weights=engine.infer_weights(data, model, sources))
    evidence = scipy_log_likelihoods(planted.X.T, np.zeros(9), z @ prior.cov @ z.T + 5, 1).sum()
    assert_allclose(engine.objective(data, model, sources) * data.counts.sum(), evidence)


def test_with_thin_columns_em_stops_where_the_penalised_bound_is_level():
    data, model = start(plant(45, 6, 1, gaps=np.array([0, 0, 0.1, 0.1, 0.8, 0.8])))
    model, sources, _ = engine.fit(data, model)
    prior, weights = model.weight_prior, model.weights
    assert prior.thin.tolist() == [False] * 4 + [True] * 2

    def bound(theta):
        mean, S = theta[:-2].reshape(6, 2), theta[-2]
        moved = weights._replace(mean=mean, cov=weights.cov * theta[-1])
        squares = moved.second[:, 0, 0]
        entropy = sum(stats.multivariate_normal(cov=c).entropy() for c in moved.cov[prior.thin])
        log_prior = -np.sum(np.log(2 * np.pi * S) + squares[prior.thin] / S) / 2
        penalty = 20 * (squares.mean() / S - 1 - np.log(squares.mean() / S)) / 2
        rows = engine.row_bounds(data, replace(model, weights=moved), sources).sum()
        return (rows + entropy + log_prior - penalty) / data.counts.sum()

    theta = np.append(weights.mean, [prior.S[0, 0], 1])
    assert_allclose(bound(theta), engine.objective(data, model, sources), rtol=1e-10)
    assert_allclose(optimize.approx_fprime(theta, bound), 0, atol=1e-5)


STANDARD = Gaussian(np.zeros(2), np.eye(2), fixed_variance=1)
DIAGONAL = replace(STANDARD, learns_correlations=False)
CLIMBS = {
    "thin columns": ({"gaps": np.linspace(0, 0.8, 8)}, {}),
    "learned prior": ({}, {"weight_prior": replace(STANDARD, fixed_variance=None)}),
    "textbook": ({}, {"weight_prior": STANDARD, "source_prior": STANDARD, "mean_variance": 4.0}),
    "student-t": ({"noise": heavy_tailed}, {"noise": StudentNoise(4, learns_dof=True)}),
    "spike and slab": ({"weights": sparse}, {"weight_prior": SPIKE_SLAB, "source_prior": DIAGONAL}),
    "non-negative": (
        {"weights": positive, "sources": positive, "has_mean": False},
        {"weight_prior": NON_NEGATIVE, "source_prior": NON_NEGATIVE, "has_mean": False},
    ),
}


@pytest.mark.parametrize("own_variances", [False, True])
@pytest.mark.parametrize("name", CLIMBS)
def test_every_step_raises_the_objective(name, own_variances):
    drawn, parts = CLIMBS[name]
    data, model = start(plant(50, 8, 2, **drawn))
    model = replace(with_own_variances(data, model) if own_variances else model, **parts)
    steps = [engine.step(data, model)]
    for _ in range(8):
        steps.append(engine.step(data, steps[-1].model, steps[-1].sources))
    assert np.diff([step.objective for step in steps]).min() > 0


def log_evidence(posterior, P, h):
    """Return what a posterior takes for log of the integral of prior times evidence."""
    return h @ posterior.mean[0] - np.sum(P * posterior.second[0]) / 2 - posterior.divergence[0]


def enumerate_peaks(share, center, variance, P, h):
    """Return the exact mean, covariance and log evidence under a mixture for each entry."""
    logs, means, seconds = [], [], []
    for peaks in itertools.product(range(share.shape[1]), repeat=len(h)):
        at = range(len(h)), peaks
        b, S = center[at], np.diag(variance[at])
        growth = np.eye(len(h)) + S @ P
        cov, g = np.linalg.solve(growth, S), h - P @ b
        log_mass = h @ b + (g @ cov @ g - b @ P @ b - np.log(np.linalg.det(growth))) / 2
        logs.append(np.log(share[at]).sum() + log_mass)
        means.append(b + cov @ g)
        seconds.append(cov + np.outer(means[-1], means[-1]))
    mean, second = (np.tensordot(special.softmax(logs), x, 1) for x in (means, seconds))
    return mean, second - np.outer(mean, mean), special.logsumexp(logs)


def integrate_quadrant(rate, P, h):
    """The same under exponential priors on two entries, by Gauss-Legendre quadrature."""
    nodes, weights = special.roots_legendre(150)
    v = np.stack(np.meshgrid(6 * (nodes + 1), 6 * (nodes + 1))).reshape(2, -1)
    mass = np.outer(6 * weights, 6 * weights).ravel() * rate.prod()
    mass *= np.exp((h - rate) @ v - (v * (P @ v)).sum(axis=0) / 2)
    return v @ mass / mass.sum(), np.cov(v, aweights=mass, ddof=0), np.log(mass.sum())


def exact(prior, P, h):
    if isinstance(prior, NonNegative):
        return integrate_quadrant(prior.rate, P, h)
    if isinstance(prior, Mixture):
        return enumerate_peaks(prior.share, prior.center, prior.variance, P, h)
    share = np.column_stack([1 - prior.share, prior.share])
    return enumerate_peaks(share, 0 * share, np.outer(prior.variance, [0, 1]), P, h)


@pytest.mark.parametrize("h", [[1.5, -0.4], [-9.0, 0.3], [0.0, 4.0]])
@pytest.mark.parametrize("prior", [SPIKE_SLAB, NON_NEGATIVE, MIXTURE])
def test_posteriors_are_exact_when_the_evidence_is_uncoupled(prior, h):
    P, h = np.diag([3.0, 1.5]), np.array(h)
    posterior = prior.posterior(P[None], h[None])
    mean, cov, evidence = exact(prior, P, h)
    assert_allclose(posterior.mean[0], mean, atol=1e-9)
    assert_allclose(posterior.cov[0], cov, atol=1e-9)
    assert_allclose(log_evidence(posterior, P, h), evidence, atol=1e-9)


@pytest.mark.parametrize("prior", [SPIKE_SLAB, NON_NEGATIVE])
def test_mean_field_is_the_best_bound_with_independent_entries(prior):
    P, h = np.array([[3, 1.2], [1.2, 1.5]]), np.array([2.5, 1.0])

    def bound(shifts):
        mean, cov, evidence = exact(prior, np.diag(np.diag(P)), shifts)
        return evidence + (h - shifts) @ mean - P[0, 1] * (mean.prod() + cov[0, 1])

    best = -optimize.minimize(lambda shifts: -bound(shifts), h).fun
    ours = log_evidence(prior.posterior(P[None], h[None]), P, h)
    assert_allclose(ours, best, atol=1e-8)
    assert ours < exact(prior, P, h)[2]


def test_propagation_is_exact_when_one_entry_alone_is_not_gaussian():
    prior = replace(
        MIXTURE,
        center=np.array([MIXTURE.center[0], [0.2, 0.2]]),
        variance=np.array([MIXTURE.variance[0], [0.7, 0.7]]),
    )
    P, h = np.array([[3, 1.2], [1.2, 1.5]]), np.array([0.5, 1.0])
    posterior = prior.posterior(P[None], h[None])
    mean, cov, evidence = exact(prior, P, h)
    assert_allclose(posterior.mean[0], mean, atol=1e-10)
    assert_allclose(posterior.cov[0], cov, atol=1e-10)
    assert_allclose(log_evidence(posterior, P, h), evidence, atol=1e-10)


@pytest.mark.parametrize(
    ("prior", "draw", "learned"),
    [
        (SPIKE_SLAB, sparse, ["share", "variance"]),
        (NON_NEGATIVE, positive, ["rate"]),
        (MIXTURE, two_peaked, ["center", "variance"]),
    ],
)
def test_learning_stops_where_the_evidence_is_level(prior, draw, learned):
    rng, counts = np.random.default_rng(0), 1.0 + np.arange(60) % 2
    p = np.full((60, 2), 9.0)
    r = p * draw(rng, (60, 2)) + 3 * rng.standard_normal((60, 2))

    def uncoupled(prior):
        """Return the posterior, exact here, and the log evidence."""
        if isinstance(prior, Mixture):
            peaks, logs = prior.tilted(p, r)
            return Posterior(None, None, None, peaks), logs
        mean, variance, logs, latent = prior.marginal(p, r)
        return Posterior(mean, variance[..., None] * np.eye(2), None, latent), logs

    def evidence(values, name):
        moved = replace(prior, **{name: values.reshape(getattr(prior, name).shape)})
        return np.average(uncoupled(moved)[1].sum(axis=1), weights=counts)

    for _ in range(2000):
        prior = prior.learn(uncoupled(prior)[0], counts)
    for name in learned:
        slopes = optimize.approx_fprime(getattr(prior, name).ravel(), evidence, 1e-8, name)
        assert_allclose(slopes, 0, atol=1e-5)


@pytest.mark.parametrize("dof", [0.7, 4, 60])
def test_student_noise_is_a_gamma_mixture_of_normals(dof):
    residual, variance, noise = 1.7, 0.6, StudentNoise(dof)

    def moment(power):
        def integrand(factor):
            normal = np.exp(-factor * residual**2 / (2 * variance))
            gamma = np.exp(special.xlogy(dof / 2 - 1, factor) - dof / 2 * factor)
            return factor ** (power + 0.5) * normal * gamma

        return integrate.quad(integrand, 0, np.inf, epsabs=0)[0]

    assert_allclose(noise.precision(residual**2, variance) * variance, moment(1) / moment(0))
    density = stats.t.logpdf(residual, dof, scale=np.sqrt(variance))
    assert_allclose(noise.log_density(residual**2, variance), density, rtol=1e-12)


def test_student_noise_learns_scipys_fit():
    X = 2 * heavy_tailed(np.random.default_rng(0), (300, 1))
    data = Data(X)
    model = ppca(data, np.zeros((1, 1)), np.zeros(1), 1.0)
    model = replace(model, noise=StudentNoise(4, learns_dof=True), variance=SharedVariance(1.0))
    sources = engine.infer_sources(data, model)
    for _ in range(100):
        model = engine.learn_noise(data, model, sources)
    dof, _, scale = stats.t.fit(X, floc=0)
    assert_allclose([model.noise.dof, model.variance.value], [dof, scale**2], rtol=1e-3)


def test_the_student_bound_is_just_below_the_likelihood_by_quadrature():
    planted = plant(5, 30, 1, noise=heavy_tailed)
    data, model = start(planted)
    model = replace(model, noise=StudentNoise(3), variance=SharedVariance(0.25))
    sources = engine.infer_sources(data, model)
    z = np.linspace(-6, 6, 1201)
    cells = stats.t.logpdf(planted.X, 3, z[:, None, None] * model.loadings.T + model.mean, 0.5)
    joint = np.nansum(cells, axis=2) + stats.norm.logpdf(z)[:, None]
    slack = special.logsumexp(joint, axis=0, b=0.01) - engine.row_bounds(data, model, sources)
    assert np.all((slack > 0) & (slack < 0.5))
    errors = sources.mean[:, 0] - z @ special.softmax(joint, axis=0)
    assert np.all(np.abs(errors) < 0.5 * np.sqrt(diagonal(sources.cov)[:, 0]))
