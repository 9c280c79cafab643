"""Which statistics and levels a user's method serves."""

import pytest
from helpers import run
from scipy import stats

import covsim
from covsim import methods


def test_a_function_that_cannot_tell_statistic_or_level_must_be_told():
    def spread(x):
        return x.min(), x.max()

    with pytest.raises(covsim.InputError, match=r"method\.spread\.statistic=mean"):
        run(statistic=["mean", "median"], method=spread)
    with pytest.raises(covsim.InputError, match=r"method\.spread\.level="):
        run(level=[0.9, 0.95], method=spread)
    told = methods.Function(spread, statistic="median", level=0.9)
    summary = run(statistic=["mean", "median"], level=[0.9, 0.95], method=[told, "basic"]).summary
    assert summary[summary.method == "spread"][["statistic", "level"]].to_numpy().tolist() == [["median", 0.9]]


def test_a_function_with_a_level_of_its_own_is_not_scored_at_another():
    def theirs(x, alpha=0.05):
        return stats.t.interval(1 - alpha, len(x) - 1, x.mean(), stats.sem(x))

    assert len(run(method=theirs, experiments=2).summary) == 1
    with pytest.raises(covsim.InputError, match=r"suggest the level 0\.95, not the study's 0\.8"):
        run(method=theirs, level=0.8)
