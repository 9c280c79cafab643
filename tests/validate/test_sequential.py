"""The sequential test's error rates."""

import numpy as np
import pytest
from helpers import RARE
from scipy import stats

from covsim.validate import sequential


def sequential_outcomes(rng, count, coverage, paired=None):
    """Passes and lengths over simulated streams; `paired` is how often two right methods would disagree."""
    outcomes = []
    for _ in range(count):
        u, decision = np.empty(0), None
        while decision is None:
            u = np.append(u, rng.random(max(1500, len(u))))
            other = 0.95 if paired is None else 1.0 * ((u + paired / 2) % 1 < 0.95)
            decision = sequential.decide(1.0 * (u < coverage), other, 0.01, 0.03, at_least=False)
        outcomes.append(decision)
    return np.transpose(outcomes)


@pytest.mark.parametrize("count", [300, pytest.param(20_000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("paired", [None, 0.04])
@pytest.mark.parametrize(
    ("coverage", "should_pass", "rate"), [(0.94, 1, 1e-3), (0.96, 1, 1e-3), (0.92, 0, 1e-2), (0.98, 0, 1e-2)]
)
def test_the_sequential_tests_error_rates(coverage, should_pass, rate, paired, count, rng):
    count //= 4 if paired else 1
    wrong = int((sequential_outcomes(rng, count, coverage, paired)[0] != should_pass).sum())
    print(f"coverage {coverage}, paired {paired}: {wrong} wrong in {count}")
    assert stats.binomtest(wrong, count, rate, "greater").pvalue > RARE
