"""One contract suite over everything in conf/, and each fast path against the plain one."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from arch.bootstrap import CircularBlockBootstrap, StationaryBootstrap
from helpers import RARE, Z, assert_law, assert_same_law, assert_same_summary, evidence_of, fit_of, run, samples_of
from scipy import stats

import covsim
from covsim import populations, schemes, statistics
from covsim.bootstrap.loop import Bootstrap
from covsim.contracts import Fit, Tile
from covsim.resamples import LeaveOneOut
from covsim.study.catalogue import GROUPS, built_in, built_in_names
from covsim.study.importing import resolve

HOSPITALS = {"hospitals": {"hospitals": 6, "indicators": 3}}
# A setting in which each statistic makes sense.
HOMES = {
    "proportion": {"population": "bernoulli"},
    "oe_ratio": {"population": "mortality", "n": 80},
    "correlation": {"population": "bivariate_normal"},
    "ratio_of_means": {"population": {"bivariate_normal": {"mean_y": 5}}},
    "mean_difference": {"population": "two_groups"},
    "ols": {"population": "linear_model"},
    "logistic": {"population": "logistic_model", "n": 60},
    "poisson_regression": {"population": "poisson_model"},
    "nonlinear": {"population": "curve_model"},
    "population_pk": {"population": "pk_trial", "scheme": "cluster", "n": 8},
    "logistic_mixed": {
        "population": HOSPITALS,
        "scheme": "stratified",
        "n": 200,
        "statistic": {"logistic_mixed": {"formula": "y1 ~ age + severity"}},
    },
    "league_table": {"population": HOSPITALS, "scheme": "stratified", "n": 200},
}
SUITS = {
    ("scheme", "stratified"): "oe_ratio",
    **{("scheme", name): "ols" for name in ("residual", "wild")},
    **{("method", name): "proportion" for name in ("wald", "wilson", "agresti_coull", "jeffreys", "clopper_pearson")},
    **{("method", name): "oe_ratio" for name in ("oe_normal", "oe_log", "poisson_exact")},
    ("method", "chi_square"): "sd",
    ("method", "fisher_z"): "correlation",
    ("method", "order_statistic"): "median",
    ("method", "simultaneous"): "ols",
    **{
        ("population", str(next(iter(h["population"])) if isinstance(h["population"], dict) else h["population"])): s
        for s, h in HOMES.items()
    },
}
EVERY = [(group, name) for group in GROUPS for name in built_in_names(group)]


def setting(group, name):
    statistic = name if group == "statistic" else SUITS.get((group, name), "mean")
    keys = {"population": "gamma", "statistic": statistic, "method": "percentile", "n": 20} | HOMES.get(statistic, {})
    if name in ("mixed_model", "predictive"):
        model = {"logistic_mixed": {"formula": "y ~ x + treated"}}
        keys = {"population": {"mixed_model": {"groups": 8}}, "statistic": model, "n": 160}
        return keys | {"scheme": "parametric", "method": "predictive"}
    keys |= {"population": "clustered"} if name == "cluster" else {}
    return keys if group == "statistic" or name in keys["population"] else keys | {group: name}


@pytest.mark.parametrize(("group", "name"), EVERY)
def test_contract(group, name):
    kind = resolve(built_in(group, name)["_target_"])
    assert kind.__doc__
    assert kind().kind == name
    keys = setting(group, name) | {"B": 39}
    short, long = run(**keys, experiments=3), run(**keys, experiments=7)
    summary, rows = long.summary, long.experiments
    np.testing.assert_allclose(summary.coverage + summary.too_low + summary.too_high + summary.failed / 7, 1)
    assert np.isfinite(summary.truth).all()
    assert (rows.low <= rows.high).mean() > 0.5
    assert_same_summary(short.experiments, rows[rows.experiment < 3].astype(short.experiments.dtypes))
    assert_same_summary(covsim.run(short.config, workers=1).summary, short.summary)
    np.testing.assert_allclose(np.ravel(long.replay(6).high), rows.high[rows.experiment == 6], rtol=1e-9)


ONE_COLUMN = [
    name
    for name in built_in_names("population")
    if issubclass(resolve(built_in("population", name)["_target_"]), populations.distributions.OneColumn)
]


@pytest.mark.parametrize(
    "population",
    [
        *ONE_COLUMN,
        {"contaminated": {"mean": 3}},
        stats.weibull_min(1.5),
        stats.binom(9, 0.3),
        np.array([1, 2, 2, 7.5, 30]),
    ],
)
def test_truths_are_what_large_samples_give(population):
    chosen = ["mean", {"quantile": {"q": 0.83}}, {"trimmed_mean": {"cut": 0.15}}, "sd", "variance", "mean_over_sd"]
    heavy = isinstance(population, str) and population in ("lognormal", "student_t", "zero_inflated")
    summary = run(
        population=population,
        statistic=chosen + ["skewness"] * (not heavy),
        method=lambda estimate: (0, 1),
        n=10_000,
        experiments=40,
    ).summary
    assert (summary.bias.abs() <= stats.t.isf(RARE / 14, 39) * summary.bias_mcse + 1e-12).all(), summary


def test_expenditure_has_the_published_figures():
    truths = run(
        population="expenditure", statistic=["mean", "sd", "median"], method="normal", experiments=2
    ).summary.truth
    np.testing.assert_allclose(truths, [2.299, 4.98, 0.590], atol=0.005)


@pytest.mark.parametrize(
    ("population", "statistic", "n"),
    [
        ("ar1", "mean", 12),
        ("clustered", "mean", 13),
        ("expenditure", "mean", 9000),
        ("bernoulli", "proportion", 9),
        ({"two_groups": {"second": "gamma", "share": 0.3}}, "mean_difference", 11),
    ],
)
def test_the_oracle_knows_the_true_standard_error(population, statistic, n):
    row = run(
        population=population, statistic=statistic, method="oracle", n=n, experiments=2000 if n > 100 else 20_000
    ).summary.iloc[0]
    assert abs(row.width / (2 * stats.norm.ppf(0.975)) - row.empirical_se) < Z * row.empirical_se_mcse
    assert abs(row.bias) < Z * row.bias_mcse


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


def frames(resamples):
    found = {}
    for places, samples in resamples.batches():
        found |= {
            at: pd.DataFrame({name: x[row] for name, x in samples.columns.items()}) for row, at in enumerate(places)
        }
    return [found[at] for at in sorted(found)]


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
        if statistic.has_se:
            np.testing.assert_allclose(
                fit.evaluate_se(resamples), Fit.evaluate_se(fit, resamples), rtol=1e-7, atol=1e-9
            )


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


def replicates(scheme, data, statistic=None, B=20_000, **design):
    return evidence_of(statistic or statistics.Mean(), data, B, scheme, **design).replicates.ravel()


def test_stratified_against_enumeration():
    data = {"x": [0, 100, 1, 200, 3], "s": list("ababa")}
    totals = [
        (a + b + c + d + e) / 5
        for a in (0, 1, 3)
        for b in (0, 1, 3)
        for c in (0, 1, 3)
        for d in (100, 200)
        for e in (100, 200)
    ]
    assert_law(replicates(schemes.Stratified(by="s"), data), totals, np.ones(len(totals)))


def test_a_cluster_drawn_twice_is_two_clusters():
    count = statistics.Function(lambda data: [data.ward.nunique(), len(data)])
    found = evidence_of(
        count, {"x": np.arange(6), "ward": list("abbccc")}, 2000, schemes.Cluster(), cluster="ward"
    ).replicates[0]
    assert set(found[0]) == {3}
    assert_law(found[1], [a + b + c for a in (1, 2, 3) for b in (1, 2, 3) for c in (1, 2, 3)], np.ones(27))


def test_bayesian_against_the_beta_posterior():
    x = np.arange(10) < 3
    assert stats.kstest(replicates(schemes.Bayesian(), x), stats.beta(3, 7).cdf).pvalue > RARE
    medians = replicates(schemes.Bayesian(), np.arange(7), statistics.Median())
    assert_law(medians, np.arange(7), stats.binom.pmf(np.arange(7), 6, 0.5))


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [(schemes.CircularBlock(length=4), CircularBlockBootstrap), (schemes.Stationary(length=4), StationaryBootstrap)],
)
def test_block_schemes_against_arch_in_distribution(ours, theirs, rng):
    x = np.cumsum(rng.normal(size=30))

    def lagged(x, axis=-1):
        return np.array([x.mean(axis), (x[..., 1:] * x[..., :-1]).mean(axis), x[..., 0] - x[..., 5]])

    expected = theirs(4, x, seed=rng).apply(lagged, 5000).T
    for found, wanted in zip(
        evidence_of(statistics.Function(lagged), x, 20_000, ours).replicates[0], expected, strict=True
    ):
        assert_same_law(found, wanted)


@pytest.mark.parametrize(
    "scheme",
    [schemes.Smoothed(bandwidth=0.7), schemes.Parametric(), schemes.MOutOfN(m=6), schemes.MOutOfN(m=6, replace=False)],
)
def test_schemes_keep_the_variance_of_the_mean(scheme, rng):
    x = rng.exponential(size=20)
    squares = (replicates(scheme, x) - x.mean()) ** 2
    expected = x.var(ddof=not getattr(scheme, "replace", True)) / 20
    assert abs(squares.mean() - expected) < Z * stats.sem(squares)


@pytest.mark.parametrize(
    ("family", "fitted"),
    [
        ("normal", lambda x: stats.norm(*stats.norm.fit(x))),
        ("lognormal", lambda x: stats.lognorm(*stats.lognorm.fit(x, floc=0))),
        ("exponential", lambda x: stats.expon(0, x.mean())),
        ("gamma", lambda x: stats.gamma(*stats.gamma.fit(x, floc=0))),
        ("poisson", lambda x: stats.poisson(x.mean())),
        ("bernoulli", lambda x: stats.bernoulli(x.mean())),
    ],
)
def test_parametric_draws_from_scipys_fit(family, fitted, rng):
    x = {"poisson": rng.poisson(3, 15), "bernoulli": np.arange(15) < 4}.get(family, rng.gamma(0.8, size=15))
    first = statistics.Function(lambda x, axis: x[..., 0])
    assert_same_law(
        replicates(schemes.Parametric(family=family), x, first), fitted(x * 1.0).rvs(50_000, random_state=rng)
    )


def test_parametric_keeps_the_correlation(rng):
    x = rng.normal(size=400)
    data = {"x": 1e6 * x, "y": x + rng.normal(size=400)}
    found = np.arctanh(replicates(schemes.Parametric(), data, statistics.Correlation(), 1000))
    assert stats.kstest(found, stats.norm(np.arctanh(np.corrcoef(*data.values())[0, 1]), 397**-0.5).cdf).pvalue > RARE
