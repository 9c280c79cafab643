"""Stopping at a precision."""

import numpy as np
import pytest
from helpers import Z, assert_same_summary, run

import covsim
from covsim.runner import stopping as precision

pytestmark = pytest.mark.usefixtures("no_report", "here")


def test_precision_stops_each_population_when_it_has_enough(computed):
    keys = {"population": ["normal", "lognormal"], "method": ["t", "z"], "precision": 0.004, "experiments": 10**6}
    summary = run(**keys, out="out").summary
    worst, counts = (summary.groupby("population", sort=False)[name].max() for name in ("coverage_mcse", "experiments"))
    assert worst.between(0.0035, 0.004).all()
    assert counts["normal"] < counts["lognormal"]
    assert computed() == summary.experiments.sum()
    assert_same_summary(covsim.load("out").summary, summary)
    run(**keys | {"precision": None, "experiments": 20_000}, out="more")
    assert_same_summary(run(**keys, out="more").summary, summary)
    capped = run(**keys | {"experiments": 700})
    assert set(capped.summary.experiments) == {700}
    assert "was not reached" in repr(capped)


@pytest.mark.parametrize("coverage", [0.95, 0.985, 0.995, 0.9995])
def test_stopping_at_a_precision_hardly_biases_coverage(coverage, rng):
    estimates = []
    for _ in range(4000):
        count = covered = 0
        look = precision.first_look(0.002)
        while look > count:
            covered, count = covered + rng.binomial(look - count, coverage), look
            look = precision.next_look(np.array([covered]), count, 0.002)
        estimates.append(covered / count)
    print(f"coverage {coverage}: bias {np.mean(estimates) - coverage:.5f} ({np.std(estimates) / np.sqrt(4000):.5f})")
    assert abs(np.mean(estimates) - coverage) < 0.002 / 10 + Z * np.std(estimates) / np.sqrt(4000)


def test_rejection_counts_too_and_an_estimator_alone_gets_all_its_experiments():
    keys = {"population": {"normal": {"mean": 0.7}}, "precision": 0.01, "experiments": 5000}
    row = run(**keys, null_value=0).summary.iloc[0]
    assert 0.009 < row.rejection_mcse <= 0.01
    assert run(**keys).summary.experiments.item() < row.experiments
    assert run(**keys, method="estimate").summary.experiments.item() == 5000
