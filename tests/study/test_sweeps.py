"""From entries to components."""

import textwrap

import pandas as pd
import pytest
from helpers import assert_same_summary, run

import covsim


def test_a_users_class_by_target(here):
    (here / "own.py").write_text(
        textwrap.dedent("""
        from covsim.contracts import Limits, Method
        class Fixed(Method):
            half: float = 1
            def limits(self, evidence, levels):
                return Limits(evidence.estimate - self.half, evidence.estimate + self.half)
    """)
    )
    assert run(method={"fixed": {"_target_": "own.Fixed", "half": 2}}).summary.width[0] == pytest.approx(4)


def test_parameters_swept_together_are_the_rows_of_the_crossed_grid():
    rows = [{"mean": 1, "sd": 2, "n": 5}, {"mean": 3, "sd": 4, "n": 9}]
    crossed = run(population={"normal": {"mean": [1, 3], "sd": [2, 4]}}, n=[5, 9]).summary.iloc[[0, 7]]
    keys = {"population": "normal", "statistic": "mean", "method": "t", "experiments": 100}
    words = ["population.normal.together=[{mean:1,sd:2,n:5},{mean:3,sd:4,n:9}]"]
    for result in (covsim.run(**keys, together=pd.DataFrame(rows)), covsim.run(**keys, overrides=words)):
        assert_same_summary(result.summary, crossed)
        assert_same_summary(covsim.run(result.config).summary, crossed)
    with pytest.raises(covsim.InputError, match="both by itself and in `together`"):
        run(population={"normal": {"mean": [1, 2], "together": rows}})


def test_a_groups_parameter_can_be_swept():
    keys = {"population": "two_groups", "statistic": "mean_difference"}
    assert run(**keys, overrides=["population.two_groups.second.mean=0,2"]).summary.truth.tolist() == [0, 2]
    assert run(**keys, together=[{"second.mean": 3, "n_first": 4, "n_second": 6}]).summary.truth.tolist() == [3]
