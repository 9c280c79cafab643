"""`assert_coverage`."""

from functools import partial

import numpy as np
import pytest
from faults import bootstrap, t_interval
from scipy import stats

from covsim.testing import assert_coverage


@pytest.mark.ci
def test_assert_coverage_stops_early_on_right_code():
    used = [
        assert_coverage(t_interval, population="normal", statistic="mean", n=30, seed=seed).experiments
        for seed in range(12)
    ]
    assert np.mean(used) < 4729 / 4


def test_assert_coverage_says_what_it_saw():
    keys = {"population": "normal", "statistic": "mean", "n": 4}
    with pytest.raises(AssertionError, match=r"(?s)coverage \d+.*expected 95.0%.*too low .*too high .*failed 0"):
        assert_coverage(partial(t_interval, fault="z for t"), **keys)
    assert_coverage(partial(t_interval, fault="z for t"), **keys, expected=2 * stats.t.cdf(1.96, 3) - 1)
    with pytest.raises(AssertionError, match="first failure: raised ZeroDivisionError"):
        assert_coverage(lambda x: 1 / 0, **keys)
    with pytest.raises(AssertionError, match="coverage 100"):
        assert_coverage(lambda x: (-9, 9), **keys)
    assert_coverage(lambda x: (-9, 9), **keys, at_least=True)


@pytest.mark.ci
def test_assert_coverage_like_needs_no_known_figure():
    keys = {"population": "lognormal", "statistic": np.mean, "truth": np.exp(0.5), "n": 10, "B": 199}
    assert assert_coverage(bootstrap, like="bca", **keys).coverage < 0.9
    with pytest.raises(AssertionError, match="covsim's bca covers"):
        assert_coverage(partial(bootstrap, method="basic"), like="bca", **keys)
