"""What a report concludes."""

import re

from helpers import run

import covsim
from covsim.report.findings import Findings
from covsim.report.view import View


def test_each_method_is_told_where_it_holds_and_on_which_side_it_misses():
    def low(sample, level):
        return sample.mean() - 9, sample.mean()

    text = " ".join(Findings(View(run(method=["t", "z", low, "log_z"], n=5, experiments=5000))).sentences())
    assert re.search(
        r"t holds its level\. z misses \(on both sides\)\. It covers 8\d\.\d%\. low misses \(too low\)", text
    )
    assert "log_z misses (by failing)" in text


def test_a_family_that_holds_on_average_is_not_said_to_hold():
    # Exact 99.9% intervals for 38 terms; those of the last two are 5 standard errors off.
    def shifted(x, axis):
        return {f"unit[{k}]": x.mean(axis) + k + 5 * (k >= 38) / 10**0.5 for k in range(40)}

    def wide(estimate, level):
        return estimate - 3.29 / 10**0.5, estimate + 3.29 / 10**0.5

    result = run(statistic=covsim.statistics.Function(shifted, truth=list(range(40))), method=wide, experiments=300)
    assert result.summary.coverage.mean() > 0.95
    (sentence,) = Findings(View(result)).sentences()
    assert re.search(r"wide holds only on average, covering 5\d.*where the truth is 36 to 39", sentence)
    assert not result.answer.holds.item()
