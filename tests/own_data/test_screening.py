"""Screening against planted replicates."""

import numpy as np
import pytest

import covsim
from covsim.own_data.screening import screen

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.mark.parametrize("terms", [3, 300])
def test_screening_flags_planted_replicates_and_hardly_any_others(terms, rng):
    replicates = rng.normal(size=(1000, 1)) + 0.2 * rng.normal(size=(1000, terms))
    replicates[17, 1] = 1e6  # a fit that diverged
    replicates[400] = np.resize([1.2, -1.2], terms)  # ordinary term by term, but against their correlation
    replicates[5] = np.nan
    flagged = set(np.flatnonzero(screen(replicates).flagged))
    assert {17, 400} <= flagged
    assert len(flagged) <= 4


def test_screening_reports_both_limits_and_each_resample(rng):
    def diverging(x):
        return [x.mean(), 1e9 if (x == x.max()).sum() >= 4 and x.max() > 9 else x.std()]

    analysis = covsim.analyse(
        np.append(rng.normal(size=29), 10), statistic=diverging, method="normal", screen=True, B=999
    )
    wild = np.flatnonzero(analysis.replicates()["1"] > 1e6)
    assert len(wild) > 0
    assert analysis.screenings[0].flagged[wild].all()
    assert analysis.table.high[1] > 1e6 > 10 > analysis.table.high_screened[1]
    assert (analysis.resample(wild[0]) == 10).sum() >= 4
