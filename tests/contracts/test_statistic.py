"""A user's own subclass of `Statistic`."""

import numpy as np
from helpers import assert_share, run

from covsim.contracts import Statistic, Truth
from covsim.contracts.estimands import Spread


class Extremes(Statistic):
    """The least and the greatest value."""

    @property
    def terms(self):
        return ("least", "greatest")

    def compute(self, samples):
        return np.column_stack([samples.columns["x"].min(axis=1), samples.columns["x"].max(axis=1)])

    def truth(self, population):
        return Truth(np.array(population.support("x")))


def test_its_terms_and_truths_against_the_law_of_uniform_extremes():
    summary = run(population="uniform", statistic=Extremes(), method="percentile", n=9, experiments=2000).summary
    assert summary.term.tolist() == ["least", "greatest"]
    assert summary.truth.tolist() == [0, 1]
    assert summary.too_high.tolist() == [1, 0]  # no resample reaches beyond its sample
    assert (np.abs(summary.bias - [0.1, -0.1]) < 4 * summary.bias_mcse).all()


class OwnVariance(Statistic):
    """It says what it aims at, so a method for that estimand accepts it."""

    @property
    def estimand(self):
        return Spread(columns=("x",), power=2)

    def compute(self, samples):
        return samples.columns["x"].var(axis=1, ddof=1, keepdims=True)


def test_a_built_in_method_serves_it_through_its_estimand():
    summary = run(statistic=OwnVariance(), method="chi_square", truth=1, n=5, experiments=4000).summary
    assert_share(summary.coverage.item(), 0.95, 4000)
