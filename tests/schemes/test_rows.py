"""Resampled rows, against enumeration and theory."""

import numpy as np
from helpers import (
    RARE,
    assert_law,
    evidence_of,
    replicates,
)
from scipy import stats

from covsim import schemes, statistics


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
