"""Faults that are well known, as references. One is named only if it gives the function's limits, sample by sample."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np
from scipy import special

from covsim import kernels, methods, schemes
from covsim.contracts import (
    Columns,
    Evidence,
    Fit,
    Floats,
    Indices,
    Limits,
    Method,
    Outcomes,
    Question,
    Resamples,
    Side,
    Tile,
)
from covsim.contracts.estimands import DifferenceOfMeans
from covsim.contracts.outcomes import LIMITS
from covsim.methods.bca import Bc
from covsim.methods.tails import both_tails, tail
from covsim.methods.tests import Test
from covsim.resamples import Drawn, Replaced, Uniform, gather
from covsim.streams import Streams
from covsim.validate.audit.batches import Batch
from covsim.validate.audit.conventions import clipped, stretched
from covsim.validate.audit.references import Reference
from covsim.validate.audit.setup import Setup

OTHERS: tuple[Callable[[], Method], ...] = (
    methods.Percentile, methods.Basic, methods.Normal, methods.Bc, methods.Bca, methods.Expanded, methods.Z,
    methods.T, methods.Wald, methods.Wilson, methods.AgrestiCoull, methods.Jeffreys, methods.ClopperPearson,
    methods.OeNormal, methods.OeLog, methods.PoissonExact,
)  # fmt: skip
ALIASES = {  # for a method and the other one that it turns out to be
    ("basic", "percentile"): "it is the percentile interval: its limits are not reflected",
    ("bca", "bc"): "it has no acceleration: it is the bc interval",
}


class MiswiredBca(methods.Bca):
    """With its acceleration and its two uses of z0 so many times what they should be."""

    acceleration_times: float = 1
    inner_times: float = 1
    outer_times: float = 1

    def areas(self, z0: Floats, acceleration: Floats, levels: Floats) -> Floats:
        inner = self.inner_times * z0
        plain = special.ndtri(super().areas(inner, self.acceleration_times * acceleration, levels))
        return special.ndtr(plain - inner + self.outer_times * z0)


MISWIRED_BCA = {
    "flipped_acceleration": ("its acceleration has the wrong sign", {"acceleration_times": -1}),
    "acceleration_times_6": ("its acceleration lacks the division by 6", {"acceleration_times": 6}),
    "flipped_z0": ("its bias correction has the wrong sign", {"inner_times": -1, "outer_times": -1}),
    "no_z0": ("it has no bias correction", {"inner_times": 0, "outer_times": 0}),
    "one_z0": ("it adds the bias correction z0 once, where the formula has it twice", {"outer_times": 0}),
}


class InPercent(methods.Percentile):
    """With its tail areas handed as fractions to something that takes percentages."""

    def limits(self, evidence: Evidence, levels: Floats) -> Limits:
        return Limits(*evidence.quantile(both_tails(levels) / 100, self.quantile_rule))


class Unreflected(methods.Studentized):
    """The bootstrap-t, with each quantile added to the estimate."""

    def limits(self, evidence: Evidence, levels: Floats) -> Limits:
        found = super().limits(evidence, levels)
        return Limits(2 * evidence.estimate - found.high, 2 * evidence.estimate - found.low, found.reasons)


class Pooled(methods.T):
    """Student's interval for two groups, with one variance for both."""

    def from_se(self, evidence: Evidence, se: Floats, levels: Floats) -> Limits:
        x, is_other = evidence.fit.statistic.inputs(evidence.samples.columns)  # type: ignore[attr-defined]
        n, squares, inverse_sizes = x.shape[1], 0.0, 0.0
        for belongs in (is_other == 1, is_other == 0):
            size = belongs.sum(axis=1, keepdims=True)
            squares += size * x.var(axis=1, keepdims=True, where=belongs)
            inverse_sizes += 1 / size
        margin = -special.stdtrit(n - 2, tail(levels)) * np.sqrt(squares / (n - 2) * inverse_sizes)
        return Limits(evidence.estimate - margin, evidence.estimate + margin)


class OnSide(Test):
    """Another test, on one `side` whatever is asked."""

    inner: Method
    side: Side

    @property
    def uses_B(self) -> bool:
        return self.inner.uses_B

    @property
    def uses_replicates(self) -> bool:
        return self.inner.uses_replicates

    def test(self, evidence: Evidence, distance: Floats, question: Question) -> Outcomes:
        return self.inner.answer(evidence, question._replace(side=self.side))


