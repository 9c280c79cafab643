"""Spearman's correlation and Gini's index, against SciPy, the definition and theory."""

import numpy as np
import pytest
from helpers import evidence_of, frames, run
from scipy import special, stats

from covsim import schemes, statistics
from covsim.contracts import Tile

pytestmark = pytest.mark.filterwarnings("ignore")


def gini(x, weights=None):
    w = np.ones(len(x)) if weights is None else weights
    return w @ np.abs(np.subtract.outer(x, x)) @ w / (2 * w.sum() * (w @ x))


CASES = {
    "gini": (statistics.Gini(column="x"), lambda frame: gini(frame.x.to_numpy())),
    "spearman": (statistics.Spearman(x="x", y="y"), lambda frame: stats.spearmanr(frame.x, frame.y).statistic),
}
SCHEMES = [
    schemes.Case(),
    schemes.Cluster(by="ward"),
    schemes.Stratified(by="ward"),
    schemes.MOutOfN(),
    schemes.Stationary(),
]


def tied(n):
    rng = np.random.default_rng(n)
    return {"x": rng.lognormal(size=n).round(), "y": rng.normal(size=n).round(1), "ward": np.arange(n) % 3}


@pytest.mark.parametrize("n", [7, 40, pytest.param(301, marks=pytest.mark.ci)])
@pytest.mark.parametrize("scheme", SCHEMES, ids=lambda scheme: scheme.kind)
@pytest.mark.parametrize("name", CASES)
def test_each_replicate_and_the_jackknife(name, scheme, n):
    statistic, plain = CASES[name]
    evidence = evidence_of(statistic, tied(n), 70, scheme)
    for span in (range(70), range(67, 69)):
        resamples = evidence.bootstrap.resamples(Tile(slice(0, 1), span))
        expected = [plain(frame) for frame in frames(resamples)]
        np.testing.assert_allclose(evidence.fit.evaluate(resamples).ravel(), expected, atol=1e-13)
    if scheme.has_jackknife:
        left_out = scheme.leave_out(evidence.fit, Tile(slice(0, 1), range(scheme.units(evidence.samples))))
        np.testing.assert_allclose(evidence.jackknife.ravel(), list(map(plain, frames(left_out))), atol=1e-13)


def test_weights():
    data = tied(30)
    evidence = evidence_of(statistics.Gini(column="x"), data, 20, schemes.Bayesian())
    weights = evidence.bootstrap.resamples(Tile(slice(0, 1), range(20))).weights()[0]
    np.testing.assert_allclose(evidence.replicates.ravel(), [gini(data["x"], w) for w in weights])


@pytest.mark.parametrize(
    ("population", "expected"),
    [
        ("exponential", 1 / 2),
        ("uniform", 1 / 3),
        ({"lognormal": {"sigma": 2}}, special.erf(1)),
        ({"pareto": {"b": 1.5}}, 1 / 2),
        ({"gamma": {"shape": 2}}, 3 / 8),
        ({"normal": {"mean": 10}}, 1 / (10 * np.sqrt(np.pi))),
        ({"bernoulli": {"p": 0.2}}, 0.8),
        ("poisson", np.exp(-2) * (special.i0(2) + special.i1(2))),
        ({"zero_inflated": {"share": 0.3}}, 0.3 + 0.7 * special.erf(0.5)),
        (np.array([1.0, 2, 2, 9]), gini(np.array([1.0, 2, 2, 9]))),
    ],
)
def test_true_gini(population, expected):
    summary = run(population=population, statistic="gini", method="percentile", experiments=2).summary
    assert summary.truth.item() == pytest.approx(expected, abs=1e-8)


def test_true_spearman_is_the_limit_of_scipys():
    truth = run(population="bivariate_normal", statistic="spearman", method="percentile", experiments=2).summary.truth
    x = np.random.default_rng(1).multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], 10**6)
    assert truth.item() == pytest.approx(stats.spearmanr(x).statistic, abs=4 / 1000)


def test_a_missing_value_or_no_income_is_undefined():
    for x in ([1, np.nan, 2], [0, 0, 0], [-3, 1, 1]):
        assert np.isnan(evidence_of(statistics.Gini(), x).estimate).all()
    assert np.isnan(evidence_of(statistics.Spearman(), {"x": [1, 2, np.nan], "y": [1, 2, 3]}).estimate).all()
