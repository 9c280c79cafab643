"""Exact coverage against published values."""

import numpy as np
import pytest
from helpers import run
from statsmodels.stats.proportion import proportion_confint


@pytest.mark.parametrize(("p", "n", "expected"), [(0.5, 40, 0.9193), (0.005, 591, 0.9449), (0.005, 592, 0.7922)])
def test_exact_wald_coverage_against_published_values(p, n, expected):
    def wald(sample, level):
        return proportion_confint(sample.sum(), len(sample), 1 - level)

    summary = run(
        population={"bernoulli": {"p": p}}, statistic="proportion", method=["wald", wald, "percentile"], n=n, exact=True
    ).summary
    np.testing.assert_allclose(summary.coverage[:2], expected, atol=5e-5)
    assert summary.exact.tolist() == (summary.coverage_mcse == 0).tolist() == [True, True, False]
    assert summary.empirical_se[0] == pytest.approx(np.sqrt(p * (1 - p) / n))


@pytest.mark.ci
def test_mean_exact_coverage_against_agresti_and_coull():
    grid = ((np.arange(400) + 0.5) / 400).tolist()
    summary = run(
        population={"bernoulli": {"p": grid}},
        statistic="proportion",
        method=["wald", "wilson", "clopper_pearson"],
        n=15,
        exact=True,
    ).summary
    np.testing.assert_allclose(summary.groupby("method", sort=False).coverage.mean(), [0.819, 0.953, 0.980], atol=1e-3)


def test_exact_failures_count_by_their_chance():
    row = run(population={"bernoulli": {"p": 0.1}}, statistic="proportion", method="log_z", exact=True).summary.iloc[0]
    assert row.failed / row.experiments == pytest.approx(0.9**10)
    assert row.coverage + row.too_low + row.too_high + row.failed / row.experiments == pytest.approx(1)


@pytest.mark.parametrize("method", [lambda x: (x.mean() - np.random.random(), 1), lambda x: (x[:5].mean() - 0.3, 1)])
def test_a_function_that_draws_or_reads_the_order_is_simulated_not_enumerated(method):
    summary = run(population="bernoulli", statistic="proportion", method=["wald", method], exact=True).summary
    assert summary.exact.tolist() == [True, False]
