"""What a method is handed."""

import numpy as np
import pytest
from helpers import run

import covsim


def studies(n, rng):
    return {"estimate": np.arange(n, dtype=float), "se": rng.uniform(1, 2, n), "arm": np.arange(n) < 3}


@pytest.mark.parametrize(
    "method",
    [
        lambda estimate, se: {"estimate": estimate[3] * (se.min() > 1)},
        lambda arm, estimate, level: {"estimate": estimate[arm].sum()},
        lambda sample: {"estimate": sample.estimate[3]},
        lambda anything: {"estimate": anything.arm.sum()},
    ],
)
def test_columns_go_by_name_even_where_covsim_has_that_name_too(method):
    assert covsim.run(population=studies, method=method, truth=3, n=6, experiments=5).summary.mse.item() == 0


def test_other_names_get_the_other_columns_in_order():
    keys = {"population": {"bivariate_normal": {"mean_y": 50}}, "truth": 50, "n": 100, "experiments": 5}
    assert (
        covsim.run(**keys, method=lambda before, after: {"estimate": np.mean(after - before)}).summary.rmse.item() < 1
    )
    with pytest.raises(covsim.InputError, match="Did you mean 'level'"):
        covsim.run(**keys, method=lambda data, levle: (0, 1))


def test_side_and_null_value_are_handed_over_unless_the_function_has_its_own_word():
    def mine(x, null_value, side="both"):
        return {"p": 0.5, "got": null_value + {"both": 0, "lower": 10}[side]}

    summary = run(
        population={"normal": {"mean": 7}}, method=mine, side=["two", "lower"], null_value=[2, "truth"]
    ).summary
    assert summary.got.tolist() == [2, 7, 12, 17]


def test_each_term_is_tested_at_its_own_truth():
    def mine(sample, null_value):
        return {"p": {"Intercept": 0.5, "x": 0.5}, "got": null_value}

    keys = {"population": {"linear_model": {"intercept": 4}}, "statistic": "ols", "null_value": "truth"}
    assert run(**keys, method=mine, experiments=3).summary.got.tolist() == [4, 1]
