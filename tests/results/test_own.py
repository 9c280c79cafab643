"""The user's own measures."""

import sys

import numpy as np
import pytest
from helpers import assert_same_summary, run

import covsim


def squared(estimate, truth):
    """The squared error."""
    return (estimate - truth) ** 2


def test_values_are_averaged_and_one_number_is_bootstrapped():
    measures = {"squared": squared, "whole": lambda estimate, truth: np.mean(squared(estimate, truth))}
    result = run(population="exponential", measure=measures, experiments=2000)
    row = result.summary.iloc[0]
    assert (row.squared, row.squared_mcse, row.whole) == pytest.approx((row.mse, row.mse_mcse, row.mse))
    assert row.whole_mcse == pytest.approx(row.mse_mcse, rel=4 / np.sqrt(2 * 400))
    later = run(population="exponential", experiments=2000).measure(squared)
    assert_same_summary(later, result.summary[later.columns])


def test_failures_count_in_a_share_and_leave_a_median_defined():
    result = run(method=lambda x: {"estimate": 2.0} if x[0] > 0 else {"estimate": np.nan})
    found = result.measure({"share": lambda estimate: estimate > 0, "middle": lambda estimate: np.median(estimate)})
    assert (found.share.item(), found.middle.item()) == (1 - result.summary.failed.item() / 100, 2)


@pytest.mark.usefixtures("no_report")
def test_it_is_stored_so_that_opening_runs_nothing(here):
    (here / "own_measure.py").write_text("def reach(high, level):\n    return high * level\n")
    (here / "s.yaml").write_text(
        "{population: normal, statistic: mean, method: t, n: 5, measure: {far: 'own_measure:reach'}}"
    )
    result = covsim.run("s.yaml", experiments=50, out="out")
    assert_same_summary(covsim.run("out/config.yaml").summary, result.summary)
    (here / "own_measure.py").unlink()
    del sys.modules["own_measure"]
    loaded = covsim.load("out")
    assert loaded.summary.far.item() == pytest.approx(0.95 * loaded.experiments.high.mean())
    assert loaded.replay(1).high == loaded.experiments.high[1]
    assert "far" in repr(loaded)


@pytest.mark.parametrize(
    ("measure", "message"),
    [
        ({"bias": squared}, "has a column 'bias' already"),
        (lambda estimat: estimat, "Did you mean 'estimate'"),
        (lambda estimate: estimate[:3], "one number, or one for each"),
        ("bias", "always computed"),
    ],
)
def test_a_slip_is_named_before_the_work(measure, message, computed):
    with pytest.raises(covsim.InputError, match=message):
        run(measure=measure, experiments=10**6)
    assert computed() <= 50
