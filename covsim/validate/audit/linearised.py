"""The standard errors that formulas give, for any statistic: the jackknife's, and the delta method's."""

from typing import Literal

import numpy as np

from covsim.contracts import Evidence, Floats, Method, Numbers, Outcomes, Question, Samples, Statistic
from covsim.validate.audit.degenerate import on_rows

COPIES = 16  # of the sample, so that one row more or less is a small step


def _each_left_out(size: int, n: int) -> Numbers:
    """[n, size - 1] for a sample of n rows that is repeated up to that size."""
    kept = np.arange(size - 1)
    return (kept + (kept >= np.arange(n)[:, None])) % n


def _jackknife_se(statistic: Statistic, sample: Samples) -> Floats:
    """[K]"""
    return np.sqrt((sample.n - 1) * on_rows(statistic, sample, _each_left_out(sample.n, sample.n)).estimate.var(axis=0))


def _delta_se(statistic: Statistic, sample: Samples) -> Floats:
    """[K] from each row's influence, by a central difference."""
    n, size = sample.n, COPIES * sample.n
    with_one_more = on_rows(
        statistic, sample, np.column_stack([np.tile(np.arange(n), (n, COPIES)), np.arange(n)])
    ).estimate
    with_one_less = on_rows(statistic, sample, _each_left_out(size, n)).estimate
    influence = (with_one_more - with_one_less) / (1 / (size + 1) + 1 / (size - 1))
    return np.sqrt((influence**2).sum(axis=0)) / n


class Linearised(Method):
    """The estimate plus and minus z standard errors, which come `by` one of the two."""

    by: Literal["delta", "jackknife"]

    def answer(self, evidence: Evidence, question: Question) -> Outcomes:
        samples, se_of = evidence.samples, _delta_se if self.by == "delta" else _jackknife_se
        se = [se_of(evidence.fit.statistic, samples[at : at + 1]) for at in range(len(samples))]
        return Outcomes(estimate=evidence.estimate, se=np.array(se))
