"""The search behind `solve`, on measures that are known exactly."""

from functools import cache

import numpy as np
import pytest
from helpers import RARE
from scipy import optimize, stats

from covsim.api.search import Goal, Reading, Scale, Search


@cache
def power(n):
    critical = stats.t.ppf(0.975, n - 2)
    return float(np.nan_to_num(stats.nct.sf(critical, n - 2, 0.25 * np.sqrt(n)), nan=1))


def searched(share, scale, target, rng, budget=100_000):
    search, runs = Search(scale, Goal("n", "share", target, True, 0.02, budget)), {}
    while not search.solution:
        for value, count in search.wanted.items():
            before, hits = runs.get(value, (0, 0))
            runs[value] = (count, hits + rng.binomial(count - before, share(value)))
        search.learn({value: Reading(hits / count, 0) for value, (count, hits) in runs.items()})
    return search


@pytest.mark.parametrize("count", [30, pytest.param(2000, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("share", "target"),
    [(power, 0.8), (lambda n: 0.95 - 1.2 / n**0.9, 0.94), (lambda n: 1 - power(n), 0.5)],
    ids=["power", "coverage", "falling"],
)
def test_its_limits_hold_the_crossing(share, target, count, rng):
    searches = [searched(share, Scale(10, 2000, True, True), target, rng) for _ in range(count)]
    exact = np.ceil(optimize.brentq(lambda n: share(n) - target, 10, 2000))
    held = sum(one.solution.solution_low <= exact <= one.solution.solution_high for one in searches)
    spent = [one.spent for one in searches]
    print(f"{held} of {count}; experiments {np.percentile(spent, [50, 95, 100])}")
    assert stats.binomtest(held, count, 0.95, "less").pvalue > RARE
    assert max(spent) <= 100_000
    assert share is not power or np.median(spent) < 20_000


@pytest.mark.parametrize(
    ("share", "reason"),
    [
        (lambda n: 0.3, "under the target throughout"),
        (lambda n: 0.99, "over the target throughout"),
        (lambda n: 0.1 if 30 < n < 400 else 0.99, "more than once"),
    ],
)
def test_without_one_crossing_it_says_why(share, reason, rng):
    found = searched(share, Scale(10, 2000, True, True), 0.7, rng).solution
    assert np.isnan(found.solution)
    assert reason in found.reason


def test_a_jump_is_found_exactly(rng):
    assert searched(lambda n: float(n >= 23), Scale(2, 500, True, True), 0.8, rng).solution[:3] == (23, 22, 23)
