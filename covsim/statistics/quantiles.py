"""Statistics of the sorted sample."""

from abc import abstractmethod
from functools import cached_property, lru_cache
from typing import ClassVar

import numpy as np
from pydantic import Field

from covsim import kernels
from covsim.bootstrap import ranks
from covsim.contracts import (
    Estimand,
    Fit,
    Floats,
    Indices,
    Inner,
    Law,
    Numbers,
    QuantileRule,
    Resamples,
    Samples,
)
from covsim.contracts.arrays import data_rounding
from covsim.contracts.estimands import QuantileAt
from covsim.resamples import LeaveOneOut, Rows, Uniform, Weights, gather
from covsim.statistics.columns import Location
from covsim.statistics.counting import by_counts, is_drawn_as_counted
from covsim.statistics.rank_law import rank_law
from covsim.streams import Streams


class OfSorted(Location):
    """A statistic that is read off the sorted values."""

    takes_weights: ClassVar[bool] = True

    @abstractmethod
    def of_sorted(self, ordered: Floats) -> Floats:
        """The statistic along the last axis, which is sorted."""

    @abstractmethod
    def of_weighted(self, ordered: Floats, cumulative: Floats) -> Floats:
        """[E, B] from the sorted samples [E, n] and the share of weight up to each value [E, B, n]."""

    def compute(self, samples: Samples) -> Floats:
        return self.unless_missing(np.sort(samples.columns[self.names[0]], axis=-1))

    def unless_missing(self, ordered: Floats) -> Floats:
        """NaN sorts last, and would otherwise pass for the largest value."""
        return np.where(np.isnan(ordered[:, -1]), np.nan, self.of_sorted(ordered))[:, None]


