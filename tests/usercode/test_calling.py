"""Nothing that user code does can spoil a study."""

import random

import numpy as np
import pytest
from helpers import assert_same_summary, assert_share, run

from covsim import statistics


def vandal(sample, replicates, jackknife):
    for array in (sample, replicates, jackknife):
        array[:] = 0
    print("noise")
    np.random.seed(0)
    random.seed(0)
    np.seterr(all="raise")
    return 0, 1


def vandal_statistic(x, axis=-1):
    value = x.mean(axis)
    x *= 0
    return value


def test_unruly_code_corrupts_nothing(capsys):
    np.random.seed(5)
    state, errors = (np.random.get_state()[1].tolist(), random.getstate()), np.geterr()
    summary = run(statistic=[statistics.Function(vandal_statistic, truth=0), "mean"], method=[vandal, "bca"]).summary
    for row in (1, 3):
        assert_same_summary(summary.loc[[row], "truth":"width"], run(method="bca").summary.loc[:, "truth":"width"])
    assert (state, errors) == ((np.random.get_state()[1].tolist(), random.getstate()), np.geterr())
    assert not capsys.readouterr().out


@pytest.mark.parametrize(
    "nonsense", [None, "ab", 3.0, (1, 2, 3), ("1", "2"), {"low": 1}, {"p": "small"}, (1j, 2), ([1, 2], [3, 4])]
)
def test_nonsense_is_a_failure(nonsense):
    rows = run(method=lambda x: nonsense if x[0] > 0 else (0, 1), experiments=20).experiments
    assert rows.failure.dropna().str.startswith("raised TypeError").tolist() == [True] * rows.low.isna().sum() != []


@pytest.mark.ci
def test_annotations_may_name_what_only_a_type_checker_imports():
    def population(n: int, rng: Generator) -> Array:  # noqa: F821
        return rng.normal(size=n)

    def statistic(x: Array) -> float:  # noqa: F821
        return x.mean()

    def extremes(sample: Array, estimate: float) -> Pair:  # noqa: F821
        return sample.min(), sample.max()

    keys = {
        "population": population,
        "statistic": statistic,
        "method": extremes,
        "truth": 0,
        "n": 2,
        "experiments": 400,
    }
    here, on_a_worker = (run(**keys, timeout=timeout).summary for timeout in (None, 60))
    assert_same_summary(here, on_a_worker)
    assert_share(here.coverage.item(), 0.5, 400)
