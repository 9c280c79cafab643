"""What statistics aim at, and its value, the truth.

A population that knows a truth, or a method that suits only some statistics, looks at the estimand and never at
the statistic's class or name.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from covsim.contracts.arrays import Floats, Real
from covsim.contracts.law import Law

Link = Literal["identity", "logit", "log"]


@dataclass(frozen=True)
class Truth:
    """The value of an estimand, term by term."""

    values: Floats
    mcse: Real = 0.0  # for one that was simulated
    note: str = ""
    is_drawn: bool = False  # the samples carry some terms' truths, of which `values` then has the means


@dataclass(frozen=True)
class Estimand:
    """The statistic's own value in the population, of which nothing more is known than the columns that it reads."""

    columns: tuple[str, ...] = ()

    def of_law(self, law: Law) -> Truth | None:
        """Its value, if that follows from the distribution of its first column."""
        return None


@dataclass(frozen=True, kw_only=True)
class Probability(Estimand):
    """The chance of a one, in a column of zeros and ones."""

    def of_law(self, law: Law) -> Truth | None:
        is_binary = law.is_discrete and law.support[0] >= 0 and law.support[1] <= 1
        return Truth(np.array([law.mean])) if is_binary else None


@dataclass(frozen=True, kw_only=True)
class Spread(Estimand):
    """A column's standard deviation to a `power`; the power 2 is its variance."""

    power: int

    def of_law(self, law: Law) -> Truth:
        return Truth(np.array([law.variance]) ** (self.power / 2))


@dataclass(frozen=True, kw_only=True)
class QuantileAt(Estimand):
    """A column's p-quantile."""

    p: float

    def of_law(self, law: Law) -> Truth:
        lower, upper = law.quantile(self.p), law.upper_quantile(self.p)
        note = f"the true quantile is not unique: any value from {lower:g} to {upper:g} is one; the lowest is used"
        return Truth(np.array([lower]), note=note if upper > lower else "")


@dataclass(frozen=True, kw_only=True)
class PearsonCorrelation(Estimand):
    """The correlation of two columns."""


@dataclass(frozen=True, kw_only=True)
class Inequality(Estimand):
    """Gini's index of a column, which is meant for amounts that are not negative."""


@dataclass(frozen=True, kw_only=True)
class RankCorrelation(Estimand):
    """Spearman's correlation of two columns."""


@dataclass(frozen=True, kw_only=True)
class AreaUnderCurve(Estimand):
    """For the columns (label, score): the chance that a one has a higher score than a zero."""


@dataclass(frozen=True, kw_only=True)
class FScore(Estimand):
    """F1 for the columns (label, score), where a score of at least `threshold` predicts a one."""

    threshold: float


@dataclass(frozen=True, kw_only=True)
class MeanRatio(Estimand):
    """One column's mean over another's."""


@dataclass(frozen=True, kw_only=True)
class DifferenceOfMeans(Estimand):
    """A column's mean in one group, less that in another."""


@dataclass(frozen=True, kw_only=True)
class ObservedOverExpected(Estimand):
    """The rate of events in one column over the mean of their risks in another."""


@dataclass(frozen=True, kw_only=True)
class Coefficients(Estimand):
    """Those of a generalised linear model."""

    formula: str
    link: Link
    response: str
    terms: tuple[str, ...]
    is_plain: bool  # it has neither offset nor trials


@dataclass(frozen=True, kw_only=True)
class CurveParameters(Estimand):
    """Those of a curve through the columns (x, y)."""

    curve: str | None  # a built-in one's name


@dataclass(frozen=True, kw_only=True)
class KineticParameters(Estimand):
    """Those of a pharmacokinetic model for the columns (subject, time, dose, concentration)."""

    terms: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class GroupEffects(Estimand):
    """Something that follows from logistic models with a random intercept for each `group`."""

    group: str
    is_plain: bool  # they have neither offset nor trials


@dataclass(frozen=True, kw_only=True)
class MixedTerms(GroupEffects):
    """One such model's coefficients, the sd of its effects, and each effect."""

    response: str
    coefficients: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class LeagueTerms(GroupEffects):
    """The league table of the groups' effects on the `indicators`."""

    indicators: tuple[str, ...]
