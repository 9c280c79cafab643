"""Intervals from a standard error or from normal theory."""

from abc import abstractmethod
from typing import ClassVar, Literal, cast

import numpy as np
import scipy
from scipy import special

from covsim.contracts import Evidence, Floats, Limits, Method, Outcomes, Setting, require
from covsim.contracts.estimands import PearsonCorrelation, QuantileAt, Spread
from covsim.methods.tails import both_tails, tail


class ChoosesErrors(Method):
    """A method that can use any kind of a regression's standard errors."""

    errors: Literal["model", "hc3", "cluster"] | None = None

    def check(self, setting: Setting) -> None:
        require(self.errors in (None, *setting.statistic.error_kinds), f"{self.errors} errors are for a regression")
        if self.errors == "cluster":
            cluster, scheme = setting.example.design.cluster, setting.scheme
            require(cluster, "cluster-robust errors need a population with clusters")
            are_kept = scheme is None or scheme.shared_column(setting.example) == cluster
            require(are_kept, "cluster-robust errors need a scheme that keeps the clusters whole")


def require_se(setting: Setting, what: str) -> None:
    """Skip a statistic that has no analytic standard error."""
    require(setting.statistic.has_se, f"{what} needs an analytic standard error, and this statistic has none")


class Estimate(Method):
    """The statistic's estimate alone, for comparing estimators."""

    def outcomes(self, evidence: Evidence, levels: Floats) -> Outcomes:
        return Outcomes(estimate=evidence.estimate)


class _FromSe(ChoosesErrors):
    def check(self, setting: Setting) -> None:
        super().check(setting)
        require_se(setting, self.kind)

    def limits(self, evidence: Evidence, levels: Floats) -> Limits:
        se = evidence.se_of(self.errors)
        limits = self.from_se(evidence, se, levels)
        limits.arrays["se"] = se
        limits.reasons = {**evidence.fit.with_errors(self.errors).why_no_se, **limits.reasons}
        return limits

    @abstractmethod
    def from_se(self, evidence: Evidence, se: Floats, levels: Floats) -> Limits:
        """The limits, given the analytic standard error."""


def on_log_scale(evidence: Evidence, se: Floats, levels: Floats) -> Limits:
    """t exp(z se / t), since by the delta method the logarithm of t has the standard error se / t."""
    low, high = evidence.estimate * np.exp(special.ndtri(both_tails(levels)) * se / evidence.estimate)
    return Limits(low, high, {"the estimate is not positive": evidence.estimate <= evidence.rounding})


class Z(_FromSe):
    """The estimate plus and minus z standard errors."""

    def from_se(self, evidence: Evidence, se: Floats, levels: Floats) -> Limits:
        low, high = evidence.estimate + special.ndtri(both_tails(levels)) * se
        return Limits(low, high)


class T(_FromSe):
    """The estimate plus and minus t standard errors; Welch's for two groups."""

    def from_se(self, evidence: Evidence, se: Floats, levels: Floats) -> Limits:
        degrees_of_freedom = evidence.fit.with_errors(self.errors).degrees_of_freedom
        margin = -special.stdtrit(degrees_of_freedom, tail(levels)) * se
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
        is_known = not is_altered and setting.statistic.true_se(setting.population, setting.example.n) is not None
        require(is_known, "the population does not know this statistic's true standard error")

    def limits(self, evidence: Evidence, levels: Floats) -> Limits:
        low, high = evidence.estimate + special.ndtri(both_tails(levels)) * evidence.true_se
        return Limits(low, high)


class ChiSquare(Method):
    """For the variance or sd of normal data."""

    def check(self, setting: Setting) -> None:
        require(isinstance(setting.statistic.estimand, Spread), "chi_square is for a variance or sd")

    def limits(self, evidence: Evidence, levels: Floats) -> Limits:
        """The sum of squares over the true variance is chi-square on n - 1 degrees of freedom."""
        estimand = cast(Spread, evidence.fit.statistic.estimand)
        n = evidence.samples.n
        x = evidence.samples.columns[estimand.columns[0]]
        sum_of_squares = n * np.var(x - x[:, :1], axis=1, keepdims=True)  # exactly 0 for a constant sample
        variances = sum_of_squares / special.chdtri(n - 1, both_tails(levels))
        low, high = variances ** (estimand.power / 2)
        return Limits(low, high)


class FisherZ(Method):
    """For the correlation of bivariate normal data."""

    def check(self, setting: Setting) -> None:
        require(isinstance(setting.statistic.estimand, PearsonCorrelation), "fisher_z is for a correlation")
        require(setting.example.n > 3, "fisher_z needs n over 3")

    def limits(self, evidence: Evidence, levels: Floats) -> Limits:
        """arctanh(r) is nearly normal, with the variance 1 / (n - 3) (Fisher 1921)."""
        margins = special.ndtri(both_tails(levels)) / np.sqrt(evidence.samples.n - 3)
        low, high = np.tanh(np.arctanh(evidence.estimate) + margins)
        return Limits(low, high)


class OrderStatistic(Method):
    """For a quantile: the narrowest ranks whose binomial tails each hold at most a."""

    def check(self, setting: Setting) -> None:
        require(isinstance(setting.statistic.estimand, QuantileAt), "order_statistic is for a quantile")

    def limits(self, evidence: Evidence, levels: Floats) -> Limits:
        """The r-th smallest value lies above the quantile when fewer than r values lie at or under it."""
        estimand = cast(QuantileAt, evidence.fit.statistic.estimand)
        n = evidence.samples.n
        a = tail(levels).ravel() * (1 + 1e-12)  # a tail that equals a, but for rounding, holds at most a
        from_below = scipy.stats.binom.ppf(a, n, estimand.p).astype(int)
        from_above = scipy.stats.binom.ppf(a, n, 1 - estimand.p).astype(int)
        # The ranks 0 and n + 1 stand for no limit.
        by_rank = np.empty((n + 2, len(evidence.samples), 1))
        by_rank[0] = -np.inf
        by_rank[-1] = np.inf
        by_rank[1:-1, :, 0] = np.sort(evidence.samples.columns[estimand.columns[0]], axis=1).T
        return Limits(by_rank[from_below], by_rank[n + 1 - from_above])
