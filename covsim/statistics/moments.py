"""The mean, and statistics of one column's higher moments."""

from typing import ClassVar, Literal

import numpy as np

from covsim.contracts import Estimand, Floats, Law, Population, Real, Samples, TermBounds
from covsim.contracts.estimands import Spread
from covsim.statistics.columns import Location
from covsim.statistics.smooth import Frame, Means, Smooth


class Mean(Smooth, Location):
    """The arithmetic mean."""

    def compute(self, samples: Samples) -> Floats:
        return samples.columns[self.names[0]].mean(axis=-1, keepdims=True)

    def centres(self, inputs: list[Floats]) -> list[Floats]:
        return [x.mean(axis=-1, keepdims=True) for x in inputs]

    def features(self, *centred: Floats) -> list[Floats]:
        return list(centred)

    def value(self, means: Means, frame: Frame) -> Floats:
        return means[0]

    def shift(self, frame: Frame) -> Floats | None:
        return frame.centres[0]

    def gradient(self, means: Means, frame: Frame) -> list[Real]:
        return [1.0]

    def rounding(self, estimate: Floats, means: Means, frame: Frame) -> Floats:
        return frame.roundings[0]

    def of_law(self, law: Law) -> float:
        return law.mean

    def true_se(self, population: Population, n: int) -> float | None:
        variance = population.variance_of_mean(self.names[0], n)
        return np.sqrt(variance) if variance is not None and np.isfinite(variance) else None


class _OfSpread(Smooth):
    ddof: Literal[0, 1] = 1

    def features(self, *centred: Floats) -> list[Floats]:
        return [centred[0], centred[0] ** 2]

    def _inflation(self, frame: Frame) -> Real:
        return np.divide(1, 1 - self.ddof / frame.n)

    def variance(self, means: Means, frame: Frame) -> Floats:
        """With divisor n - `ddof`."""
        variance = frame.spread(means[0], means[1])
        return variance * self._inflation(frame) if self.ddof else variance

    def variance_gradient(self, means: Means, frame: Frame) -> list[Real]:
        """The derivative of `variance` by each mean."""
        return [-2 * means[0] * self._inflation(frame), self._inflation(frame)]


class Variance(_OfSpread):
    """The variance, with divisor n - `ddof`."""

    @property
    def estimand(self) -> Estimand:
        return Spread(columns=tuple(self.names), power=2)

    def value(self, means: Means, frame: Frame) -> Floats:
        return self.variance(means, frame)

    def gradient(self, means: Means, frame: Frame) -> list[Real]:
        return self.variance_gradient(means, frame)

    def rounding(self, estimate: Floats, means: Means, frame: Frame) -> Floats:
        return frame.roundings[0] * (2 * np.sqrt(estimate) + frame.roundings[0])

    def bounds(self, population: Population) -> TermBounds:
        return (0, np.inf)


class Sd(_OfSpread):
    """The standard deviation, with divisor n - `ddof`."""

    @property
    def estimand(self) -> Estimand:
        return Spread(columns=tuple(self.names), power=1)

    def value(self, means: Means, frame: Frame) -> Floats:
        return np.sqrt(self.variance(means, frame))

    def gradient(self, means: Means, frame: Frame) -> list[Real]:
        sd = self.value(means, frame)
        # A constant sample has no spread to be unsure of: its standard error is 0, not 0/0.
        return [np.where(sd > 0, slope / (2 * sd), 0) for slope in self.variance_gradient(means, frame)]

    def rounding(self, estimate: Floats, means: Means, frame: Frame) -> Floats:
        return frame.roundings[0]

    def bounds(self, population: Population) -> TermBounds:
        return (0, np.inf)


class MeanOverSd(_OfSpread):
    """The mean divided by the standard deviation."""

    best_methods: ClassVar[tuple[str, ...]] = ("normal",)

    def value(self, means: Means, frame: Frame) -> Floats:
        mean = means[0] + frame.centres[0]
        # Over an sd of 0, the sign of a rounding error must not pick between the infinities.
        mean *= np.abs(mean) > frame.roundings[0]
        return mean / np.sqrt(self.variance(means, frame))

    def gradient(self, means: Means, frame: Frame) -> list[Real]:
        variance = self.variance(means, frame)
        first, second = self.variance_gradient(means, frame)
        through_sd = -self.value(means, frame) / (2 * variance)
        return [1 / np.sqrt(variance) + through_sd * first, through_sd * second]

    def rounding(self, estimate: Floats, means: Means, frame: Frame) -> Floats:
        return frame.roundings[0] * (1 + np.abs(estimate)) / np.sqrt(self.variance(means, frame))

    def of_law(self, law: Law) -> float:
        return law.mean / np.sqrt(law.variance) if 0 < law.variance < np.inf else np.nan


class Skewness(Smooth):
    """The third central moment over the cubed standard deviation, both with divisor n."""

    def features(self, *centred: Floats) -> list[Floats]:
        square = centred[0] ** 2
        return [centred[0], square, square * centred[0]]

    def value(self, means: Means, frame: Frame) -> Floats:
        variance = frame.spread(means[0], means[1])
        third = means[2] - means[0] * (3 * variance + means[0] ** 2)
        return np.where(variance > 0, third / (variance * np.sqrt(variance)), np.nan)

    def gradient(self, means: Means, frame: Frame) -> list[Real]:
        variance = frame.spread(means[0], means[1])
        by_third = variance**-1.5
        by_variance = -1.5 * self.value(means, frame) / variance
        first = by_third * (6 * means[0] ** 2 - 3 * means[1]) - 2 * means[0] * by_variance
        return [first, by_variance - 3 * means[0] * by_third, by_third]

    def rounding(self, estimate: Floats, means: Means, frame: Frame) -> Floats:
        return 3 * frame.roundings[0] * (1 + np.abs(estimate)) / np.sqrt(frame.spread(means[0], means[1]))

    def of_law(self, law: Law) -> float:
        _, second, third = law.moments
        return third / second**1.5 if 0 < second < np.inf else np.nan
