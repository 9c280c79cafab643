"""Statistics that are a function of a few means.

A subclass declares the features and the function once. Replicates under any scheme, the O(n)
jackknife, delta-method errors and ABC all follow from them.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from itertools import combinations_with_replacement
from typing import ClassVar

import numpy as np

from covsim.contracts import EPSILON, Fit, Floats, Inner, Numbers, Real, Resamples, Samples
from covsim.contracts.arrays import data_rounding
from covsim.resamples import Clusters, Dirichlet, LeaveOneOut, Replaced, Streamed, Uniform
from covsim.statistics import double
from covsim.statistics.columns import OnColumns, OnOneColumn
from covsim.statistics.shared_pass import SharedPass

Means = Sequence[Floats] | Floats  # one array for each feature


@dataclass(frozen=True)
class Frame:
    """What the features were measured against: `centres` and `roundings` have an [E, 1] array for each input."""

    centres: list[Floats]
    roundings: list[Floats]
    n: Real | Numbers  # rows behind the means; infinite for a population
    strict: bool = False  # the means may be no sample's, so a clearly negative variance is undefined

    def __getitem__(self, experiments: slice) -> Frame:
        return Frame([c[experiments] for c in self.centres], [r[experiments] for r in self.roundings], self.n)

    def spread(self, mean: Floats, square: Floats, which: int = 0) -> Floats:
        """The variance of an input, with divisor n, and exactly 0 where it is only rounding error."""
        variance = mean * mean
        np.subtract(square, variance, out=variance)
        tolerance = square * ((8 + np.where(np.isinf(self.n), 0, self.n)) * EPSILON)
        tolerance += self.roundings[which] ** 2
        if self.strict:
            variance[variance < -np.abs(tolerance)] = np.nan
        variance[variance <= tolerance] = 0
        return variance


def middle(x: Floats) -> Floats:
    """A value of the data as their centre: no outlier drags it off, and its own copies centre to 0."""
    half = x.shape[-1] // 2
    return np.partition(x, half, axis=-1)[..., half : half + 1]


class OfMeans(OnColumns):
    """A statistic that is a function of the means of a few features of its columns."""

    is_smooth: ClassVar[bool] = True
    has_se: ClassVar[bool] = True
    takes_weights: ClassVar[bool] = True

    def centres(self, inputs: list[Floats]) -> list[Floats]:
        """Sums of centred data keep their digits, however far from 0 the data lie."""
        return [middle(x) for x in inputs]

    @abstractmethod
    def features(self, *centred: Floats) -> list[Floats]:
        """Arrays of the inputs' shape, from the inputs less their `centres`."""

    @abstractmethod
    def value(self, means: Means, frame: Frame) -> Floats:
        """The statistic, less `shift`."""

    def shift(self, frame: Frame) -> Floats | None:
        """[E, 1] what is added to `value`. Kept apart, it costs small differences none of their digits."""
        return None

    @abstractmethod
    def gradient(self, means: Means, frame: Frame) -> list[Real]:
        """The derivative of `value` by each mean."""

    def rounding(self, estimate: Floats, means: Means, frame: Frame) -> Floats | None:
        """How far the inputs' rounding errors can move the statistic; None to find that out by trying."""
        return None

    def compute(self, samples: Samples) -> Floats:
        return self.bind(samples).estimate

    def of_rows(self, rows: Samples) -> float:
        fit = self.bind(rows)
        return float(fit.at(fit.means, replace(fit.frame, n=np.inf))[0, 0])

    def bind(self, samples: Samples) -> SmoothFit:
        return SmoothFit(self, samples)


class Smooth(OfMeans, OnOneColumn):
    """The base of a function of means. A subclass defines `features`, `value` and `gradient`.

    It reads one `column`, unless it names other fields in `roles`. Its features get the data less their `centres`.
    """


