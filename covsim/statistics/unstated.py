"""What stands in for the statistic of a method that uses none."""

from functools import cached_property

import numpy as np

from covsim.contracts import Fit, Floats, Samples, Statistic


class Unstated(Statistic):
    """It only names the terms that the methods give their outcomes for."""

    named: tuple[str, ...] = ("value",)

    @property
    def terms(self) -> tuple[str, ...]:
        return self.named

    def compute(self, samples: Samples) -> Floats:
        return np.full((len(samples), len(self.named)), np.nan)

    def bind(self, samples: Samples) -> Fit:
        return _UnstatedFit(self, samples)


class _UnstatedFit(Fit):
    @cached_property
    def rounding(self) -> Floats:
        return np.zeros(self.estimate.shape)
