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


def test_a_solution_near_one_end_of_a_wide_range_is_as_exact_as_any(rng):
    found = searched(lambda effect: stats.norm.cdf(effect / 1e-4 - 2), Scale(0, 1000, False, False), 0.8, rng).solution
    assert found.solution_high - found.solution_low < 0.041 * found.solution
    assert found.solution == pytest.approx(1e-4 * (2 + stats.norm.ppf(0.8)), rel=0.04)


@pytest.mark.ci
def test_a_mean_that_levels_off_does_not_rule_the_fit(rng):
    """Far from the target its error all but vanishes."""

    def mean(n):
        return stats.norm.cdf((n - 70) / 6)

    held = 0
    for _ in range(30):
        search, runs = Search(Scale(5, 500, True, True), Goal("n", "mean", 0.9, False, 0.02, 100_000)), {}
        while not search.solution:
            for n, count in search.wanted.items():
                before = runs.get(n, np.empty(0))
                runs[n] = np.append(
                    before, mean(n) + 2 * mean(n) * (1 - mean(n)) * rng.normal(size=count - len(before))
                )
            search.learn({n: Reading(x.mean(), stats.sem(x)) for n, x in runs.items()})
        held += search.solution.solution_low <= 78 <= search.solution.solution_high
    assert stats.binomtest(held, 30, 0.95, "less").pvalue > RARE
