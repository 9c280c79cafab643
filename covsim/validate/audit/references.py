"""What a function is compared with: conventions that are all right, and faults that are well known."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from scipy import special

from covsim import methods, statistics
from covsim.bootstrap.evidence import LazyEvidence
from covsim.bootstrap.rules import judge
from covsim.contracts import Evidence, Floats, Limits, Method, Question, Setting, Statistic
from covsim.contracts.estimands import PearsonCorrelation
from covsim.contracts.outcomes import LIMITS
from covsim.methods.bca import CountsTies
from covsim.methods.percentile import FromQuantiles
from covsim.methods.tails import both_tails

RULES = ("weibull", "linear", "lower", "higher")


class Wrapped(Method):
    """Another method, changed in some way."""

    inner: Method

    @property
    def uses_replicates(self) -> bool:
        return self.inner.uses_replicates

    def check(self, setting: Setting) -> None:
        self.inner.check(setting)


class Stretched(Wrapped):
    """Its distance from the estimate is multiplied by ((n - 1) / n) to the `power`."""

    power: float

    def limits(self, evidence: Evidence, levels: Floats) -> Limits:
        found = self.inner.limits(evidence, levels)
        factor = (1 - 1 / evidence.samples.n) ** self.power
        low, high = (evidence.estimate + factor * (x - evidence.estimate) for x in (found.low, found.high))
        return Limits(low, high, found.reasons)


class Rerun(Wrapped):
    """With other random numbers: it shows how far a right implementation strays."""

    def limits(self, evidence: Evidence, levels: Floats) -> Limits:
        again = LazyEvidence(evidence.fit, evidence.scheme, evidence.B)
        again.bootstrap.streams = again.bootstrap.streams.child("rerun")
        outcomes = judge(self.inner, again, Question(levels))
        low, high = (outcomes.arrays.get(name, np.full(evidence.estimate.shape, np.nan)) for name in LIMITS)
        return Limits(low, high)


class AtOtherLevel(Wrapped):
    """At the level whose tails are `tails` times as large, or at the `fixed` one."""

    tails: float = 1
    fixed: float | None = None

    def limits(self, evidence: Evidence, levels: Floats) -> Limits:
        if self.fixed:
            return self.inner.limits(evidence, np.full(levels.shape, self.fixed))
        return self.inner.limits(evidence, np.maximum(1 - self.tails * (1 - levels), 1e-3))


class Miswired(Wrapped):
    """The percentile interval with one of two slips."""

    slip: Literal["percent", "apart"]

    def limits(self, evidence: Evidence, levels: Floats) -> Limits:
        if self.slip == "percent":
            return Limits(*evidence.quantile(both_tails(levels) / 100, "linear"))
        return Limits(*special.ndtri(both_tails(levels)) / np.sqrt(evidence.samples.n))


class FlippedAcceleration(methods.Bca):
    """BCa, with the wrong sign in its acceleration."""

    def acceleration(self, evidence: Evidence) -> Floats:
        return -super().acceleration(evidence)


class OtherZ0(methods.Bca):
    """BCa, with its bias correction so many `times` what it should be."""

    times: float

    def bias_correction(self, evidence: Evidence) -> Floats:
        return self.times * super().bias_correction(evidence)


class PlainJeffreys(methods.Jeffreys):
    """The posterior's quantiles, even for no ones."""

    def lower(self, ones: Floats, n: int, a: Floats) -> Floats:
        return special.betaincinv(ones + 0.5, n - ones + 0.5, a)


@dataclass
class Convention:
    """A function follows it if it lies among the `variants`, which differ in quantile rule and ties."""

    note: str
    statistic: Statistic
    variants: dict[str, Method] = field(default_factory=dict)


def _variants(like: Method) -> dict[str, Method]:
    """By what each differs in; the first is `like` itself."""
    found = {"": like}
    rules = dict.fromkeys((like.quantile_rule, *RULES)) if isinstance(like, FromQuantiles) else {}
    ties = dict.fromkeys((like.ties, "half", "strict", "below")) if isinstance(like, CountsTies) else {"": None}
    for rule in rules:
        for tie in ties:
            changes = {key: x for key, x in (("quantile_rule", rule), ("ties", tie)) if x and x != getattr(like, key)}
            found[", ".join(f"{key}: {x}" for key, x in changes.items())] = like.model_copy(update=changes)
    return found


