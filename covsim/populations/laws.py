"""One-dimensional distributions, with the exact values that serve as truths."""

import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from covsim.contracts import Floats, Law, Real
from covsim.contracts.law import SLACK
from covsim.errors import own_warning_filters

FAR_TAIL = 1e-10


class Atoms(Law):
    """Finitely many values, equally likely unless `weights` says otherwise."""

    is_discrete = has_atoms = True

    def __init__(self, values: Floats, weights: Floats | None = None) -> None:
        self.values, inverse = np.unique(values, return_inverse=True)
        mass = np.bincount(inverse, weights)
        self.weights = mass / mass.sum()
        self.cumulative = np.cumsum(mass) / mass.sum()
        self.support = (float(self.values[0]), float(self.values[-1]))

    @cached_property
    def moments(self) -> tuple[float, float, float]:
        centred = self.values - self.quantile(0.5)
        shift = np.sum(self.weights * centred)
        second, third = (float(np.sum(self.weights * (centred - shift) ** k)) for k in (2, 3))
        return float(self.quantile(0.5) + shift), second, third

    def quantile(self, p: float) -> float:
        return float(self.values[min(int(np.searchsorted(self.cumulative, p - SLACK)), len(self.values) - 1)])

    def trimmed_mean(self, cut: float) -> float:
        kept = np.diff(np.clip(self.cumulative, cut, 1 - cut), prepend=cut)
        middle = self.quantile(0.5)
        return float(middle + np.sum(kept * (self.values - middle)) / kept.sum())

    def mean_of_lesser(self) -> float:
        above = 1 - self.cumulative[:-1]
        return float(self.values[0] + np.sum(np.diff(self.values) * above**2))


class ScipyLaw(Law):
    """A `scipy.stats` family with its parameters; left unfrozen, since freezing takes a millisecond."""

    def __init__(self, family: Any, parameters: Mapping[str, float]) -> None:
        self.family = family
        self.parameters = dict(parameters)
        self.is_discrete = self.has_atoms = isinstance(family, scipy.stats.rv_discrete)
        low, high = family.support(**parameters)
        self.support = (float(low), float(high))

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
        """Independent values."""
        return np.asarray(self.family.rvs(**self.parameters, size=shape, random_state=rng), dtype=float)

    def has_moment(self, order: int) -> bool:
        """Whether the moment of this order is finite, where SciPy cannot be trusted to say."""
        return True

    def _moment(self, letter: str) -> float:
        if not self.has_moment("mvs".index(letter) + 1):
            return np.nan
        with own_warning_filters(), np.errstate(all="ignore"):
            # An integral that does not converge is a moment that we do not know.
            warnings.simplefilter("error", scipy.integrate.IntegrationWarning)
            try:
                return float(self.family.stats(**self.parameters, moments=letter))
            except scipy.integrate.IntegrationWarning:
                return np.nan

    @cached_property
    def mean(self) -> float:
        return self._moment("m")

    @cached_property
    def variance(self) -> float:
        return self._moment("v")

    @property
    def moments(self) -> tuple[float, float, float]:
        if not self.variance > 0:
            return self.mean, self.variance, 0.0 if self.variance == 0 else np.nan
        return self.mean, self.variance, self._moment("s") * self.variance**1.5

    def cdf(self, x: Real) -> Floats:
        """The distribution function."""
        return self.family.cdf(x, **self.parameters)

    def quantile(self, p: float) -> float:
        at = self.family.ppf(p - SLACK if self.is_discrete else p, **self.parameters)
        return float(max(at, self.support[0]))

    def trimmed_mean(self, cut: float) -> float:
        return self._atoms(cut).trimmed_mean(cut) if self.is_discrete and cut else super().trimmed_mean(cut)

    def mean_of_lesser(self) -> float | None:
        if not self.is_discrete:
            return super().mean_of_lesser()
        has_few_values = self.quantile(1 - FAR_TAIL) - self.quantile(FAR_TAIL) < 10**6
        return self._atoms(FAR_TAIL).mean_of_lesser() if has_few_values else None

    def _atoms(self, cut: float) -> Atoms:
        """Of a discrete law; those beyond its quantiles at `cut` and 1 - `cut` may be moved in to them."""
        values = getattr(self.family, "xk", None)
        if values is None:
            values = np.arange(self.quantile(cut), self.quantile(1 - cut) + 1)
        else:
            values = values + self.parameters.get("loc", 0)
        return Atoms(values, np.diff(self.cdf(values[:-1]), prepend=0, append=1))


def _mixed_moments(parts: Sequence[tuple[float, Sequence[float]]]) -> tuple[float, float, float]:
    """From each part's share and its `moments`."""
    mean = sum(share * m for share, (m, _, _) in parts)
    second = sum(share * (v + (m - mean) ** 2) for share, (m, v, _) in parts)
    third = sum(share * (c + 3 * v * (m - mean) + (m - mean) ** 3) for share, (m, v, c) in parts)
    return mean, second, third


class Mixture(Law):
    """A continuous law, or with probability `share` another."""

    is_discrete = has_atoms = False

    def __init__(self, main: ScipyLaw, other: ScipyLaw, share: float) -> None:
        self.parts = [(1 - share, main), (share, other)]
        self.support = (min(main.support[0], other.support[0]), max(main.support[1], other.support[1]))

    @cached_property
    def moments(self) -> tuple[float, float, float]:
        return _mixed_moments([(share, law.moments) for share, law in self.parts])

    def quantile(self, p: float) -> float:
        low, high = sorted(law.quantile(p) for _, law in self.parts)

        def excess(x: float) -> float:
            return float(sum(share * law.cdf(x) for share, law in self.parts)) - p

        if excess(low) >= 0:
            return low
        if excess(high) <= 0:
            return high
        return scipy.optimize.brentq(excess, low, high, xtol=1e-15 * (high - low))


class WithZeros(Law):
    """Zero with probability `share`, else a draw from a positive continuous law."""

    is_discrete = False
    has_atoms = True

    def __init__(self, positive: Law, share: float) -> None:
        self.positive = positive
        self.share = share
        self.support = (0.0, positive.support[1])

    @cached_property
    def moments(self) -> tuple[float, float, float]:
        return _mixed_moments([(self.share, (0, 0, 0)), (1 - self.share, self.positive.moments)])

    def quantile(self, p: float) -> float:
        return 0.0 if p <= self.share else self.positive.quantile((p - self.share) / (1 - self.share))

    def mean_of_lesser(self) -> float | None:
        lesser = self.positive.mean_of_lesser()
        return None if lesser is None else (1 - self.share) ** 2 * lesser
