"""Simultaneous limits and rank sets against theory."""

import numpy as np
import pytest
from helpers import evidence_of, run
from scipy import stats

from covsim import methods, populations, statistics

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


UNITS = "abcdefghij"


def ranked_means(a, b, c, d, e, f, g, h, i, j, axis=-1):
    means = np.array([x.mean(axis) for x in (a, b, c, d, e, f, g, h, i, j)])
    names = [f"{family}[{unit}]" for family in ("score", "rank") for unit in UNITS]
    return dict(zip(names, [*means, *stats.rankdata(-means, axis=0)], strict=True))


@pytest.mark.ci
def test_rank_sets_cover_where_percentile_does_not():
    # Among nine that are all but tied, the best is seldom seen to be best.
    centres = np.append(-1e-3 * np.arange(9), -3)
    population = populations.Function(
        lambda n, rng: dict(zip(UNITS, centres[:, None] + rng.normal(size=(10, n)), strict=True)),
        truth=[*centres, *range(1, 11)],
    )
    summary = run(
        population=population,
        statistic=ranked_means,
        method=["simultaneous", "percentile"],
        n=60,
        B=99,
        level=0.8,
        experiments=300,
    ).summary
    by = summary.set_index(["method", "term"])
    assert (by.coverage_high["simultaneous"] > 0.8).all()
    assert by.coverage_high["percentile", "rank[a]"] < 0.85
    assert by.width["simultaneous", "rank[j]"] == 0


def test_simultaneous_limits_against_sidak_for_independent_terms(rng):
    evidence = evidence_of(statistics.Function(lambda x: x[:3]), np.zeros(5), replicates=np.zeros(50_000))
    evidence.replicates = rng.normal(size=(1, 3, 50_000))
    high = methods.Simultaneous().limits(evidence, np.array([[[0.9]]])).high
    np.testing.assert_allclose(high, stats.norm.ppf((1 + 0.9 ** (1 / 3)) / 2), rtol=0.02)
