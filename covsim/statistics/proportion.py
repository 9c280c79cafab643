"""The share of ones among zeros and ones."""

from functools import lru_cache
from typing import ClassVar

import numpy as np
import scipy
from numpy.typing import NDArray

from covsim import kernels
from covsim.contracts import (
    Estimand,
    Fit,
    Floats,
    Indices,
    Inner,
    Mask,
    Population,
    Resamples,
    Samples,
    Setting,
    TermBounds,
    require,
)
from covsim.contracts.estimands import Probability
from covsim.resamples import Rows, Uniform
from covsim.statistics.moments import Mean
from covsim.statistics.quantiles import draw_inner_shares
from covsim.statistics.smooth import Frame, SmoothFit

AliasTable = tuple[NDArray[np.uint64], Indices]


def is_binary(x: Floats) -> Mask:
    """Whether all values along the last axis are 0 or 1."""
    return ((x == 0) | (x == 1)).all(axis=-1)


class Proportion(Mean):
    """The share of ones in a column of zeros and ones."""

    best_methods: ClassVar[tuple[str, ...]] = ("wilson",)
    needs_counts: ClassVar[bool] = True

    @property
    def estimand(self) -> Estimand:
        return Probability(columns=tuple(self.names))

    def check(self, setting: Setting) -> None:
        law = setting.population.law(self.names[0])
        possible = law is None or (law.is_discrete and law.support[0] >= 0 and law.support[1] <= 1)
        seen = is_binary(setting.example.columns[self.names[0]]).all()
        require(possible and seen, "a proportion needs a column of zeros and ones")

    def centres(self, inputs: list[Floats]) -> list[Floats]:
        return [np.where(is_binary(x), 0.0, np.nan)[..., None] for x in inputs]

    def shift(self, frame: Frame) -> Floats | None:
        return None

    def bounds(self, population: Population) -> TermBounds:
        return (0, 1)

    def bind(self, samples: Samples) -> SmoothFit:
        return ProportionFit(self, samples)


@lru_cache(maxsize=1024)
def _binomial_table(ones: int, n: int) -> tuple[int, AliasTable]:
    """The least count that a resample may have, and a table that draws the excess over it."""
    reach = int(10 * np.sqrt(ones * (1 - ones / n)) + 40)  # the chance of any count beyond is under 1e-20
    possible = np.arange(max(ones - reach, 0), min(ones + reach, n) + 1)
    return possible[0], kernels.draws.alias_table(scipy.stats.binom.pmf(possible, n, ones / n))


class _Binomial(Rows):
    """Uniform resamples of zeros and ones, each drawn as its number of ones."""

    def __init__(self, fit: Fit, resamples: Uniform, x: Floats) -> None:
        super().__init__(fit.samples, resamples.tile)
        span, totals = self.tile.span, (x == 1).sum(axis=-1)
        self.streams = resamples.streams
        self.zero_row = x.argmin(axis=-1)
        self.one_row = x.argmax(axis=-1)
        self.ones = np.empty(self.shape)
        for total in np.unique(totals):
            least, (keep, alias) = _binomial_table(int(total), self.size)
            words = resamples.streams.words[totals == total]
            self.ones[totals == total] = least + kernels.draws.from_table(words, keep, alias, span.start, span.stop)

    def indices(self) -> Indices:
        is_one = np.arange(self.size) < self.ones[..., None]
        return np.where(is_one, self.one_row[:, None, None], self.zero_row[:, None, None]).astype(np.int32)

    def means(self, features: Floats) -> Floats:
        each = np.arange(len(features))
        of_zero = features[each, self.zero_row].T[..., None]
        of_one = features[each, self.one_row].T[..., None]
        return (self.ones * of_one + (self.size - self.ones) * of_zero) / self.size


class ProportionFit(SmoothFit):
    """Uniform resamples are drawn as their number of ones."""

    def route(self, resamples: Resamples) -> Resamples:
        if isinstance(resamples, Uniform) and resamples.size == self.samples.n:
            return _Binomial(self, resamples, self.features[0][resamples.tile.experiments])
        return resamples

    def never_stores(self, resamples: Resamples) -> bool:
        return isinstance(resamples, _Binomial) or super().never_stores(resamples)

    def inner_shares(self, resamples: Resamples, inner: Inner) -> Floats | None:
        if not isinstance(resamples, _Binomial):
            return None
        n = self.samples.n
        ones = np.rint(self.estimate[resamples.tile.experiments] * n)
        # Each distinct pair of counts, the sample's and the resample's, is worked out once.
        pairs, where = np.unique(np.nan_to_num(ones) + 1j * resamples.ones, return_inverse=True)
        in_sample, in_resample = pairs.real, pairs.imag
        below, up_to = (scipy.stats.binom.cdf(most, n, in_resample / n)[where] for most in (in_sample - 1, in_sample))
        chances = np.stack([below, up_to], axis=1)
        return draw_inner_shares(chances, resamples.streams, resamples.tile.span, inner)
