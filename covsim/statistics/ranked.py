"""Statistics that turn on the ranks of the values: Spearman's correlation and Gini's index."""

from abc import abstractmethod
from functools import cached_property
from typing import ClassVar

import numpy as np

from covsim import kernels
from covsim.contracts import Estimand, Fit, Floats, Law, Population, Resamples, Samples, TermBounds, Tile, require
from covsim.contracts.arrays import ROUNDING, data_rounding
from covsim.contracts.estimands import Inequality, RankCorrelation
from covsim.resamples import LeaveOneOut, Replaced, Subset
from covsim.statistics.columns import OnColumns, OnOneColumn
from covsim.statistics.counting import Ranking, by_counts, is_drawn_as_counted

MOST_LEFT_OUT = 2000  # rows; beyond, Spearman's jackknife leaves out groups, since its cost grows as n^2


class OfRanks(OnColumns):
    """A statistic whose `bind` gives a `RankedFit`."""

    takes_weights: ClassVar[bool] = True

    def compute(self, samples: Samples) -> Floats:
        return self.bind(samples).estimate

    def of_rows(self, rows: Samples) -> float:
        return float(self.compute(rows)[0, 0])


class RankedFit(Fit):
    """Each sample is ranked once. It is itself the resample in which every row counts once."""

    statistic: OfRanks

    def __init__(self, statistic: OfRanks, samples: Samples) -> None:
        super().__init__(statistic, samples)
        self.inputs = statistic.inputs(samples.columns)
        self.is_defined = ~np.any([np.isnan(x).any(axis=1) for x in self.inputs], axis=0)

    @abstractmethod
    def counted(self, resamples: Resamples) -> Floats:
        """[E, 1, B] for resamples that count the sample's own rows."""

    @cached_property
    def itself(self) -> Resamples:
        """The samples, as their own only resamples."""
        return Subset(self.samples, Tile(slice(None), range(1)), np.ones((len(self.samples), 1, self.samples.n)))

    def where_defined(self, values: Floats, resamples: Resamples) -> Floats:
        """NaN for a sample with a missing value, which would otherwise pass for the largest."""
        return np.where(self.is_defined[resamples.tile.experiments, None, None], values, np.nan)

    @cached_property
    def estimate(self) -> Floats:
        return self.evaluate(self.itself)[..., 0]

    @cached_property
    def rounding(self) -> Floats:
        return np.full(self.estimate.shape, ROUNDING)

    def never_stores(self, resamples: Resamples) -> bool:
        return is_drawn_as_counted(resamples)

    def evaluate(self, resamples: Resamples) -> Floats:
        if isinstance(resamples, Replaced):
            return super().evaluate(resamples)
        return self.where_defined(self.counted(resamples), resamples)


class Spearman(OfRanks):
    """Spearman's correlation of `x` and `y`: Pearson's of their ranks, with ties given the mean of theirs."""

    roles: ClassVar[tuple[str, ...]] = ("x", "y")
    undefined_when: ClassVar[str] = "a column is constant"
    x: str | None = None
    y: str | None = None

    @property
    def estimand(self) -> Estimand:
        return RankCorrelation(columns=tuple(self.names))

    def bounds(self, population: Population) -> TermBounds:
        return (-1, 1)

    def jackknife_size(self, rows: int) -> int:
        return min(rows, MOST_LEFT_OUT)

    def bind(self, samples: Samples) -> Fit:
        return SpearmanFit(self, samples)


class SpearmanFit(RankedFit):
    """Both columns, ranked."""

    @cached_property
    def _rankings(self) -> Ranking:
        return Ranking(*map(np.stack, zip(*map(Ranking.of, self.inputs), strict=True)))

    def counted(self, resamples: Resamples) -> Floats:
        parts = (np.ascontiguousarray(part[:, resamples.tile.experiments]) for part in self._rankings)
        return by_counts(kernels.ranked.spearman, resamples, *parts)


class Gini(OfRanks, OnOneColumn):
    """Gini's index of inequality: the sum of |x_i - x_j| over all i and j, over 2 n^2 times the mean."""

    undefined_when: ClassVar[str] = "the mean is not positive"

    @property
    def estimand(self) -> Estimand:
        return Inequality(columns=tuple(self.names))

    def of_law(self, law: Law) -> float | None:
        require(law.mean > 0, "Gini's index needs a population with a positive mean")
        lesser = law.mean_of_lesser()
        return None if lesser is None else 1 - lesser / law.mean

    def bounds(self, population: Population) -> TermBounds:
        return (0, 1 if population.support(self.names[0])[0] >= 0 else np.inf)

    def bind(self, samples: Samples) -> Fit:
        return GiniFit(self, samples)


class GiniFit(RankedFit):
    """Each sample, sorted."""

    def __init__(self, statistic: OfRanks, samples: Samples) -> None:
        super().__init__(statistic, samples)
        (x,) = self.inputs
        self.is_defined = np.isfinite(x).all(axis=1)
        self.order = np.argsort(x, axis=1).astype(np.int32)
        self.ordered = np.take_along_axis(x, self.order, axis=1)

    @cached_property
    def rounding(self) -> Floats:
        mean = self.ordered.mean(axis=1, keepdims=True)
        return (1 + self.estimate) * data_rounding(self.ordered) / np.abs(mean)

    def never_stores(self, resamples: Resamples) -> bool:
        return isinstance(resamples, LeaveOneOut) or super().never_stores(resamples)

    @cached_property
    def _left_out(self) -> Floats:
        """[E, n] the index without each row, from that row's distances to all the others."""
        x, n = self.ordered - np.maximum(self.ordered[:, :1], 0), self.samples.n
        up_to = np.cumsum(x, axis=1)
        distances = (2 * np.arange(1, n + 1) - n) * x - 2 * up_to + up_to[:, -1:]
        rest = self.ordered.sum(axis=1, keepdims=True) - self.ordered
        values = np.maximum(distances.sum(axis=1, keepdims=True) / 2 - distances, 0) / ((n - 1) * rest)
        by_row = np.empty(values.shape)
        np.put_along_axis(by_row, self.order, np.where(rest > 0, values, np.nan), axis=1)
        return by_row

    def counted(self, resamples: Resamples) -> Floats:
        rows, span = resamples.tile
        if isinstance(resamples, LeaveOneOut):
            return self._left_out[rows, None, span.start : span.stop]
        return by_counts(kernels.ranked.gini, resamples, self.order[rows], self.ordered[rows])
