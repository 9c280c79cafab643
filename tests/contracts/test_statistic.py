"""A user's own subclass of `Statistic`."""

import numpy as np
import pytest
from helpers import assert_same_summary, assert_share, run

from covsim.contracts import Statistic, Truth
from covsim.contracts.estimands import Probability, Spread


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


def test_populations_and_methods_serve_it_through_its_estimand():
    summary = run(
        statistic=OwnVariance(), population={"normal": {"sd": 3}}, method="chi_square", n=5, experiments=4000
    ).summary
    assert (summary.truth.item(), summary.truth_mcse.item()) == (9, 0)
    assert_share(summary.coverage.item(), 0.95, 4000)


class AmongFirstFive(Statistic):
    @property
    def estimand(self):
        return Probability(columns=("x",))

    def compute(self, samples):
        return samples.columns["x"][:, :5].mean(axis=1, keepdims=True)


def test_one_that_reads_the_order_of_the_rows_is_simulated_and_not_enumerated():
    keys = {"population": {"bernoulli": {"p": 0.3}}, "method": "wilson", "n": 30, "exact": True}
    summary = run(statistic=["proportion", AmongFirstFive()], **keys).summary
    assert summary.exact.tolist() == [True, False]
    assert summary.truth.tolist() == pytest.approx([0.3, 0.3])


class SortedInPlace(Statistic):
    def compute(self, samples):
        x = samples.columns["x"]
        x.sort(axis=1)
        return x[:, 4:5]


def test_what_it_writes_to_the_samples_reaches_no_other_statistic():
    keys = {"population": "bivariate_normal", "method": "percentile"}
    both = run(statistic=[SortedInPlace(), "correlation"], truth={"sorted_in_place": 0}, **keys)
    assert_same_summary(both.summary[1:], run(statistic="correlation", **keys).summary)
