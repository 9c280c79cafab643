"""BC and BCa against SciPy and R's boot."""

import numpy as np
import pandas as pd
import pytest
from helpers import evidence_of, limits_of, outcomes_of
from hours_data import HOURS, MEAN, hours, scipy_limits, two_groups
from scipy import stats

from covsim import methods, schemes, statistics


@pytest.mark.parametrize(("level", "expected"), [(0.9, (94.61, 982.07)), (0.95, (61.05, 994.79))])
def test_bca_ranks_against_r(level, expected):
    # R interpolates between replicates on the normal scale, so the limits differ but the ranks must not.
    evidence = hours()
    evidence.tally, evidence.constant  # noqa: B018
    evidence.ordered = np.arange(1.0, 1000)[None, None]
    np.testing.assert_allclose(limits_of(methods.Bca(ties="strict"), evidence, level), expected, atol=0.005)


def test_bca_of_a_correlation_against_scipy(rng):
    x = rng.lognormal(size=20)
    y = x + rng.normal(size=20)
    evidence = evidence_of(statistics.Correlation(), {"x": x, "y": y})
    expected = scipy_limits((x, y), lambda a, b: np.corrcoef(a, b)[0, 1], evidence, "BCa", paired=True)
    np.testing.assert_allclose(limits_of(methods.Bca(quantile_rule="linear"), evidence), expected, rtol=1e-10)


def test_stratified_acceleration_against_scipy_for_two_samples(rng):
    a, b, evidence = two_groups(rng)
    expected = scipy_limits((a, b), lambda a, b: b.mean() - a.mean(), evidence, "BCa")
    np.testing.assert_allclose(limits_of(methods.Bca(quantile_rule="linear"), evidence), expected, rtol=1e-10)


def test_ties_count_half_or_not_at_all():
    evidence = evidence_of(MEAN, [-1, 1], replicates=[-1] * 25 + [0] * 50 + [1] * 25)
    assert methods.Bc().bias_correction(evidence) == 0
    assert methods.Bc(ties="strict").bias_correction(evidence) == pytest.approx(stats.norm.ppf(0.25))


def test_an_estimate_outside_its_replicates_fails_bca():
    assert (
        "z0 is infinite" in outcomes_of(methods.Bca(), evidence_of(MEAN, HOURS, replicates=[1, 2, 3]))["failure"].item()
    )


def test_bca_past_its_pole_takes_the_extreme_replicate():
    x = np.append(np.zeros(50), 1000.0)
    evidence = evidence_of(MEAN, x, replicates=np.linspace(0, 19.7, 999))
    assert limits_of(methods.Bca(), evidence, 1 - 1e-9)[1] == 19.7


def test_the_cluster_jackknife_leaves_out_clusters(rng):
    data = pd.DataFrame({"x": rng.normal(size=11), "ward": list("aabbbcdddde")})
    evidence = evidence_of(
        statistics.Sd(), {k: v.tolist() for k, v in data.items()}, scheme=schemes.Cluster(), cluster="ward"
    )
    np.testing.assert_allclose(evidence.jackknife.ravel(), [data.x[data.ward != ward].std() for ward in "abcde"])
