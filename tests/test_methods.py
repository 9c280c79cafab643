"""Each method against SciPy, R's boot, statsmodels or theory."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from helpers import assert_share, evidence_of, limits_of, outcomes_of, run
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from statsmodels.stats.proportion import proportion_confint
from statsmodels.stats.rates import confint_poisson

from covsim import methods, schemes, statistics
from covsim.bootstrap import ranks
from covsim.bootstrap.loop import Request

MEAN = statistics.Mean()
BOOTSTRAPS = [methods.Normal(), methods.Percentile(), methods.Basic(), methods.Expanded(), methods.Bc(), methods.Bca()]
BOOTSTRAPS += [methods.Studentized(), methods.Double(inner=20)]

# R 4.2.2, boot 1.3-28: boot.ci and abc.ci on these data and resamples, with L from empinf(type="jack").
HOURS = np.array([3.11, 5.23, 7.37, 18.41, 43.53, 85.67, 91.71, 98.83, 100.97, 130.13, 230.29, 487.31])
_b, _i = np.arange(999)[:, None], np.arange(12)
RESAMPLES = HOURS[(12 * ((_b * _b * 0.6180339887 + (_i + 1) ** 2 * 0.7548776662 * (_b + 1)) % 1)).astype(int)]
CITY = {"x": [143, 104, 69, 260, 75, 63, 50, 48, 111, 50], "u": [138, 93, 61, 179, 48, 37, 29, 23, 30, 2]}


def hours():
    evidence = evidence_of(MEAN, HOURS, replicates=RESAMPLES.mean(axis=1))
    evidence._computed[Request("se", errors="hc3")] = stats.sem(RESAMPLES, axis=1)[None, None]
    return evidence


@pytest.mark.parametrize(
    ("method", "level", "expected"),
    [
        (methods.Normal(bias_correct=True), 0.9, (47.107669326384048, 167.348109786061741)),
        (methods.Basic(), 0.9, (46.185, 161.245)),
        (methods.Percentile(), 0.9, (55.848333333333329, 170.908333333333331)),
        (methods.Studentized(), 0.9, (60.909867361053259, 258.396339663646927)),
        (methods.Normal(bias_correct=True), 0.95, (35.590228634691584, 178.865550477754198)),
        (methods.Basic(), 0.95, (28.056666666666672, 166.711666666666673)),
        (methods.Percentile(), 0.95, (50.381666666666668, 189.036666666666662)),
        (methods.Studentized(), 0.95, (48.746157316552583, 282.242957134995208)),
    ],
)
def test_against_r_where_the_rank_is_whole(method, level, expected):
    np.testing.assert_allclose(limits_of(method, hours(), level), expected, rtol=1e-10)


@pytest.mark.parametrize(("level", "expected"), [(0.9, (94.61, 982.07)), (0.95, (61.05, 994.79))])
def test_bca_ranks_against_r(level, expected):
    # R interpolates between replicates on the normal scale, so the limits differ but the ranks must not.
    evidence = hours()
    evidence.tally, evidence.constant  # noqa: B018
    evidence.ordered = np.arange(1.0, 1000)[None, None]
    np.testing.assert_allclose(limits_of(methods.Bca(ties="strict"), evidence, level), expected, atol=0.005)


@pytest.mark.parametrize(
    ("statistic", "data", "level", "expected"),
    [
        (MEAN, HOURS, 0.95, (57.64057932979437027, 227.07286553930785544)),
        (statistics.Sd(ddof=0), HOURS, 0.9, (68.67827051966634144, 205.27630579985125792)),
        (statistics.RatioOfMeans(), CITY, 0.95, (1.26182415161716421, 2.07808503786910581)),
        (statistics.Correlation(), CITY, 0.95, (np.nan, np.nan)),  # R's lower limit is NaN too
    ],
)
def test_abc_against_r(statistic, data, level, expected):
    # R differentiates numerically, which is good to six digits.
    np.testing.assert_allclose(limits_of(methods.Abc(), evidence_of(statistic, data), level), expected, rtol=2e-6)


def scipy_limits(data, function, evidence, method, level=0.95, **options):
    before = SimpleNamespace(bootstrap_distribution=evidence.replicates[0, 0])
    result = stats.bootstrap(
        data, function, n_resamples=0, bootstrap_result=before, method=method, confidence_level=level, **options
    )
    return result.confidence_interval


@pytest.mark.parametrize("level", [0.8, 0.95])
@pytest.mark.parametrize("kind", [methods.Percentile, methods.Basic, methods.Bca])
@pytest.mark.parametrize(
    ("statistic", "function"),
    [
        (MEAN, np.mean),
        (statistics.Sd(), lambda x: np.std(x, ddof=1)),
        (statistics.MeanOverSd(), lambda x: np.mean(x) / np.std(x, ddof=1)),
        (statistics.Skewness(), stats.skew),
        (statistics.TrimmedMean(cut=0.1), lambda x: stats.trim_mean(x, 0.1)),
        (statistics.Quantile(q=0.3), lambda x: np.quantile(x, 0.3)),
        (statistics.Function(stats.gmean), stats.gmean),
    ],
)
def test_against_scipy_on_the_same_replicates(statistic, function, kind, level, rng):
    x = rng.lognormal(size=31)
    drawn = evidence_of(statistic, x)
    evidence = evidence_of(statistic, x, replicates=drawn.replicates[drawn.replicates != drawn.estimate])
    expected = scipy_limits((x,), function, evidence, kind.__name__, level, vectorized=False)
    np.testing.assert_allclose(limits_of(kind(quantile_rule="linear"), evidence, level), expected, rtol=1e-10)


def test_bca_of_a_correlation_against_scipy(rng):
    x = rng.lognormal(size=20)
    y = x + rng.normal(size=20)
    evidence = evidence_of(statistics.Correlation(), {"x": x, "y": y})
    expected = scipy_limits((x, y), lambda a, b: np.corrcoef(a, b)[0, 1], evidence, "BCa", paired=True)
    np.testing.assert_allclose(limits_of(methods.Bca(quantile_rule="linear"), evidence), expected, rtol=1e-10)


def two_groups(rng):
    a, b, order = rng.lognormal(size=9), 3 * rng.lognormal(size=23), rng.permutation(32)
    data = {"x": np.concatenate([a, b])[order], "arm": np.repeat(["a", "b"], [9, 23])[order]}
    return a, b, evidence_of(statistics.MeanDifference(), data, group="arm")


def test_stratified_acceleration_against_scipy_for_two_samples(rng):
    a, b, evidence = two_groups(rng)
    expected = scipy_limits((a, b), lambda a, b: b.mean() - a.mean(), evidence, "BCa")
    np.testing.assert_allclose(limits_of(methods.Bca(quantile_rule="linear"), evidence), expected, rtol=1e-10)


def test_closed_forms_against_scipy(rng):
    x, y = rng.lognormal(size=(2, 12))
    one, pair = evidence_of(MEAN, x), evidence_of(statistics.Correlation(), {"x": x, "y": y})
    a, b, groups = two_groups(rng)
    variance = 11 * x.var(ddof=1) / np.array(stats.chi2.interval(0.9, 11))[::-1]
    for method, evidence, expected in [
        (methods.T(), one, stats.ttest_1samp(x, 0).confidence_interval(0.9)),
        (methods.Z(), one, stats.norm.interval(0.9, x.mean(), stats.sem(x))),
        (methods.LogZ(), one, stats.lognorm.interval(0.9, stats.sem(x) / x.mean(), scale=x.mean())),
        (methods.T(), groups, stats.ttest_ind(b, a, equal_var=False).confidence_interval(0.9)),
        (methods.FisherZ(), pair, stats.pearsonr(x, y).confidence_interval(0.9)),
        (methods.ChiSquare(), evidence_of(statistics.Variance(), x), variance),
        (methods.ChiSquare(), evidence_of(statistics.Sd(ddof=0), x), np.sqrt(variance)),
    ]:
        np.testing.assert_allclose(limits_of(method, evidence, 0.9), expected, rtol=1e-10)


@pytest.mark.parametrize("n", [4, 10, 37, 200])
@pytest.mark.parametrize("q", [0.05, 0.5, 0.8])
def test_order_statistic_against_scipy(n, q, rng):
    x = rng.normal(size=n)
    low, high = stats.quantile_test(x, p=q).confidence_interval(0.9)
    expected = (-np.inf if np.isnan(low) else low, np.inf if np.isnan(high) else high)
    assert limits_of(methods.OrderStatistic(), evidence_of(statistics.Quantile(q=q), x), 0.9) == expected


@pytest.mark.parametrize("ones", [0, 1, 7, 19, 20])
@pytest.mark.parametrize(
    ("method", "name"),
    [
        (methods.Wald(), "normal"),
        (methods.Wilson(), "wilson"),
        (methods.AgrestiCoull(), "agresti_coull"),
        (methods.Jeffreys(), "jeffreys"),
        (methods.ClopperPearson(), "beta"),
    ],
)
def test_proportion_intervals_against_statsmodels(method, name, ones):
    found = limits_of(method, evidence_of(statistics.Proportion(), np.arange(20) < ones))
    low, high = proportion_confint(ones, 20, method=name)
    if name == "jeffreys":  # Brown, Cai and DasGupta (2001) take it to 0 and 1 at the ends, and statsmodels does not
        low, high = 0 if ones == 0 else low, 1 if ones == 20 else high
    np.testing.assert_allclose(np.clip(found, 0, 1), (low, high), atol=1e-12)


@pytest.mark.parametrize("deaths", [0, 1, 12])
def test_poisson_exact_against_statsmodels(deaths):
    evidence = evidence_of(statistics.OeRatio(), {"died": np.arange(50) < deaths, "risk": np.full(50, 0.1)})
    np.testing.assert_allclose(
        limits_of(methods.PoissonExact(), evidence), confint_poisson(deaths, 5, "exact-c"), atol=1e-12
    )


@given(st.sampled_from(ranks.QuantileRule.__args__), st.integers(1, 60), st.integers(0, 64))
def test_every_quantile_rule_against_numpy(rule, count, sixty_fourths):
    for p in (sixty_fourths / 64, 0.3141):
        values = np.sort(np.random.default_rng(count).normal(size=count))
        found = ranks.quantile(values[None, None], np.array([[count]]), p, rule).item()
        assert found == pytest.approx(np.quantile(values, p, method=rule), abs=1e-12)


def test_t_and_oracle_cover_as_theory_says_at_n_5():
    summary = run(n=5, method=["t", "z", "oracle"], experiments=200_000).summary.set_index("method")
    z_covers = 2 * stats.t.cdf(stats.norm.ppf(0.975), 4) - 1
    for method, expected in [("t", 0.95), ("oracle", 0.95), ("z", z_covers)]:
        assert_share(summary.coverage[method], expected, 200_000)


def test_expanded_is_the_t_interval_when_the_replicates_are_normal(rng):
    x = rng.normal(size=8)
    ideal = x.mean() + x.std() / np.sqrt(8) * special.ndtri(np.arange(1, 100_000) / 100_000)
    found = limits_of(methods.Expanded(), evidence_of(MEAN, x, replicates=ideal))
    np.testing.assert_allclose(found, stats.ttest_1samp(x, 0).confidence_interval(), atol=1e-5)


@pytest.mark.parametrize("se", ["auto", "inner"])
def test_studentized_under_the_right_parametric_model_is_exact(se):
    result = run(
        n=4,
        scheme="parametric",
        method=methods.Studentized(se=se, inner=200),
        B=39,
        experiments=3000 if se == "inner" else 40_000,
    )
    assert_share(result.summary.coverage[0], 0.95, result.summary.experiments[0])


def own_bca(estimate, replicates, jackknife, level):
    z0 = stats.norm.ppf(np.mean(replicates < estimate) + np.mean(replicates == estimate) / 2)
    z = z0 + stats.norm.ppf([(1 - level) / 2, (1 + level) / 2])
    c = -stats.skew(jackknife) / (6 * np.sqrt(len(jackknife)))
    return np.quantile(replicates, stats.norm.cdf(z0 + z / (1 - c * z)), method="weibull")


def test_bca_as_a_users_function_equals_bca_experiment_by_experiment():
    rows = run(
        population="lognormal",
        statistic=["mean", "median", "sd"],
        method=["bca", own_bca],
        n=14,
        B=[99, 200],
        experiments=40,
    ).experiments
    ours, theirs = (rows[rows.method == name][["low", "high"]] for name in ("bca", "own_bca"))
    assert len(ours) == 240
    np.testing.assert_allclose(ours, theirs, rtol=1e-9)


@pytest.mark.parametrize(
    "statistic", [MEAN, statistics.Sd(), statistics.Function(np.mean), statistics.Function(np.std)]
)
def test_ties_survive_a_change_of_units(statistic):
    x = np.array([0.0] * 7 + [1.0] * 3)
    tallies = [
        evidence_of(statistic, data).tally.ravel().tolist() for data in (x, 0.1 * x + 0.7, 1e-9 * x, 0.3 * x + 1e6)
    ]
    assert tallies[0][1] > 200
    assert all(tally == tallies[0] for tally in tallies)


def test_ties_count_half_or_not_at_all():
    evidence = evidence_of(MEAN, [-1, 1], replicates=[-1] * 25 + [0] * 50 + [1] * 25)
    assert methods.Bc().bias_correction(evidence) == 0
    assert methods.Bc(ties="strict").bias_correction(evidence) == pytest.approx(stats.norm.ppf(0.25))


@pytest.mark.parametrize("method", BOOTSTRAPS)
def test_equal_replicates_give_that_point(method):
    assert limits_of(method, evidence_of(MEAN, np.full(6, 0.1))) == pytest.approx((0.1, 0.1), abs=1e-16)
    single = evidence_of(MEAN, [1, 2, 4, 9], B=1)
    assert limits_of(method, single) == (single.replicates.item(),) * 2


def test_a_point_is_degenerate_and_covers_if_it_is_the_truth():
    row = run(population=np.full(5, 0.1), method="bca").summary.iloc[0]
    assert (row.degenerate, row.coverage, row.failed, row.width) == (1, 1, 0, 0)


def test_n_2_gives_the_sample_range_which_holds_the_centre_half_the_time():
    summary = run(n=2, method=["percentile", "bca"], B=999, experiments=4000).summary
    assert summary.failed.sum() == 0
    assert_share(summary.coverage[0], 0.5, 4000)
    variance = run(n=2, statistic="variance", method="bca")
    assert set(variance.experiments.failure) == {"the jackknife is undefined"}


def test_no_deaths():
    evidence = evidence_of(statistics.OeRatio(), {"died": np.zeros(30), "risk": np.full(30, 0.1)})
    assert limits_of(methods.Bca(), evidence) == (0, 0)
    assert limits_of(methods.OeNormal(), evidence)[0] < 0
    assert outcomes_of(methods.OeLog(), evidence)["failure"].item() == "the estimate is not positive"


def test_undefined_replicates_are_left_out_until_half_are_gone():
    values = np.arange(1.0, 40)
    assert limits_of(methods.Percentile(), evidence_of(MEAN, HOURS, replicates=[*values, *[np.nan] * 39])) == (1, 39)
    assert (
        "fewer than half"
        in outcomes_of(methods.Percentile(), evidence_of(MEAN, HOURS, replicates=[*values, *[np.nan] * 40]))[
            "failure"
        ].item()
    )


def test_infinite_replicates_keep_their_place():
    evidence = evidence_of(MEAN, HOURS, replicates=[*range(1, 79), np.inf])
    assert limits_of(methods.Percentile(), evidence) == (2, 78)
    assert limits_of(methods.Percentile(), evidence, 0.96)[1] == np.inf


def test_an_estimate_outside_its_replicates_fails_bca():
    assert (
        "z0 is infinite" in outcomes_of(methods.Bca(), evidence_of(MEAN, HOURS, replicates=[1, 2, 3]))["failure"].item()
    )


def test_bca_past_its_pole_takes_the_extreme_replicate():
    x = np.append(np.zeros(50), 1000.0)
    evidence = evidence_of(MEAN, x, replicates=np.linspace(0, 19.7, 999))
    assert limits_of(methods.Bca(), evidence, 1 - 1e-9)[1] == 19.7


def test_a_resample_without_spread_gives_an_infinite_studentized_limit():
    assert limits_of(methods.Studentized(), evidence_of(MEAN, [0, 0, 0, 1, 1, 0, 0, 0]))[1] == np.inf


def test_the_cluster_jackknife_leaves_out_clusters(rng):
    data = pd.DataFrame({"x": rng.normal(size=11), "ward": list("aabbbcdddde")})
    evidence = evidence_of(
        statistics.Sd(), {k: v.tolist() for k, v in data.items()}, scheme=schemes.Cluster(), cluster="ward"
    )
    np.testing.assert_allclose(evidence.jackknife.ravel(), [data.x[data.ward != ward].std() for ward in "abcde"])
