"""SciPy's distributions as populations."""

import numpy as np
import pytest
from helpers import Z, run
from scipy import special, stats


def test_the_truth_of_a_scipy_distribution_is_that_of_its_draws():
    row = run(population={"vonmises": {"kappa": 2, "loc": 2}}).summary.iloc[0]
    angles = np.linspace(-np.pi, np.pi, 100_001)
    wrapped_mean = np.trapezoid(angles * np.exp(2 * np.cos(angles - 2)), angles) / (2 * np.pi * special.i0(2))
    assert abs(row.truth - wrapped_mean) < Z * row.truth_mcse


@pytest.mark.parametrize(
    ("variable", "mean", "sd"),
    [
        (stats.Normal(), 0, 1),
        (stats.Normal(mu=3, sigma=2), 3, 2),
        (stats.Mixture([stats.Normal(), stats.Normal(mu=4)], weights=[0.75, 0.25]), 1, 2),
        (2 * stats.Uniform(a=0, b=3) + 1, 4, np.sqrt(3)),
    ],
)
def test_scipys_random_variables_are_populations(variable, mean, sd):
    result = run(population=variable, statistic=["mean", "sd"], experiments=400)
    assert result.summary.truth.tolist() == pytest.approx([mean, sd], abs=1e-9)
    row = result.summary.iloc[0]
    assert abs(row.bias) < Z * row.bias_mcse
