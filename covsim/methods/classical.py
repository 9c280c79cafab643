"""Intervals from a standard error or from normal theory."""

from abc import abstractmethod
from dataclasses import replace
from typing import ClassVar, Literal

import numpy as np
import scipy
from scipy import special

from covsim.bootstrap.evidence import Evidence
from covsim.bootstrap.rules import both_tails, tail
from covsim.contracts import Floats, Limits, Method, Setting, require
from covsim.statistics import Correlation, Sd, Variance
from covsim.statistics.quantiles import OneQuantile, QuantileFit


class ChoosesErrors(Method):
    errors: Literal["model", "hc3", "cluster"] | None = None  # for a regression

    def check(self, setting: Setting) -> None:
        kinds, design, scheme = setting.statistic.error_kinds, setting.example.design, setting.scheme
        require(self.errors in (None, *kinds), f"{self.errors} errors are for a regression")
        if self.errors == "cluster":
            require(design.cluster, "cluster-robust errors need a population with clusters")
            kept = scheme is None or scheme.shared_column(setting.example) == design.cluster
            require(kept, "cluster-robust errors need a scheme that keeps the clusters whole")


class _FromSe(ChoosesErrors):
    def check(self, setting: Setting) -> None:
        super().check(setting)
        require(setting.statistic.has_se, f"{self.kind} needs an analytic standard error, and this statistic has none")

    def limits(self, evidence: Evidence, levels: Floats) -> Limits:
        limits = self.from_se(evidence, evidence.se_of(self.errors), levels)
        return replace(limits, reasons={**evidence.fit.with_errors(self.errors).why_no_se, **limits.reasons})

    @abstractmethod
    def from_se(self, evidence: Evidence, se: Floats, levels: Floats) -> Limits: ...


def on_log_scale(evidence: Evidence, se: Floats, levels: Floats) -> Limits:
    low, high = evidence.estimate * np.exp(special.ndtri(both_tails(levels)) * se / evidence.estimate)
    return Limits(low, high, {"the estimate is not positive": evidence.estimate <= evidence.rounding})


class Z(_FromSe):
    """The estimate plus and minus z standard errors."""

    def from_se(self, evidence: Evidence, se: Floats, levels: Floats) -> Limits:
        return Limits(*(evidence.estimate + special.ndtri(both_tails(levels)) * se))


class T(_FromSe):
    """The estimate plus and minus t standard errors; Welch's for two groups."""

    def from_se(self, evidence: Evidence, se: Floats, levels: Floats) -> Limits:
        freedom = evidence.fit.with_errors(self.errors).degrees_of_freedom
        margin = -special.stdtrit(freedom, tail(levels)) * se
        return Limits(evidence.estimate - margin, evidence.estimate + margin)


class LogZ(_FromSe):
    """The z interval for the logarithm of a positive statistic, transformed back."""

    def from_se(self, evidence: Evidence, se: Floats, levels: Floats) -> Limits:
        return on_log_scale(evidence, se, levels)


class Oracle(Method):
    """The estimate plus and minus z true standard errors: a yardstick for width."""

    is_yardstick: ClassVar[bool] = True

    def check(self, setting: Setting) -> None:
        is_altered = setting.population.outgrew_its_truth or setting.statistic.outgrew_its_truth
        known = not is_altered and setting.statistic.true_se(setting.population, setting.example.n) is not None
        require(known, "the population does not know this statistic's true standard error")

    def limits(self, evidence: Evidence, levels: Floats) -> Limits:
        return Limits(*(evidence.estimate + special.ndtri(both_tails(levels)) * evidence.true_se))


class ChiSquare(Method):
    """For the variance or sd of normal data."""

    def check(self, setting: Setting) -> None:
        require(isinstance(setting.statistic, Variance | Sd), "chi_square is for a variance or sd")

    def limits(self, evidence: Evidence, levels: Floats) -> Limits:
        n, statistic = evidence.samples.n, evidence.fit.statistic
        assert isinstance(statistic, Variance | Sd)
        factor = (n - statistic.ddof) / special.chdtri(n - 1, both_tails(levels))
        return Limits(*(evidence.estimate * (np.sqrt(factor) if isinstance(statistic, Sd) else factor)))


class FisherZ(Method):
    """For the correlation of bivariate normal data."""

    def check(self, setting: Setting) -> None:
        require(isinstance(setting.statistic, Correlation), "fisher_z is for a correlation")
        require(setting.example.n > 3, "fisher_z needs n over 3")

    def limits(self, evidence: Evidence, levels: Floats) -> Limits:
        margins = special.ndtri(both_tails(levels)) / np.sqrt(evidence.samples.n - 3)
        return Limits(*np.tanh(np.arctanh(evidence.estimate) + margins))


class OrderStatistic(Method):
    """For a quantile: the narrowest ranks whose binomial tails each hold at most a."""

    def check(self, setting: Setting) -> None:
        require(isinstance(setting.statistic, OneQuantile), "order_statistic is for a quantile")

    def limits(self, evidence: Evidence, levels: Floats) -> Limits:
        fit, n = evidence.fit, evidence.samples.n
        assert isinstance(fit, QuantileFit)
        a, p = tail(levels).ravel() * (1 + 1e-12), fit.statistic.p
        # The r-th smallest lies above the quantile when fewer than r values lie at or under it.
        from_below, from_above = (scipy.stats.binom.ppf(a, n, share).astype(int) for share in (p, 1 - p))
        padded = np.pad(fit.ordered, ((0, 0), (1, 1)), constant_values=((0, 0), (-np.inf, np.inf)))
        return Limits(padded.T[from_below, :, None], padded.T[n + 1 - from_above, :, None])