class SmoothFit(Fit):
    """The features of each sample, whose means in a resample are all that is needed of it."""

    statistic: OfMeans

    def __init__(self, statistic: OfMeans, samples: Samples) -> None:
        super().__init__(statistic, samples)
        inputs = statistic.inputs(samples.columns)
        self.frame = Frame(statistic.centres(inputs), [data_rounding(x) for x in inputs], samples.n)
        self.features = statistic.features(*(x - c for x, c in zip(inputs, self.frame.centres, strict=True)))
        self.means = [feature.mean(axis=-1, keepdims=True) for feature in self.features]
        self.shared: tuple[SharedPass, int] | None = None  # with its own place in it

    def at(self, means: Means, frame: Frame) -> Floats:
        """The statistic where the features have these means."""
        value = self.statistic.value(means, frame)
        shift = self.statistic.shift(frame)
        return value if shift is None else value + shift

    @cached_property
    def estimate(self) -> Floats:
        return self.at(self.means, self.frame)

    @cached_property
    def rounding(self) -> Floats:
        known = self.statistic.rounding(self.estimate, self.means, self.frame)
        return super().rounding if known is None else known

    @cached_property
    def influence(self) -> Floats:
        """[E, n] each row's empirical influence on the estimate."""
        parts = zip(self.statistic.gradient(self.means, self.frame), self.features, self.means, strict=True)
        return reduce(np.add, (slope * (feature - mean) for slope, feature, mean in parts))

    @cached_property
    def se(self) -> Floats:
        # The divisor n - 1 makes this s / sqrt(n) for a mean.
        n = self.samples.n
        return np.sqrt(np.vecdot(self.influence, self.influence)[:, None] / (n * (n - 1)))

    @cached_property
    def table(self) -> Floats:
        """[E, n, F] the features, as the kernels read them."""
        return np.stack(self.features, axis=-1)

    def frame_of(self, resamples: Resamples) -> Frame:
        """The frame of the tile's experiments, with the resamples' size."""
        return replace(self.frame[resamples.tile.experiments], n=resamples.size)

    def never_stores(self, resamples: Resamples) -> bool:
        return isinstance(resamples, Streamed | LeaveOneOut | Clusters | Dirichlet)

    def evaluate(self, resamples: Resamples) -> Floats:
        frame = self.frame_of(resamples)
        means: Means
        if isinstance(resamples, Replaced):
            inputs = zip(self.statistic.inputs(resamples.columns), frame.centres, strict=True)
            features = self.statistic.features(*(x - centre[:, None] for x, centre in inputs))
            means = [np.broadcast_to(np.einsum("ebn->eb", x) / x.shape[-1], resamples.shape) for x in features]
        elif self.shared and isinstance(resamples, Streamed):
            means = self.shared[0].means(resamples, self.shared[1])
        else:
            means = resamples.means(self.table[resamples.tile.experiments])
        return self.at(means, frame)[:, None]

    @cached_property
    def _second_moments(self) -> tuple[list[Floats], Floats]:
        """The features about their own middles, then their products, as an [E, n, F + pairs] table."""
        middles = [middle(feature) for feature in self.features]
        centred = [feature - m for feature, m in zip(self.features, middles, strict=True)]
        products = [a * b for a, b in combinations_with_replacement(centred, 2)]
        return middles, np.stack([*centred, *products], axis=-1)

    def evaluate_se(self, resamples: Resamples) -> Floats:
        if isinstance(resamples, Replaced):
            return super().evaluate_se(resamples)
        (middles, table), frame = self._second_moments, self.frame_of(resamples)
        rows, width = resamples.tile.experiments, len(self.features)
        moments = resamples.means(table[rows])
        slopes = self.statistic.gradient([moments[f] + middles[f][rows] for f in range(width)], frame)
        # The variance of the influence values, as a quadratic form in the features' covariances.
        variance = scale = np.zeros(1)
        for product, (f, g) in zip(moments[width:], combinations_with_replacement(range(width), 2), strict=True):
            weight = slopes[f] * slopes[g] * (1 if f == g else 2)
            variance = variance + weight * (product - moments[f] * moments[g])
            scale = scale + np.abs(weight * product)
        variance = np.where(variance <= (8 + frame.n) * EPSILON * scale, 0, variance)
        return np.sqrt(variance / (frame.n - 1))[:, None]

    def _means_of(self, experiment: int) -> double.Experiment:
        one = slice(experiment, experiment + 1)
        value = partial(self.statistic.value, frame=self.frame[one])
        estimate = value([mean[one] for mean in self.means]).item()
        return double.Experiment(
            [feature[one] for feature in self.features], value, estimate, self.rounding[one].item()
        )

    def inner_shares(self, resamples: Resamples, inner: Inner) -> Floats | None:
        if isinstance(resamples, Uniform) and self.samples.n * inner.resamples <= double.LARGEST_COUNTS:
            return double.shares_by_matrix_product(self._means_of, resamples, inner)
        return None


def share_passes(fits: Sequence[Fit]) -> None:
    """Among fits of the same samples that will all be asked for the same resamples."""
    smooth = [fit for fit in fits if isinstance(fit, SmoothFit) and type(fit).route is Fit.route]
    if len(smooth) > 1:
        shared = SharedPass([fit.table for fit in smooth])
        for place, fit in enumerate(smooth):
            fit.shared = (shared, place)
