"""What a population can say of one column's distribution."""

from abc import ABC, abstractmethod

import scipy

from covsim.contracts.arrays import Bounds

SLACK = 1e-12  # probabilities this close are equal but for rounding


class Law(ABC):
    """A distribution of one variable, with the exact values that serve as truths.

    A moment that does not exist is NaN or infinite.
    """

    support: Bounds
    is_discrete: bool
    has_atoms: bool

    @property
    @abstractmethod
    def moments(self) -> tuple[float, float, float]:
        """The mean, and the second and third central moments."""

    @abstractmethod
    def quantile(self, p: float) -> float:
        """The lower p-quantile."""

    @property
    def mean(self) -> float:
        """The first of `moments`."""
        return self.moments[0]

    @property
    def variance(self) -> float:
        """The second of `moments`."""
        return self.moments[1]

    def upper_quantile(self, p: float) -> float:
        """The largest p-quantile; it differs from the lower where a discrete law's steps meet p exactly."""
        return self.quantile(min(p + 2 * SLACK, 1)) if self.is_discrete else self.quantile(p)

    def trimmed_mean(self, cut: float) -> float:
        """The mean of the quantile function between `cut` and 1 - `cut`."""
        if cut == 0:
            return self.mean
        # Around the median and in units of the range, so that the accuracy is free of units.
        median = self.quantile(0.5)
        width = self.quantile(1 - cut) - self.quantile(cut)
        area, _ = scipy.integrate.quad(
            lambda p: (self.quantile(p) - median) / (width or 1), cut, 1 - cut, epsabs=1e-10, limit=500
        )
        return median + width * area / (1 - 2 * cut)

    def mean_of_lesser(self) -> float | None:
        """The mean of the lesser of two independent values, which gives Gini's index; None if it is not known."""
        if self.is_discrete:
            return None
        median = self.quantile(0.5)
        width = self.quantile(0.99) - self.quantile(0.01)
        area, error, *_ = scipy.integrate.quad(
            lambda p: 2 * (1 - p) * (self.quantile(p) - median) / width, 0, 1, epsabs=1e-11, limit=500, full_output=True
        )
        return median + width * area if error < 1e-8 else None
