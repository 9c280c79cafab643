"""What a report concludes."""

import re

import numpy as np
from helpers import run

import covsim
from covsim.report.findings import Findings
from covsim.report.view import View


def test_the_answer_names_what_holds_what_misses_and_on_which_side():
    def low(sample, level):
        return sample.mean() - 9, sample.mean()

    text = " ".join(Findings(View(run(method=["t", "z", low, "log_z"], n=5, experiments=5000))).sentences())
    assert re.search(
        r"t holds its level\. z misses \(on both sides\)\. It covers 8\d\.\d%\. low misses \(too low\)", text
    )
    assert "log_z misses (by failing)" in text
    assert text.endswith("Narrowest of those that hold: t.")


def test_the_answer_does_not_rank_what_chance_cannot_separate():
    def jittered(sample, rng):
        return np.mean(sample) + np.array([-1, 1]) * (0.63 + 0.03 * rng.normal())

    def steady(sample, half=0.63):
        return np.mean(sample) + np.array([-half, half])

    result = run(method={"a": jittered, "b": steady, "c": covsim.methods.Function(steady, half=0.68)}, experiments=5000)
    assert set(Findings(View(result)).narrowest[""]) == {"a", "b"}
    assert set(View(run(experiments=20)).cells.verdict) == {"unclear"}


def test_a_family_that_holds_on_average_is_not_said_to_hold():
    # Exact 99.9% intervals for 38 terms; those of the last two are 5 standard errors off.
    def shifted(x, axis):
        return {f"unit[{k}]": x.mean(axis) + k + 5 * (k >= 38) / 10**0.5 for k in range(40)}

    def wide(estimate, level):
        return estimate - 3.29 / 10**0.5, estimate + 3.29 / 10**0.5

    result = run(statistic=covsim.statistics.Function(shifted, truth=list(range(40))), method=wide, experiments=300)
    assert result.summary.coverage.mean() > 0.95
    assert re.search(r"wide holds only on average, covering 5\d.*where the truth is 36 to 39", result._repr_html_())


def test_a_yardstick_is_known_by_its_kind():
    result = run(method={"ideal": {"use": "oracle"}, "oracle": {"use": "t"}}, experiments=10_000)
    assert Findings(View(result)).narrowest[""] == ["oracle"]


def test_far_too_much_coverage_is_conservative():
    result = run(method={"vast": lambda sample: (-1e6, 1e6)}, experiments=1000)
    assert View(result).cells.verdict.tolist() == ["conservative"]
    assert "Narrowest" not in " ".join(Findings(View(result)).sentences())


def test_an_infinite_interval_is_never_recommended():
    keys = {"statistic": "median", "method": "order_statistic", "calibrate": True, "experiments": 500}
    text = str(covsim.analyse([1.0, 2, 4, 8, 16], **keys))
    assert "No finite limits from order_statistic" in text
    assert not re.search(r"\bTrust\b", text)
