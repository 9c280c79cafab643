"""The rules that hold for every method."""

import numpy as np
import pytest
from helpers import assert_share, evidence_of, limits_of, outcomes_of, run
from hours_data import HOURS, MEAN

from covsim import methods, statistics

BOOTSTRAPS = [methods.Normal(), methods.Percentile(), methods.Basic(), methods.Expanded(), methods.Bc(), methods.Bca()]
BOOTSTRAPS += [methods.Studentized(), methods.Double(inner=20)]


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
