"""Each fast path against the statistic's plain definition."""

import warnings
from functools import cache
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from helpers import (
    evidence_of,
    fit_of,
    frames,
    run,
    samples_of,
)
from scipy import stats

import covsim
from covsim import schemes, statistics
from covsim.bootstrap.loop import Bootstrap
from covsim.contracts import Tile
from covsim.resamples import LeaveOneOut


@cache
def table():
    rng, n = np.random.default_rng(5), 24
    x = rng.lognormal(size=n).round(1) + 0.1
    numbers = {
        "x": x,
        "y": x + rng.normal(size=n) + 5,
        "died": (rng.random(n) < 0.4) * 1.0,
        "risk": rng.uniform(0.1, 0.6, n),
    }
    return pd.DataFrame(numbers | {"arm": ["a", "b", "b"] * 8, "ward": rng.integers(7, size=n).astype(float)})


PLAIN = [
    (statistics.Mean(column="x"), lambda d: d.x.mean()),
    (statistics.Variance(column="x"), lambda d: d.x.var()),
    (statistics.Sd(column="x", ddof=0), lambda d: d.x.std(ddof=0)),
    (statistics.MeanOverSd(column="x"), lambda d: d.x.mean() / d.x.std()),
    (statistics.Skewness(column="x"), lambda d: stats.skew(d.x)),
    (statistics.Median(column="x"), lambda d: d.x.median()),
    (statistics.Quantile(column="x", q=0.9, rule="hazen"), lambda d: np.quantile(d.x, 0.9, method="hazen")),
    (statistics.TrimmedMean(column="x"), lambda d: stats.trim_mean(d.x, 0.2)),
    (statistics.Proportion(column="died"), lambda d: d.died.mean()),
    (statistics.OeRatio(), lambda d: d.died.sum() / d.risk.sum()),
    (statistics.Correlation(), lambda d: d.x.corr(d.y)),
    (statistics.RatioOfMeans(numerator="x", denominator="y"), lambda d: d.x.mean() / d.y.mean()),
    (statistics.MeanDifference(column="x"), lambda d: d.x[d.arm == "b"].mean() - d.x[d.arm == "a"].mean()),
]
SCHEMES = [
    schemes.Case(),
    schemes.Stratified(by="ward"),
    schemes.Cluster(by="ward"),
    schemes.MOutOfN(),
    schemes.MOutOfN(replace=False),
]
SCHEMES += [schemes.CircularBlock(), schemes.Stationary(), schemes.Parametric(), schemes.Smoothed()]


def fit_to_table(statistic):
    design = {"group": "arm"} if statistic.uses_groups else {}
    return fit_of(
        statistic, samples_of({name: column.tolist() for name, column in table().items()}, copies=2, **design)
    )


@pytest.mark.parametrize("scheme", SCHEMES, ids=lambda scheme: scheme.kind)
@pytest.mark.parametrize(("statistic", "plain"), PLAIN, ids=[statistic.kind for statistic, _ in PLAIN])
def test_fast_paths_equal_the_definition_on_each_resample(statistic, plain, scheme):
    if statistic.needs_counts and scheme.yields == "values":
        pytest.skip("a study skips this pair too")
    fit = fit_to_table(statistic)
    resamples = Bootstrap(fit, scheme).resamples(Tile(slice(0, 2), range(6)))
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(
            fit.evaluate(resamples).ravel(), [plain(frame) for frame in frames(resamples)], rtol=1e-9
        )


def _moment(x, w, order):
    return w @ (x - w @ x) ** order


# Each smooth statistic as a function of its rows' weights, which sum to 1.
WEIGHTED = {
    "mean": lambda d, w: w @ d.x,
    "variance": lambda d, w: _moment(d.x, w, 2) * len(w) / (len(w) - 1),
    "sd": lambda d, w: _moment(d.x, w, 2) ** 0.5,
    "mean_over_sd": lambda d, w: w @ d.x / (_moment(d.x, w, 2) * len(w) / (len(w) - 1)) ** 0.5,
    "skewness": lambda d, w: _moment(d.x, w, 3) / _moment(d.x, w, 2) ** 1.5,
    "proportion": lambda d, w: w @ d.died,
    "oe_ratio": lambda d, w: w @ d.died / (w @ d.risk),
    "correlation": lambda d, w: (
        w @ ((d.x - w @ d.x) * (d.y - w @ d.y)) / (_moment(d.x, w, 2) * _moment(d.y, w, 2)) ** 0.5
    ),
    "ratio_of_means": lambda d, w: w @ d.x / (w @ d.y),
}


def standard_error(kind, frame):
    """Welch's from SciPy; any other by the infinitesimal jackknife, differentiated by a complex step."""
    if kind == "mean_difference":
        return np.hypot(*(stats.sem(frame.x[frame.arm == arm]) for arm in "ab"))
    n, columns = len(frame), SimpleNamespace(**{name: frame[name].to_numpy() for name in frame})
    influence = np.array([WEIGHTED[kind](columns, 1 / n + 1e-30j * (row - 1 / n)).imag / 1e-30 for row in np.eye(n)])
    return np.sqrt(influence @ influence / (n * (n - 1)))


