"""From a value in each experiment to one number, with its Monte Carlo error (Morris, White and Crowther 2019).

Experiments come in blocks, so that memory stays small. A NaN does not count. Enumerated samples come with
weights, and their numbers have no error.
"""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np

from covsim.contracts import Column, Floats, Real
from covsim.results.inference import Z95


class Measured(NamedTuple):
    """[K] each."""

    value: Floats
    mcse: Floats


def total(values: Column, weights: Floats | None) -> Floats:
    """[K] the sum over experiments."""
    return (values if weights is None else values * weights).sum(axis=0)


class Reducer(ABC):
    """Takes a cell's blocks one after another."""

    is_mean: ClassVar[bool] = False  # of the values, so that it can be compared in pairs and pooled over terms
    is_exact = False

    @abstractmethod
    def add(self, values: Column, weights: Floats | None = None) -> None:
        """`values[E, K]`, and for enumerated samples `weights[E, 1]`."""

    @abstractmethod
    def result(self) -> Measured:
        """For all that has been added."""


class Share(Reducer):
    """Of the experiments in which something happened, with the binomial error."""

    is_mean: ClassVar[bool] = True
    hits: Real = 0.0
    among: Real = 0.0

    def add(self, values: Column, weights: Floats | None = None) -> None:
        self.is_exact = weights is not None
        if values.dtype.kind == "b":
            self.among = self.among + (len(values) if weights is None else weights.sum())
        else:
            self.among = self.among + total(~np.isnan(values), weights)
            values = values > 0
        self.hits = self.hits + total(values, weights)

    def result(self) -> Measured:
        share = np.minimum(np.divide(self.hits, self.among), 1)
        return Measured(share, 0 * share if self.is_exact else np.sqrt(share * (1 - share) / self.among))


class Average(Reducer):
    """The mean, with the error sd / sqrt(R). Blocks merge by the formula of Chan, Golub and LeVeque (1983)."""

    is_mean: ClassVar[bool] = True
    count: Real = 0.0  # or the sum of the weights
    sum: Real = 0.0
    squares: Real = 0.0  # about the mean
    has_blocks = False

    def add(self, values: Column, weights: Floats | None = None) -> None:
        self.is_exact = weights is not None
        missing = np.isnan(values)
        has_gaps = missing.any()
        if has_gaps:
            values = np.where(missing, 0, values)
        count = total(~missing, weights) if has_gaps or self.is_exact else len(values)
        summed = total(values, weights)
        apart = values - summed / count
        squares = total(np.square(np.where(missing, 0, apart) if has_gaps else apart), weights)
        if self.has_blocks:
            between = (summed / count - self.mean) ** 2 * (count * self.count / (count + self.count))
            squares = self.squares + squares + np.where(count * self.count > 0, between, 0)
        self.has_blocks = True
        self.squares = squares
        self.count = self.count + count
        self.sum = self.sum + summed

    @property
    def mean(self) -> Floats:
        """So far."""
        return np.divide(self.sum, self.count)

    def result(self) -> Measured:
        mean = self.mean
        if self.is_exact:
            return Measured(mean, 0 * np.abs(mean))
        variance = self.squares / np.maximum(self.count - 1, 0)
        return Measured(mean, np.sqrt(variance / self.count))


class RootOfAverage(Average):
    """The square root of the mean, with its error by the delta method."""

    is_mean: ClassVar[bool] = False

    def result(self) -> Measured:
        mean, mcse = super().result()
        root = np.sqrt(mean)
        return Measured(root, np.where(root == 0, 0, mcse / (2 * root)))


class StandardDeviation(Average):
    """From values that are squared deviations from their mean. Its error needs no normality.

    A variance s^2 has the squared relative error (m4 / s^4 - (R - 3) / (R - 1)) / R, and its root half that error.
    """

    is_mean: ClassVar[bool] = False

    def result(self) -> Measured:
        if self.is_exact:
            return Measured(np.sqrt(self.mean), 0 * self.mean)
        R = np.asarray(self.count)
        variance = self.sum / np.maximum(R - 1, 0)
        fourth_moment = self.squares / R + self.mean**2
        relative_error = np.sqrt(np.maximum(fourth_moment / variance**2 - (R - 3) / (R - 1), 0) / R)
        sd = np.sqrt(variance)
        return Measured(sd, np.where(sd == 0, 0, sd * relative_error / 2))


def weighted_quantile(values: Floats, chances: Floats, p: float) -> float:
    """Of the values that are not NaN."""
    known = ~np.isnan(values)
    if not known.any():
        return np.nan
    return float(np.quantile(values[known], p, weights=chances[known], method="inverted_cdf"))


class Middle(Reducer):
    """The median. Its error comes from the order statistics that would bound a 95% interval for it.

    It must hold all the values.
    """

    def __init__(self) -> None:
        self.blocks: list[Floats] = []
        self.weights: list[Floats] = []

    def add(self, values: Column, weights: Floats | None = None) -> None:
        self.blocks.append(values)
        if weights is not None:
            self.weights.append(weights[:, 0])

    def result(self) -> Measured:
        values = self._all_values()
        if self.weights:
            medians = np.array([weighted_quantile(column, np.concatenate(self.weights), 0.5) for column in values.T])
            return Measured(medians, np.zeros(len(medians)))
        values.sort(axis=0)
        count = (~np.isnan(values)).sum(axis=0)
        middle, reach = (count - 1) / 2, Z95 * np.sqrt(count) / 2
        places = np.array([np.floor(middle), np.ceil(middle), np.rint(middle - reach), np.rint(middle + reach)])
        lower, upper, least, most = np.take_along_axis(values, places.clip(0, np.maximum(count - 1, 0)).astype(int), 0)
        return Measured((lower + upper) / 2, np.where(count > 1, (most - least) / (2 * Z95), np.nan))

    def _all_values(self) -> Floats:
        """Each block is let go as soon as it is copied, so that memory does not hold the values twice."""
        stop = sum(map(len, self.blocks))
        values = np.empty((stop, self.blocks[0].shape[1]))
        while self.blocks:
            block = self.blocks.pop()
            values[stop - len(block) : stop] = block
            stop -= len(block)
        self.blocks = [values]
        return values
