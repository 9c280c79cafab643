"""Limits from the replicates' quantiles and moments, against SciPy, R's boot and theory."""

import numpy as np
import pytest
from helpers import evidence_of, limits_of
from hours_data import MEAN, hours, scipy_limits
from scipy import special, stats

from covsim import methods, statistics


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


def test_expanded_is_the_t_interval_when_the_replicates_are_normal(rng):
    x = rng.normal(size=8)
    ideal = x.mean() + x.std() / np.sqrt(8) * special.ndtri(np.arange(1, 100_000) / 100_000)
    found = limits_of(methods.Expanded(), evidence_of(MEAN, x, replicates=ideal))
    np.testing.assert_allclose(found, stats.ttest_1samp(x, 0).confidence_interval(), atol=1e-5)
