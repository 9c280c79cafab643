"""The truths that populations state, against large samples of them."""

import numpy as np
import pytest
from helpers import (
    RARE,
    Z,
    run,
)
from scipy import stats

from covsim import populations
from covsim.study.catalogue import built_in, built_in_names
from covsim.study.importing import resolve

ONE_COLUMN = [
    name
    for name in built_in_names("population")
    if issubclass(resolve(built_in("population", name)["_target_"]), populations.distributions.OneColumn)
]


@pytest.mark.ci
@pytest.mark.parametrize(
    "population",
    [
        *ONE_COLUMN,
        {"contaminated": {"mean": 3}},
        stats.weibull_min(1.5),
        stats.binom(9, 0.3),
        np.array([1, 2, 2, 7.5, 30]),
    ],
)
def test_truths_are_what_large_samples_give(population):
    chosen = ["mean", {"quantile": {"q": 0.83}}, {"trimmed_mean": {"cut": 0.15}}, "sd", "variance", "mean_over_sd"]
    heavy = isinstance(population, str) and population in ("lognormal", "student_t", "zero_inflated")
    summary = run(
        population=population,
        statistic=chosen + ["skewness"] * (not heavy),
        method=lambda estimate: (0, 1),
        n=10_000,
        experiments=40,
    ).summary
    assert (summary.bias.abs() <= stats.t.isf(RARE / 14, 39) * summary.bias_mcse + 1e-12).all(), summary


def test_expenditure_has_the_published_figures():
    truths = run(
        population="expenditure", statistic=["mean", "sd", "median"], method="normal", experiments=2
    ).summary.truth
    np.testing.assert_allclose(truths, [2.299, 4.98, 0.590], atol=0.005)


@pytest.mark.parametrize(
    ("population", "statistic", "n"),
    [
        ("ar1", "mean", 12),
        ("clustered", "mean", 13),
        ("expenditure", "mean", 9000),
        ("bernoulli", "proportion", 9),
        ({"two_groups": {"second": "gamma", "share": 0.3}}, "mean_difference", 11),
    ],
)
def test_the_oracle_knows_the_true_standard_error(population, statistic, n):
    row = run(
        population=population, statistic=statistic, method="oracle", n=n, experiments=2000 if n > 100 else 20_000
    ).summary.iloc[0]
    assert abs(row.width / (2 * stats.norm.ppf(0.975)) - row.empirical_se) < Z * row.empirical_se_mcse
    assert abs(row.bias) < Z * row.bias_mcse