@pytest.mark.parametrize("scheme", SCHEMES, ids=lambda scheme: scheme.kind)
@pytest.mark.parametrize("statistic", [s for s, _ in PLAIN if s.has_se], ids=lambda statistic: statistic.kind)
def test_each_resamples_error_against_the_infinitesimal_jackknife(statistic, scheme):
    if statistic.needs_counts and scheme.yields == "values":
        pytest.skip("a study skips this pair too")
    fit = fit_to_table(statistic)
    resamples = Bootstrap(fit, scheme).resamples(Tile(slice(0, 2), range(6)))
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # SciPy's, for a resample with one row of an arm
        expected = [standard_error(statistic.kind, frame) for frame in frames(resamples)]
        np.testing.assert_allclose(fit.evaluate_se(resamples).ravel(), expected, rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize(("statistic", "plain"), PLAIN, ids=[statistic.kind for statistic, _ in PLAIN])
def test_estimate_and_jackknife_equal_the_definition(statistic, plain):
    fit = fit_to_table(statistic)
    np.testing.assert_allclose(fit.estimate, plain(table()))
    found = fit.evaluate(LeaveOneOut(fit.samples, Tile(slice(0, 1), range(24))))
    np.testing.assert_allclose(found.ravel(), [plain(table().drop(row)) for row in range(24)], rtol=1e-9)


@pytest.mark.parametrize("statistic", [s for s, _ in PLAIN if s.has_se], ids=lambda statistic: statistic.kind)
def test_delta_method_errors_approach_the_jackknifes_in_a_large_sample(statistic):
    large = pd.concat([table()] * 300)
    design = {"group": "arm"} if statistic.uses_groups else {}
    evidence = evidence_of(statistic, {name: column.tolist() for name, column in large.items()}, **design)
    assert evidence.se.item() == pytest.approx(np.sqrt(len(large) - 1) * evidence.jackknife.std(), rel=3e-3)


def test_an_outlier_does_not_cost_the_other_resamples_their_digits():
    x = np.append(np.arange(1.0, 10), 1e12)
    ours, plain = (evidence_of(s, x).replicates for s in (statistics.Sd(), statistics.Function(np.std, ddof=1)))
    np.testing.assert_allclose(ours, plain, rtol=1e-9)


@pytest.mark.parametrize(
    "scheme",
    [s for s in SCHEMES if not getattr(s, "by", None)] + [schemes.Cluster(), schemes.Stratified(by="cluster")],
    ids=lambda s: s.kind,
)
def test_a_users_statistic_matches_the_built_in_under_each_scheme(scheme):
    own = statistics.Function(lambda data: data.x.mean(), truth=0)
    inner = ["studentized"] * scheme.nests
    rows = run(
        population="clustered",
        statistic=["mean", own],
        scheme=scheme,
        method=["basic", *inner],
        n=12,
        B=9,
        experiments=2,
        overrides=["method.studentized.se=inner", "method.studentized.inner=5"] * scheme.nests,
    ).experiments
    np.testing.assert_allclose(
        rows[rows.statistic == "mean"][["low", "high"]], rows[rows.statistic == "lambda"][["low", "high"]]
    )


class GeometricMean(statistics.Smooth):
    """A user's own, with nothing but what the manual asks for."""

    def centres(self, inputs):
        return [np.zeros((len(x), 1)) for x in inputs]

    def features(self, x):
        return [np.log(x)]

    def value(self, means, frame):
        return np.exp(means[0])

    def gradient(self, means, frame):
        return [np.exp(means[0])]


def test_a_users_smooth_statistic_against_scipy_under_every_fast_path():
    x = table().x.to_numpy()
    ours = covsim.interval(table(), statistic=GeometricMean(column="x"), method=["t", "bca", "abc", "double"], B=399)
    plain = covsim.interval(x, statistic=stats.gmean, method="bca", B=399)
    by_method = ours.set_index("method")
    np.testing.assert_allclose(ours.estimate, stats.gmean(x))
    np.testing.assert_allclose(by_method.se["t"], stats.gmean(x) * stats.sem(np.log(x)))
    np.testing.assert_allclose(by_method.loc["bca", ["low", "high"]].astype(float), plain[["low", "high"]].iloc[0])
    assert (np.abs(ours[["low", "high"]] - plain[["low", "high"]].iloc[0]) < by_method.se["t"]).all(axis=None)


def test_a_users_smooth_statistic_finds_its_one_column_and_its_truth_on_a_table():
    x = table().x.to_numpy()
    row = run(population=x, statistic=GeometricMean(), method="studentized").summary.iloc[0]
    assert row.truth == pytest.approx(stats.gmean(x))
    assert row.failed == 0
