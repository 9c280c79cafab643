"""The ways in which users write a statistic."""

import numpy as np
import pytest
from helpers import run
from scipy import stats

import covsim
from covsim import statistics


@pytest.mark.parametrize(
    "function",
    [
        lambda d: d.x.corr(d.y),
        lambda y, x: np.corrcoef(x, y)[0, 1],
        lambda a, b, axis: stats.pearsonr(a, b, axis=axis).statistic,
        lambda data, indices: (
            data.x.iloc[indices].reset_index(drop=True).corr(data.y.iloc[indices].reset_index(drop=True))
        ),
    ],
    ids=["frame", "by name", "batches", "as in R"],
)
def test_ways_of_writing_a_statistic(function):
    rows = run(
        population="bivariate_normal",
        statistic=["correlation", statistics.Function(function, truth=0.5)],
        method="bca",
        B=29,
        experiments=3,
    ).experiments
    np.testing.assert_allclose(rows.high[:3], rows.high[3:])


def test_a_statistic_with_named_terms():
    summary = run(
        statistic=lambda x: {"centre": x.mean(), "spread": x.std()},
        truth={"centre": 0, "spread": 1},
        method="bca",
        experiments=5,
    ).summary
    assert summary[["term", "truth"]].to_numpy().tolist() == [["centre", 0], ["spread", 1]]


@pytest.mark.parametrize("slip", [lambda x, axis: x.sum(axis) / len(x), lambda x, axis: x.mean() + 0 * x.sum(axis)])
def test_a_function_that_is_wrong_on_batches_is_called_sample_by_sample(slip):
    rows = run(statistic=["mean", statistics.Function(slip, truth=0)], method="normal", experiments=3).experiments
    np.testing.assert_allclose(rows.high[:3], rows.high[3:])


def test_a_statistic_with_its_own_se_is_studentized_as_the_built_in_is():
    mine = covsim.statistics.Function(lambda x: x.mean(), se=lambda x: x.std(ddof=1) / np.sqrt(len(x)), truth=0)
    rows = run(statistic={"mine": mine, "mean": None}, method=["t", "studentized"], experiments=10).experiments
    np.testing.assert_allclose(rows.high[rows.statistic == "mine"], rows.high[rows.statistic == "mean"])
    negative = covsim.statistics.Function(lambda x: x.mean(), se=lambda x: x[0], truth=0)
    assert run(statistic=negative).incidents.message.tolist() == ["the statistic's se is negative"]
