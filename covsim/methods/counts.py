"""Intervals for a proportion (Brown, Cai and DasGupta 2001) and for observed over expected deaths."""

from abc import abstractmethod

import numpy as np
from scipy import special

from covsim.bootstrap.evidence import Evidence
from covsim.bootstrap.rules import both_tails, tail
from covsim.contracts import Floats, Limits, Method, Setting, require
from covsim.methods.classical import on_log_scale
from covsim.statistics import OeRatio, Proportion


class _ForProportion(Method):
    def check(self, setting: Setting) -> None:
        require(isinstance(setting.statistic, Proportion), f"{self.kind} is for a proportion")

    @abstractmethod
    def lower(self, ones: Floats, n: int, a: Floats) -> Floats: ...

    def limits(self, evidence: Evidence, levels: Floats) -> Limits:
        n = evidence.samples.n
        ones, where = np.unique(np.rint(evidence.estimate * n), return_inverse=True)
        a = tail(levels)[..., 0]
        # Each is symmetric: the upper limit for the ones is one less the lower limit for the zeros.
        return Limits(self.lower(ones, n, a)[:, where], 1 - self.lower(n - ones, n, a)[:, where])


def _wald(ones: Floats, n: Floats | int, a: Floats) -> Floats:
    p = ones / n
    return p + special.ndtri(a) * np.sqrt(p * (1 - p) / n)


class Wald(_ForProportion):
    """p plus and minus z sqrt(p (1 - p) / n)."""

    def lower(self, ones: Floats, n: int, a: Floats) -> Floats:
        return _wald(ones, n, a)


def score_limit(ones: Floats, n: Floats | int, z: Floats | float) -> Floats:
    """Wilson's lower limit: the smaller root, written as product over larger root so that no ones give exactly 0."""
    return ones**2 / n / (ones + z**2 / 2 + z * np.sqrt(ones * (n - ones) / n + z**2 / 4))


class Wilson(_ForProportion):
    """The score interval."""

    def lower(self, ones: Floats, n: int, a: Floats) -> Floats:
        return score_limit(ones, n, -special.ndtri(a))


class AgrestiCoull(_ForProportion):
    """Wald's, after adding z^2 / 2 ones and as many zeros."""

    def lower(self, ones: Floats, n: int, a: Floats) -> Floats:
        added = special.ndtri(a) ** 2
        return _wald(ones + added / 2, n + added, a)


class Jeffreys(_ForProportion):
    """The equal-tailed posterior interval under a beta(1/2, 1/2) prior; it reaches 0 or 1 if the sample does."""

    @property
    def revision(self) -> int:
        return 1

    def lower(self, ones: Floats, n: int, a: Floats) -> Floats:
        return np.where(ones == 0, 0, special.betaincinv(ones + 0.5, n - ones + 0.5, a))


class ClopperPearson(_ForProportion):
    """The exact interval, which inverts two binomial tests."""

    def lower(self, ones: Floats, n: int, a: Floats) -> Floats:
        return np.where(ones == 0, 0, special.betaincinv(ones, n - ones + 1, a))


class _ForOeRatio(Method):
    def check(self, setting: Setting) -> None:
        require(isinstance(setting.statistic, OeRatio), f"{self.kind} is for oe_ratio")

    def totals(self, evidence: Evidence) -> list[Floats]:
        """Observed deaths O, expected deaths E, and the variance V of O if the risks are right."""
        assert isinstance(evidence.fit.statistic, OeRatio)
        died, risk = evidence.fit.statistic.inputs(evidence.samples.columns)
        return [x.sum(axis=-1, keepdims=True) for x in (died, risk, risk * (1 - risk))]


class OeNormal(_ForOeRatio):
    """O/E plus and minus z sqrt(V) / E."""

    def limits(self, evidence: Evidence, levels: Floats) -> Limits:
        _, expected, variance = self.totals(evidence)
        return Limits(*(evidence.estimate + special.ndtri(both_tails(levels)) * np.sqrt(variance) / expected))


class OeLog(_ForOeRatio):
    """O/E times exp(plus and minus z sqrt(V) / O)."""

    def limits(self, evidence: Evidence, levels: Floats) -> Limits:
        _, expected, variance = self.totals(evidence)
        return on_log_scale(evidence, np.sqrt(variance) / expected, levels)


class PoissonExact(_ForOeRatio):
    """Garwood's exact limits for a Poisson count O, over E."""

    def limits(self, evidence: Evidence, levels: Floats) -> Limits:
        observed, expected, _ = self.totals(evidence)
        low = np.where(observed == 0, 0, special.gammaincinv(observed, tail(levels)))
        return Limits(low / expected, special.gammainccinv(observed + 1, tail(levels)) / expected)
