"""Ways in which right code may differ from covsim's. One of them must account for a function on all samples."""

from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar

import numpy as np
from scipy import special

from covsim import methods, statistics
from covsim.contracts import Columns, Evidence, Floats, Limits, Method, Outcomes, Question
from covsim.contracts.estimands import DifferenceOfMeans
from covsim.contracts.outcomes import LIMITS
from covsim.methods.bca import CountsTies
from covsim.methods.tails import tail
from covsim.methods.tests import Test
from covsim.validate.audit.linearised import Linearised
from covsim.validate.audit.references import Change, Reference
from covsim.validate.audit.setup import Setup

TIES = {
    "half": "it counts a replicate that ties with the estimate as half below it",
    "strict": "it counts no replicate that ties with the estimate as below it",
    "below": "it counts a replicate that ties with the estimate as below it",
}
QUANTILE_RULES = ("linear", "weibull", "median_unbiased", "hazen", "inverted_cdf", "lower", "higher", "nearest")


def stretched(factor: float = 1.0, power: float = 0.0) -> Change:
    """Its `se`, and its limits' distances from the estimate, times `factor` and times ((n - 1) / n) to the `power`."""

    def change(arrays: Columns, n: int) -> Columns:
        times, estimate = factor * (1 - 1 / n) ** power, arrays["estimate"]
        return {name: estimate + times * (arrays[name] - estimate) for name in LIMITS} | {"se": times * arrays["se"]}

    return change


def clipped(least: float, most: float) -> Change:
    """Its limits, kept within that range."""
    return lambda arrays, n: {name: np.clip(arrays[name], least, most) for name in LIMITS}


def _reaching(arrays: Columns, n: int) -> Columns:
    estimate = arrays["estimate"]
    return {"low": np.where(estimate == 0, 0, arrays["low"]), "high": np.where(estimate == 1, 1, arrays["high"])}


class PlainJeffreys(methods.Jeffreys):
    """The posterior's quantiles, even for no ones."""

    def lower(self, ones: Floats, n: int, a: Floats) -> Floats:
        return special.betaincinv(ones + 0.5, n - ones + 0.5, a)


class WholeFreedom(methods.T):
    """Student's interval with its degrees of freedom rounded down, as for a printed table."""

    def from_se(self, evidence: Evidence, se: Floats, levels: Floats) -> Limits:
        margin = -special.stdtrit(np.floor(evidence.fit.degrees_of_freedom + 1e-9), tail(levels)) * se
        return Limits(evidence.estimate - margin, evidence.estimate + margin)


class PlainPermutation(methods.Permutation):
    """Of the difference of the means itself."""

    is_studentized: ClassVar[bool] = False


class Doubled(Test):
    """Another test's smaller one-sided p-value, doubled."""

    inner: Method

    @property
    def uses_B(self) -> bool:
        return self.inner.uses_B

    def test(self, evidence: Evidence, distance: Floats, question: Question) -> Outcomes:
        lower = self.inner.answer(evidence, question._replace(side="lower"))["p"]
        upper = self.inner.answer(evidence, question._replace(side="upper"))["p"]
        return Outcomes(p=np.minimum(2 * np.minimum(lower, upper), 1))


def _of_the_method(setup: Setup) -> Iterator[Reference]:
    like = setup.like
    own = Reference(like)
    yield own
    if isinstance(like, methods.T) and isinstance(setup.statistic.estimand, DifferenceOfMeans):
        yield Reference(WholeFreedom(), "it rounds Welch's degrees of freedom down")
    elif isinstance(like, methods.Z | methods.T):
        yield own.then(stretched(power=0.5), "its standard error divides by n, not n - 1")
    if isinstance(like, methods.Normal):
        centre = "the estimate" if like.bias_correct else "the bias-corrected estimate, as R does"
        yield replace(own.with_method(bias_correct=not like.bias_correct), words=f"it centres on {centre}")
        if not setup.written.is_random:
            yield Reference(Linearised(by="delta"), "its standard error is the delta method's, and not the bootstrap's")
            yield Reference(
                Linearised(by="jackknife"), "its standard error is the jackknife's, and not the bootstrap's"
            )
    if isinstance(like, methods.Jeffreys):
        yield Reference(PlainJeffreys(), "it does not reach 0 or 1 when the sample does")
    if isinstance(like, methods.Wald | methods.AgrestiCoull | methods.Z | methods.T) and setup.statistic.needs_counts:
        within = own.then(clipped(0, 1), "it keeps its limits within 0 and 1")
        yield within
        yield within.then(_reaching, "it reaches 0 or 1 when the sample does")
    is_two_sided = setup.grid.axes.side == ["two"]
    if isinstance(like, methods.Permutation):
        plain = "it permutes the difference of the means, and not Welch's t"
        yield Reference(PlainPermutation(), plain)
        if is_two_sided:
            yield Reference(Doubled(inner=like), "it doubles the smaller tail")
            yield Reference(Doubled(inner=PlainPermutation()), f"{plain}, and doubles the smaller tail")
    if isinstance(like, methods.BootstrapT) and is_two_sided:
        words = "it doubles the smaller tail" if like.symmetric else "it sets the size of t against the resamples'"
        yield replace(own.with_method(symmetric=not like.symmetric), words=words)


def _of_the_statistic(setup: Setup) -> Iterator[Reference]:
    statistic = setup.statistic
    if isinstance(statistic, statistics.Sd | statistics.Variance | statistics.MeanOverSd):
        words = f"its statistic has the divisor {'n' if statistic.ddof else 'n - 1'}"
        yield Reference(setup.like, words, statistic={"ddof": 1 - statistic.ddof})
    if isinstance(statistic, statistics.Quantile | statistics.Median):
        for rule in (rule for rule in QUANTILE_RULES if rule != statistic.rule):
            yield Reference(setup.like, f"its statistic follows the quantile rule {rule}", statistic={"rule": rule})


def with_each_tie_rule(reference: Reference) -> Iterator[Reference]:
    """Its own first."""
    yield reference
    if isinstance(reference.method, CountsTies):
        for ties in (ties for ties in TIES if ties != reference.method.ties):
            words = reference.words if reference.name else "; ".join(filter(None, [reference.words, TIES[ties]]))
            yield replace(reference.with_method(ties=ties), words=words)


def conventions(setup: Setup) -> list[Reference]:
    """covsim's own, and then others that libraries follow."""
    return [*_of_the_method(setup), *(_of_the_statistic(setup) if setup.computes_statistic else ())]
