"""Tests of the null value from a standard error, by permutation, and by the bootstrap-t."""

from abc import abstractmethod
from functools import reduce
from itertools import combinations
from math import comb
from typing import ClassVar, cast

import numpy as np
from scipy import special

from covsim import kernels
from covsim.contracts import Evidence, Floats, Mask, Method, Numbers, Outcomes, Question, Setting, Side, require
from covsim.contracts.estimands import DifferenceOfMeans
from covsim.methods.classical import ChoosesErrors, require_se
from covsim.methods.nested import Studentizing
from covsim.methods.tails import toward
from covsim.statistics.smooth import Smooth
lazy from covsim.kernels.generator import Words

TIE = 1e-9  # statistics that differ by less than this, relatively, are equal but for rounding
MOST_LISTED = 2**22  # rows of all splits of a sample together, beyond which they are drawn


class Test(Method):
    """A method that gives a p-value for the null value, on either side or both."""

    @property
    def is_test(self) -> bool:
        return True

    @property
    def knows_side(self) -> bool:
        return True

    @property
    def uses_null_value(self) -> bool:
        return True

    def answer(self, evidence: Evidence, question: Question) -> Outcomes:
        assert question.null_value is not None
        distance = evidence.estimate - question.null_value
        return self.test(evidence, np.where(np.abs(distance) <= evidence.rounding, 0, distance), question)

    @abstractmethod
    def test(self, evidence: Evidence, distance: Floats, question: Question) -> Outcomes:
        """Its `p`, where `distance[E, K]` is the estimate less the null value."""


def with_slack(observed: Floats, sign: int) -> Floats:
    """Moved up or down, just past whatever ties with it."""
    return observed + sign * TIE * np.where(np.isfinite(observed), np.maximum(np.abs(observed), 1), 0)


def monte_carlo_p(at_least: Floats | Numbers, among: Numbers | int) -> Floats:
    """The sample counts among its resamples, so that p is never 0 (Davison and Hinkley 1997, equation 4.11)."""
    return (1 + at_least) / (1 + among)


def _ratio(distance: Floats, se: Floats) -> Floats:
    """A sample without variation that sits at the null value does not speak against it."""
    return np.where((distance == 0) & (se == 0), 0, distance / se)


class TTest(Test, ChoosesErrors):
    """Student's test from the analytic standard error; Welch's for two groups."""

    def check(self, setting: Setting) -> None:
        super().check(setting)
        require_se(setting, self.kind)

    def test(self, evidence: Evidence, distance: Floats, question: Question) -> Outcomes:
        fit = evidence.fit.with_errors(self.errors)
        observed = toward(_ratio(distance, evidence.se_of(self.errors)), question.side)
        tail = special.stdtr(fit.degrees_of_freedom, -observed)
        return Outcomes(reasons=fit.why_no_se, p=2 * tail if question.side == "two" else tail)


class BootstrapT(Test, Studentizing):
    """Sets (t - null) / se against the resamples' (t* - t) / se*; by size, unless `symmetric: false`."""

    constant_is_point: ClassVar[bool] = False
    symmetric: bool = True

    def test(self, evidence: Evidence, distance: Floats, question: Question) -> Outcomes:
        se, ratios, reasons = self.studentized(evidence)
        observed = _ratio(distance, se)

        def p_for(side: Side) -> Floats:
            at_least = toward(ratios, side) >= with_slack(toward(observed, side), -1)[..., None]
            return monte_carlo_p(at_least.sum(axis=-1), (~np.isnan(ratios)).sum(axis=-1))

        if question.side == "two" and not self.symmetric:
            p = np.minimum(2 * np.minimum(p_for("lower"), p_for("upper")), 1)
        else:
            p = p_for(question.side)
        return Outcomes(reasons=reasons, p=np.where(np.isnan(observed), np.nan, p))


class Permutation(Test):
    """For two groups: Welch's t over B random splits of the rows, or over all if there are no more (Janssen 1997).

    It is exact where the groups differ by the null value alone, and in large samples also where their shapes differ.
    """

    is_studentized: ClassVar[bool] = True

    @property
    def uses_B(self) -> bool:
        return True

    def check(self, setting: Setting) -> None:
        require(isinstance(setting.statistic.estimand, DifferenceOfMeans), "permutation is for mean_difference")
        design = setting.example.design
        require(not (design.cluster or design.strata), "permutation would mix rows across clusters or strata")

    def test(self, evidence: Evidence, distance: Floats, question: Question) -> Outcomes:
        x, is_other = cast(Smooth, evidence.fit.statistic).inputs(evidence.samples.columns)
        x = x - x[:, :1] - is_other * cast(Floats, question.null_value)
        x -= x.mean(axis=1, keepdims=True)
        sizes = is_other.sum(axis=1).astype(int)
        is_small: Mask = np.minimum(sizes, x.shape[1] - sizes) < 2
        p = np.full(len(x), np.nan)
        for size in np.unique(sizes[~is_small]).tolist():
            same = sizes == size
            words = evidence.samples.streams[same].child("permutation").words
            p[same] = _permutation_p(x[same], is_other[same], words, evidence.B, question.side, self.is_studentized)
        return Outcomes(reasons={"a group has fewer than 2 rows": is_small[:, None]}, p=p[:, None])


def _permutation_p(x: Floats, is_other: Floats, words: Words, B: int, side: Side, is_studentized: bool) -> Floats:
    """[E] for centred samples whose other groups have one size."""
    n, size = x.shape[1], int(is_other[0].sum())
    drawn = min(size, n - size)
    sign = 1 if drawn == size else -1  # the sums are those of the smaller group
    in_smaller = is_other if drawn == size else 1 - is_other
    total_square = np.vecdot(x, x)[:, None]

    def welch(sums: Floats, squares: Floats) -> Floats:
        rest = n - drawn
        within = np.array([squares - sums**2 / drawn, total_square - squares - sums**2 / rest])
        within[within <= TIE * total_square] = 0
        se = np.sqrt(within[0] / (drawn * (drawn - 1)) + within[1] / (rest * (rest - 1)))
        scale = se if is_studentized else np.sqrt(total_square / n)
        return toward(_ratio(sign * sums * (1 / drawn + 1 / rest), scale), side)

    observed = with_slack(welch(np.vecdot(x, in_smaller)[:, None], np.vecdot(x * x, in_smaller)[:, None]), -1)
    if drawn <= 20 and comb(n, drawn) <= min(B, MOST_LISTED // drawn):
        splits = np.array(list(combinations(range(n), drawn)))
        sums, squares = (reduce(np.add, (values[:, rows] for rows in splits.T)) for values in (x, x * x))
        return (welch(sums, squares) >= observed).mean(axis=1)
    return monte_carlo_p((welch(*kernels.draws.subset_sums(words, x, drawn, B)) >= observed).sum(axis=1), B)
