"""A user's own subclass of `Population`."""

import numpy as np
import pytest
from helpers import assert_share, run
from scipy import stats

from covsim.contracts import Design, DrawnTruth, Population, Truth
from covsim.contracts.estimands import PearsonCorrelation


class SharedShock(Population):
    """x and y have a normal shock of the sd `shock` in common."""

    shock: float = 1

    def draw(self, rng, experiments, n):
        common, x, y = rng.standard_normal((3, experiments, n))
        return {"x": x + self.shock * common, "y": y + self.shock * common}

    def known(self, statistic):
        if isinstance(statistic.estimand, PearsonCorrelation):
            return Truth(np.array([self.shock**2 / (1 + self.shock**2)]))
        return None


def test_it_answers_an_estimand_and_its_fields_can_be_swept():
    population = {"shared": {"_target_": SharedShock, "shock": {"sweep": [1, 2]}}}
    summary = run(population=population, statistic="correlation", method="fisher_z", n=60, experiments=4000).summary
    assert summary.truth.tolist() == [0.5, 0.8]
    assert summary.shock.tolist() == [1, 2]
    for coverage in summary.coverage:
        assert_share(coverage, 0.95, 4000)


class FromPrior(Population):
    """Normal about a mean that is itself drawn from a standard normal."""

    @property
    def design(self):
        return Design(cluster="mean")

    def draw(self, rng, experiments, n):
        mean = rng.standard_normal((experiments, 1)).repeat(n, axis=1)
        return {"x": mean + rng.standard_normal((experiments, n)), "mean": mean}

    def known(self, statistic):
        return Truth(np.zeros(1), is_drawn=True)

    def drawn_truth(self, columns):
        return DrawnTruth(("value",), columns["mean"][:, :1])


def posterior(sample, level):
    n = len(sample)
    return stats.norm.interval(level, sample.x.sum() / (n + 1), (n + 1) ** -0.5)


def test_a_conjugate_posterior_covers_a_truth_that_each_experiment_draws():
    result = run(population=FromPrior(), method=posterior, n=3, level=0.8, experiments=1500)
    assert_share(result.summary.coverage.item(), 0.8, 1500)
    assert stats.kstest(result.experiments.truth, "norm").pvalue > 1e-4


@pytest.mark.usefixtures("here", "no_report")
def test_a_given_truth_wins_over_drawn_ones_that_are_stored():
    run(population=FromPrior(), method="t", out="out")
    result = run(population=FromPrior(), method="t", truth=0.0, out="out", resume=True)
    rows = result.experiments
    assert "truth" not in rows
    assert result.summary.coverage.item() == ((rows.low <= 0) & (rows.high >= 0)).mean()