class SortedFit(Fit):
    """Each sample, sorted once."""

    statistic: OfSorted

    def __init__(self, statistic: OfSorted, samples: Samples) -> None:
        super().__init__(statistic, samples)
        self.x = samples.columns[statistic.names[0]]
        self.ordered = np.sort(self.x, axis=-1)

    @cached_property
    def order(self) -> Numbers:
        """[E, n] the rows from the smallest value to the largest."""
        return np.argsort(self.x, axis=-1, kind="stable")

    @cached_property
    def estimate(self) -> Floats:
        return self.statistic.unless_missing(self.ordered)

    @cached_property
    def rounding(self) -> Floats:
        # An outlier 1e15 times the other values does not enter the statistic, so must not make ties of them.
        n = self.samples.n
        bulk = np.hstack([self.estimate, self.ordered[:, [(n - 1) // 4, 3 * n // 4]]])
        return np.minimum(data_rounding(self.ordered[:, [0, -1]]), 1e3 * data_rounding(bulk))

    def evaluate(self, resamples: Resamples) -> Floats:
        rows = resamples.tile.experiments
        if isinstance(resamples, Weights):
            weights = np.take_along_axis(resamples.weights(), self.order[rows, None], axis=-1)
            cumulative = np.cumsum(weights, axis=-1, out=weights)
            cumulative /= cumulative[..., -1:].copy()
            return self.statistic.of_weighted(self.ordered[rows], cumulative)[:, None]
        if isinstance(resamples, Rows):
            values = gather(self.x[rows], resamples.indices())
            values.sort(axis=-1)
            return self.statistic.of_sorted(values)[:, None]
        return super().evaluate(resamples)


@lru_cache(maxsize=1024)
def neighbours(q: float, n: int, rule: QuantileRule) -> tuple[int, float]:
    """The quantile of n values lies this far from the k-th smallest to the next: (k, weight)."""
    at = float(ranks.position(q, n, rule))
    k = min(int(at) + 1, max(n - 1, 1))
    return k, at - (k - 1)


def _between(low: Floats, high: Floats, weight: float) -> Floats:
    if weight in (0, 1):  # the other value may be infinite
        return high if weight else low
    return low + weight * (high - low)


class OneQuantile(OfSorted):
    """The `p`-quantile, by one of NumPy's rules."""

    best_methods: ClassVar[tuple[str, ...]] = ("order_statistic", "expanded")
    rule: QuantileRule = "linear"

    @property
    @abstractmethod
    def p(self) -> float:
        """The share of the values that lie under it."""

    @property
    def estimand(self) -> Estimand:
        return QuantileAt(columns=tuple(self.names), p=self.p)

    def of_sorted(self, ordered: Floats) -> Floats:
        n = ordered.shape[-1]
        k, weight = neighbours(self.p, n, self.rule)
        return _between(ordered[..., k - 1], ordered[..., min(k, n - 1)], weight)

    def of_weighted(self, ordered: Floats, cumulative: Floats) -> Floats:
        return np.take_along_axis(ordered, (cumulative >= self.p).argmax(axis=-1), axis=-1)

    def bind(self, samples: Samples) -> Fit:
        return QuantileFit(self, samples)


class Quantile(OneQuantile):
    """The `q`-quantile, by any of NumPy's rules."""

    q: float = Field(0.5, gt=0, lt=1)

    @property
    def p(self) -> float:
        return self.q


class Median(OneQuantile):
    """The median."""

    @property
    def p(self) -> float:
        return 0.5


class TrimmedMean(OfSorted):
    """The mean without the floor(`cut` x n) smallest and as many largest values."""

    best_methods: ClassVar[tuple[str, ...]] = ("expanded",)
    cut: float = Field(0.2, ge=0, lt=0.5)

    def dropped(self, n: int) -> int:
        """How many values go at each end."""
        return int(self.cut * n + 1e-9)

    def of_sorted(self, ordered: Floats) -> Floats:
        n = ordered.shape[-1]
        return ordered[..., self.dropped(n) : n - self.dropped(n)].mean(axis=-1)

    def of_weighted(self, ordered: Floats, cumulative: Floats) -> Floats:
        cut = self.dropped(ordered.shape[-1]) / ordered.shape[-1]  # so that equal weights give the estimate
        kept = np.diff(np.clip(cumulative, cut, 1 - cut), prepend=cut)
        return (kept @ ordered[..., None])[..., 0] / (1 - 2 * cut)

    def of_law(self, law: Law) -> float:
        return law.trimmed_mean(self.cut)

    def bind(self, samples: Samples) -> Fit:
        return TrimmedFit(self, samples)


class TrimmedFit(SortedFit):
    """Resamples are counted by rank, and need no sorting."""

    statistic: TrimmedMean

    def never_stores(self, resamples: Resamples) -> bool:
        return is_drawn_as_counted(resamples) and resamples.size * 4 >= self.samples.n  # type: ignore[return-value]

    def evaluate(self, resamples: Resamples) -> Floats:
        if not isinstance(resamples, Rows) or resamples.size * 4 < self.samples.n:
            return super().evaluate(resamples)
        rows = resamples.tile.experiments
        dropped = self.statistic.dropped(resamples.size)
        # About the estimate, so that a long sum of values far from 0 keeps its digits.
        centre = np.nan_to_num(self.estimate[rows], posinf=0, neginf=0)
        centred = self.ordered[rows] - centre
        order = self.order[rows].astype(np.int32)
        return centre[..., None] + by_counts(kernels.ranked.trimmed_means, resamples, order, centred, dropped)


class _Ranks(Rows):
    """Uniform resamples, drawn only as far as the two ranks that make the quantile."""

    def __init__(self, fit: QuantileFit, resamples: Uniform) -> None:
        super().__init__(fit.samples, resamples.tile)
        self.fit = fit
        self.streams = resamples.streams
        self.law = rank_law(fit.samples.n, fit.k)
        span = self.tile.span
        drawn = kernels.draws.from_table(self.streams.words, *self.law.table, span.start, span.stop)
        self.drawn = np.ascontiguousarray(drawn)

    def sorted_indices(self) -> Indices:
        """The whole resamples, completed from another stream, as places in the sorted sample."""
        words = self.streams.child("rest").words
        lower = self.law.lower
        upper = self.law.upper
        at = (lower[self.drawn], upper[self.drawn])
        return kernels.draws.around_ranks(words, *at, self.fit.k, self.size, self.tile.span.start)

    def indices(self) -> Indices:
        order = self.fit.order[self.tile.experiments, None].astype(np.int32)
        return np.take_along_axis(order, self.sorted_indices(), axis=-1)


class QuantileFit(SortedFit):
    """The quantile lies `weight` of the way from the k-th smallest value to the next."""

    statistic: OneQuantile

    def __init__(self, statistic: OneQuantile, samples: Samples) -> None:
        super().__init__(statistic, samples)
        self.k, self.weight = neighbours(statistic.p, samples.n, statistic.rule)

    def route(self, resamples: Resamples) -> Resamples:
        if isinstance(resamples, Uniform) and resamples.size == self.samples.n > 1:
            return _Ranks(self, resamples)
        return resamples

    def never_stores(self, resamples: Resamples) -> bool:
        return isinstance(resamples, _Ranks | LeaveOneOut)

    def evaluate(self, resamples: Resamples) -> Floats:
        ordered = self.ordered[resamples.tile.experiments]
        if isinstance(resamples, _Ranks):
            law, drawn = resamples.law, resamples.drawn
            return kernels.reductions.between_ranks(ordered, law.lower, law.upper, self.weight, drawn)[:, None]
        if isinstance(resamples, LeaveOneOut):
            span, n = resamples.tile.span, self.samples.n
            left_out = self.x[resamples.tile.experiments, span.start : span.stop]
            k, weight = neighbours(self.statistic.p, n - 1, self.statistic.rule)
            # Each value moves up one place if the one left out lay at or under it.
            places = (k - 1, min(k, n - 2))
            pair = [np.where(left_out <= ordered[:, [i]], ordered[:, [i + 1]], ordered[:, [i]]) for i in places]
            return _between(pair[0], pair[1], weight)[:, None]
        return super().evaluate(resamples)

    def inner_shares(self, resamples: Resamples, inner: Inner) -> Floats | None:
        if not isinstance(resamples, _Ranks):
            return None
        rows, law = resamples.tile.experiments, resamples.law
        estimate, rounding = self.estimate[rows], self.rounding[rows]
        cuts = np.hstack([estimate - rounding, np.nextafter(estimate + rounding, np.inf)])
        cuts = cuts if inner.tie_weight else cuts[:, :1].copy()
        chances = [
            kernels.reductions.quantile_chances(ordered, outer, law.cumulative, law.first, self.weight, cut)
            for ordered, outer, cut in zip(self.ordered[rows], resamples.sorted_indices(), cuts, strict=True)
        ]
        return draw_inner_shares(np.array(chances), resamples.streams, resamples.tile.span, inner)


def draw_inner_shares(chances: Floats, streams: Streams, span: range, inner: Inner) -> Floats:
    """[E, 1, B] each u from its exact law, given [E, 2, B] chances of an inner replicate < t and <= t.

    Each has its own draw. Sharing inner ranks between resamples would cost points of coverage.
    """
    below = np.nan_to_num(chances[:, 0])
    tied = np.nan_to_num(np.maximum(chances[:, -1] - chances[:, 0], 0))
    shares = np.empty((len(chances), 1, len(span)))
    for e, rng in enumerate(streams.child("below").generators(span.start)):
        shares[e, 0] = rng.binomial(inner.resamples, below[e])
    if inner.tie_weight:
        among_rest = np.minimum(tied / np.maximum(1 - below, 1e-300), 1)
        for e, rng in enumerate(streams.child("tied").generators(span.start)):
            shares[e, 0] += inner.tie_weight * rng.binomial(inner.resamples - shares[e, 0].astype(int), among_rest[e])
    return shares / inner.resamples