class Misdrawn(schemes.Case):
    """Rows with replacement, but for a slip."""

    slip: Literal["half_size", "one_short", "never_last_row", "never_first_row", "eight_bits", "pairs_apart"]

    def draw(self, fit: Fit, streams: Streams, tile: Tile) -> Resamples:
        samples, n, span = fit.samples, fit.samples.n, tile.span

        def rows(bound: int, own: Streams = streams) -> Indices:
            return np.ascontiguousarray(kernels.draws.indices(own.words, bound, n, span.start, span.stop))

        if self.slip == "pairs_apart":
            columns = samples[tile.experiments].columns
            return Replaced(
                samples, tile, {name: gather(x, rows(n, streams.child(name))) for name, x in columns.items()}
            )
        if self.slip in ("half_size", "one_short"):
            return Uniform(samples, tile, streams, max(n // 2, 2) if self.slip == "half_size" else n - 1)
        drawn = rows(n) % 256 if self.slip == "eight_bits" else rows(n - 1) + (self.slip == "never_first_row")
        return Drawn(samples, tile, drawn.astype(np.int32))


MISDRAWN = {
    "half_size": "its resamples have the wrong size: half as many rows as the sample",
    "one_short": "its resamples hold n - 1 rows",
    "never_last_row": "the last row is never drawn",
    "never_first_row": "the first row is never drawn",
    "eight_bits": "its indices wrap around at 256, as in 8 bits",
    "pairs_apart": "it resamples the columns apart, which breaks the pairs",
}


def _with_tails(times: float, level: float) -> float:
    return max(1 - times * (1 - level), 1e-3)


def one_sided(open_end: str) -> tuple[str, str]:
    """The name and the words for an interval that lacks that limit."""
    side = "lower" if open_end == "high" else "upper"
    return f"{side}_limit_alone", f"it is a one-sided interval, with its {side} limit alone; audit it with side={side}"


def _of_the_level(right: Reference, batch: Batch) -> Iterator[Reference]:
    levels, level = batch.levels, batch.levels[0]
    asked = f"when asked for {100 * level:g}%"
    wider, narrower = (f"{100 * _with_tails(times, level):g}%" for times in (0.5, 2))
    doubled, halved = (replace(right, level=partial(_with_tails, times)) for times in (2, 0.5))
    if batch.side == "two":
        has_several = len(levels) > 1  # one level cannot show why it behaves like another
        why = ": each tail gets the whole of 1 - level, not half" if has_several else ""
        yield replace(doubled, name="tails_doubled", words=f"it behaves like a {narrower} interval {asked}{why}")
        why = ": 1 - level is halved twice" if has_several else ""
        yield replace(halved, name="tails_halved", words=f"it behaves like a {wider} interval {asked}{why}")
        if batch.open_end:
            end, value = batch.open_end
            name, words = one_sided(end)
            yield doubled.then(lambda arrays, n: {end: np.full(arrays[end].shape, value)}, words, name)
    else:
        words = f"it is a limit of the two-sided interval: a {wider} limit {asked}"
        yield replace(halved, name="two_sided", words=words)
    for fixed in sorted({0.9, 0.95, 0.99, *levels}):
        words = f"behaves like a {100 * fixed:g}% interval"
        words = f"it ignores the level, and {words}" if len(levels) > 1 else f"it {words}"
        yield replace(right, level=lambda _, fixed=fixed: fixed, name=f"always_{100 * fixed:g}", words=words)  # type: ignore[misc]


def _other_methods(right: Reference, is_of_two_groups: bool) -> Iterator[Reference]:
    like = right.method
    for other in (make() for make in OTHERS):
        if type(other) is not type(like) and (like.uses_replicates or not other.uses_replicates):
            words = ALIASES.get((like.kind, other.kind), f"it is the {other.kind} interval")
            yield replace(right, method=other, name=f"is_{other.kind}", words=words)
    if isinstance(like, methods.Bca):
        for name, (words, parameters) in MISWIRED_BCA.items():
            yield replace(right, method=MiswiredBca(**like.model_dump(), **parameters), name=name, words=words)
    if isinstance(like, methods.Percentile | Bc):
        words = "it takes a fraction for a percentage, so both limits lie at the low end"
        yield replace(right, method=InPercent(), name="fraction_for_percent", words=words)
    if isinstance(like, methods.Studentized):
        words = "it adds the quantiles of t* to the estimate, where they should be taken from it"
        yield replace(right, method=Unreflected(**like.model_dump()), name="not_reflected", words=words)
    if isinstance(like, methods.T) and is_of_two_groups:
        yield replace(right, method=Pooled(), name="pooled", words="it pools the two variances, as Student's does")


def _of_a_test(right: Reference, side: Side) -> Iterator[Reference]:
    if side == "two":
        halve = lambda arrays, n: {"p": arrays["p"] / 2}  # noqa: E731
        yield right.then(halve, "its p-value is half of the two-sided one", "p_halved")
    others: tuple[Side, ...] = ("two", "lower", "upper")
    for other in (one for one in others if one != side):
        words = "its p-value is two-sided" if other == "two" else f"its p-value is one-sided, for side={other}"
        yield replace(right, method=OnSide(inner=right.method, side=other), name=f"side_{other}", words=words)


def _rounded(decimals: int, arrays: Columns, n: int) -> Columns:
    return {name: arrays[name].round(decimals) for name in (*LIMITS, "se", "p")}


def with_a_number(right: Reference, name: str) -> Reference | None:
    """The suspect of a name such as `rounds_to_4` or `width_times_1.09`; None for any other name."""
    if match := re.fullmatch(r"rounds_to_(\d+)", name):
        what = "p-values" if right.method.is_test else "limits"
        return right.then(partial(_rounded, int(match[1])), f"it gives rounded {what}, to {match[1]} decimals", name)
    if match := re.fullmatch(r"(width|se)_times_(\d+(?:\.\d+)?)", name):
        words = f"it is {match[2]} times as wide as" if match[1] == "width" else f"its se is {match[2]} times what"
        return right.then(stretched(float(match[2])), f"{words} it should be", name)
    return None


def suspects(right: Reference, batch: Batch, setup: Setup) -> Iterator[Reference]:
    """Those without a number of their own, for a function that should have been the `right` one."""
    if right.method.is_test:
        yield from _of_a_test(right, batch.side)
        return
    if setup.quantities != ["se"]:
        yield from _of_the_level(right, batch)
        yield from _other_methods(right, isinstance(setup.statistic.estimand, DifferenceOfMeans))
        yield right.then(clipped(0, np.inf), "its limits are never under 0", "clipped_at_zero")
    if right.method.uses_replicates and type(setup.scheme) is schemes.Case and batch.samples.design.group is None:
        for name, words in MISDRAWN.items():
            if name != "pairs_apart" or len(batch.samples.columns) > 1:
                yield replace(right, scheme=Misdrawn(slip=name), name=name, words=words)
