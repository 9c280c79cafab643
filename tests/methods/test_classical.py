"""Closed forms against SciPy and theory."""

import numpy as np
import pytest
from helpers import assert_share, evidence_of, limits_of, run
from hours_data import MEAN, two_groups
from scipy import stats

from covsim import methods, statistics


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


def test_t_and_oracle_cover_as_theory_says_at_n_5():
    summary = run(n=5, method=["t", "z", "oracle"], experiments=200_000).summary.set_index("method")
    z_covers = 2 * stats.t.cdf(stats.norm.ppf(0.975), 4) - 1
    for method, expected in [("t", 0.95), ("oracle", 0.95), ("z", z_covers)]:
        assert_share(summary.coverage[method], expected, 200_000)