def conventions(like: Method, statistic: Statistic, computes_statistic: bool) -> Iterator[Convention]:
    """covsim's own, and then others that libraries follow."""
    yield Convention("", statistic, _variants(like))
    if isinstance(like, methods.Z | methods.T):
        note = "its standard error divides by n, not n - 1"
        yield Convention(note, statistic, {"": Stretched(inner=like, power=0.5)})
    if isinstance(like, methods.Normal):
        note = "it centres on " + ("the estimate" if like.bias_correct else "the bias-corrected estimate, as R does")
        yield Convention(note, statistic, {"": like.model_copy(update={"bias_correct": not like.bias_correct})})
    if isinstance(like, methods.Jeffreys):
        yield Convention("it does not reach 0 or 1 when the sample does", statistic, {"": PlainJeffreys()})
    if isinstance(like, methods.Wald | methods.AgrestiCoull):
        yield Convention("it keeps its limits within 0 and 1", statistic, {"": Clipped(inner=like)})
        yield Convention("it reaches 0 or 1 when the sample does", statistic, {"": Clipped(inner=like, reach=True)})
    if computes_statistic and isinstance(statistic, statistics.Sd | statistics.Variance | statistics.MeanOverSd):
        note = f"its statistic has the divisor {'n' if statistic.ddof else 'n - 1'}"
        yield Convention(note, statistic.model_copy(update={"ddof": 1 - statistic.ddof}), _variants(like))
    if computes_statistic and isinstance(statistic, statistics.Quantile | statistics.Median):
        for rule in ("linear", "weibull", "median_unbiased", "hazen", "inverted_cdf", "lower", "higher", "nearest"):
            if rule != statistic.rule:
                note = f"its statistic follows the quantile rule {rule}"
                yield Convention(note, statistic.model_copy(update={"rule": rule}), _variants(like))


class Clipped(Wrapped):
    """Kept within 0 and 1; with `reach`, it is 0 or 1 where the estimate is."""

    reach: bool = False

    def limits(self, evidence: Evidence, levels: Floats) -> Limits:
        found = self.inner.limits(evidence, levels)
        low, high = np.clip(found.low, 0, 1), np.clip(found.high, 0, 1)
        at_end = [self.reach & (evidence.estimate == end) for end in (0, 1)]
        return Limits(np.where(at_end[0], 0, low), np.where(at_end[1], 1, high))


_OTHERS: tuple[Callable[[], Method], ...] = (
    methods.Percentile, methods.Basic, methods.Normal, methods.Bc, methods.Bca, methods.Expanded, methods.Z,
    methods.T, methods.Wald, methods.Wilson, methods.AgrestiCoull, methods.Jeffreys, methods.ClopperPearson,
    methods.OeNormal, methods.OeLog, methods.PoissonExact,
)  # fmt: skip


def suspects(like: Method, statistic: Statistic, levels: list[float]) -> dict[str, Method]:
    """Known faults, by the words that name them."""
    first = max(levels)
    found: dict[str, Method] = {
        f"behaves like a {100 * (2 * first - 1):g}% interval when asked for {100 * first:g}%: each tail gets "
        "the whole of 1 - level, not half": AtOtherLevel(inner=like, tails=2),
        f"behaves like a {50 * (1 + first):g}% interval when asked for {100 * first:g}%: 1 - level is halved "
        "twice": AtOtherLevel(inner=like, tails=0.5),
    }
    for fixed in {0.9, 0.95, 0.99, *levels}:
        words = f"behaves like a {100 * fixed:g}% interval"
        found[f"ignores the level, and {words}" if len(levels) > 1 else words] = AtOtherLevel(inner=like, fixed=fixed)
    for other in (make() for make in _OTHERS):
        if type(other) is not type(like) and (like.uses_replicates or not other.uses_replicates):
            found[f"is the {other.kind} interval"] = other
    if like.uses_replicates:
        percent = Miswired(inner=like, slip="percent")
        found["takes a fraction for a percentage, so both limits lie at the low end"] = percent
        found["resamples hold n - 1 rows, or the like"] = Stretched(inner=like, power=-0.5)
        if isinstance(statistic.estimand, PearsonCorrelation):
            found["resamples the two columns apart, which breaks the pairs"] = Miswired(inner=like, slip="apart")
    if isinstance(like, methods.Basic):
        found["is the percentile interval: its limits are not reflected"] = found.pop("is the percentile interval")
    if isinstance(like, methods.Bca):
        found["has no acceleration: it is the bc interval"] = found.pop("is the bc interval")
        found["its acceleration has the wrong sign"] = FlippedAcceleration()
        found["its bias correction has the wrong sign"] = OtherZ0(times=-1)
        found["has no bias correction"] = OtherZ0(times=0)
    return found
