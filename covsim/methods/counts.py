"""Intervals for a proportion, as in Brown, Cai and DasGupta (2001), and for observed over expected deaths."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np
from scipy import special

from covsim.contracts import Evidence, Floats, Limits, Method, Real, Setting, require
from covsim.contracts.estimands import ObservedOverExpected, Probability
from covsim.methods.classical import on_log_scale
from covsim.methods.tails import both_tails, tail


class ForProportion(Method):
    """The base of a formula for a share of ones."""

    def check(self, setting: Setting) -> None:
        require(isinstance(setting.statistic.estimand, Probability), f"{self.kind} is for a proportion")

    @abstractmethod
    def lower(self, ones: Floats, n: int, a: Floats) -> Floats:
        """The lower limit for so many ones out of n, with the area a beyond it."""

    def limits(self, evidence: Evidence, levels: Floats) -> Limits:
        """Each is symmetric: the upper limit for the ones is one less the lower limit for the zeros."""
        n, a = evidence.samples.n, tail(levels)[..., 0]
        ones, places = np.unique(np.rint(evidence.estimate * n), return_inverse=True)
        low = self.lower(ones, n, a)
        high = 1 - self.lower(n - ones, n, a)
        return Limits(low[:, places], high[:, places])


def _wald_limit(ones: Floats, n: Real, a: Floats) -> Floats:
    p = ones / n
    return p + special.ndtri(a) * np.sqrt(p * (1 - p) / n)


class Wald(ForProportion):
    """p plus and minus z sqrt(p (1 - p) / n)."""

    def lower(self, ones: Floats, n: int, a: Floats) -> Floats:
        return _wald_limit(ones, n, a)


def score_limit(ones: Real, n: Real, z: Real) -> Floats:
    """Wilson's lower limit, the smaller root p of (ones - n p)^2 = z^2 n p (1 - p).

    It is taken as the roots' product over the larger root, so that no ones give exactly 0.
    """
    larger_root = (ones + z**2 / 2 + z * np.sqrt(ones * (n - ones) / n + z**2 / 4)) / (n + z**2)
    product = ones**2 / (n * (n + z**2))
    return product / larger_root


class Wilson(ForProportion):
    """The score interval."""

    def lower(self, ones: Floats, n: int, a: Floats) -> Floats:
        return score_limit(ones, n, -special.ndtri(a))


class AgrestiCoull(ForProportion):
    """Wald's, after adding z^2 / 2 ones and as many zeros."""

    def lower(self, ones: Floats, n: int, a: Floats) -> Floats:
        added = special.ndtri(a) ** 2
        return _wald_limit(ones + added / 2, n + added, a)


class Jeffreys(ForProportion):
    """The equal-tailed posterior interval under a beta(1/2, 1/2) prior; it reaches 0 or 1 if the sample does."""

    @property
    def revision(self) -> int:
        """Cells in format 1 stop short of 0 and 1."""
        return 1

    def lower(self, ones: Floats, n: int, a: Floats) -> Floats:
        return np.where(ones == 0, 0, special.betaincinv(ones + 0.5, n - ones + 0.5, a))


class ClopperPearson(ForProportion):
    """The exact interval, which inverts two binomial tests."""

    def lower(self, ones: Floats, n: int, a: Floats) -> Floats:
        return np.where(ones == 0, 0, special.betaincinv(ones, n - ones + 1, a))


class _Deaths(NamedTuple):
    """[E, 1] totals."""

    observed: Floats
    expected: Floats
    variance: Floats  # of the observed, if the risks are right


def _deaths(evidence: Evidence) -> _Deaths:
    died, risk = (evidence.samples.columns[name] for name in evidence.fit.statistic.estimand.columns)
    return _Deaths(*(x.sum(axis=-1, keepdims=True) for x in (died, risk, risk * (1 - risk))))


class ForOeRatio(Method):
    """The base of a formula for observed over expected deaths."""

    def check(self, setting: Setting) -> None:
        require(isinstance(setting.statistic.estimand, ObservedOverExpected), f"{self.kind} is for oe_ratio")


class OeNormal(ForOeRatio):
    """O/E plus and minus z sqrt(V) / E."""

    def limits(self, evidence: Evidence, levels: Floats) -> Limits:
        deaths = _deaths(evidence)
        low, high = evidence.estimate + special.ndtri(both_tails(levels)) * np.sqrt(deaths.variance) / deaths.expected
        return Limits(low, high)


class OeLog(ForOeRatio):
    """O/E times exp(plus and minus z sqrt(V) / O)."""

    def limits(self, evidence: Evidence, levels: Floats) -> Limits:
        deaths = _deaths(evidence)
        return on_log_scale(evidence, np.sqrt(deaths.variance) / deaths.expected, levels)


class PoissonExact(ForOeRatio):
    """Garwood's exact limits for a Poisson count O, over E."""

    def limits(self, evidence: Evidence, levels: Floats) -> Limits:
        """The a-quantile of gamma(O), and the (1 - a)-quantile of gamma(O + 1) (Garwood 1936)."""
        deaths = _deaths(evidence)
        low = np.where(deaths.observed == 0, 0, special.gammaincinv(deaths.observed, tail(levels)))
        high = special.gammainccinv(deaths.observed + 1, tail(levels))
        return Limits(low / deaths.expected, high / deaths.expected)
