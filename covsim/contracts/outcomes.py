"""What a method gives in each experiment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from covsim.contracts.arrays import Column, Floats, Mask, Reasons

Side = Literal["two", "lower", "upper"]  # `lower` is [low, inf), and as a test it looks for a truth over the null value
LIMITS = ("low", "high")
STANDARD = ("estimate", "se", "df", *LIMITS, "p")  # the outcomes whose meaning covsim knows
_ELSEWHERE = {  # what other programs call them, without marks
    "estimate": "est estimates b beta betahat coef coefficient param params thetahat",
    "se": "stderr stderror standarderror bse sterr",
    "low": "lo lower lwr lcl lb cilow cilower conflow lowerci",
    "high": "hi upper upr ucl ub cihigh ciupper confhigh upperci",
    "p": "pvalue pvalues pval",
}


def meant_by(name: str) -> str | None:
    """The standard outcome that a name may have been meant for, as `pvalue` may for `p`."""
    bare = "".join(filter(str.isalpha, name.lower()))
    return next((outcome for outcome, names in _ELSEWHERE.items() if bare in (outcome, *names.split())), None)


class Question(NamedTuple):
    """What a method is asked."""

    levels: Floats  # [L, 1, 1], so that they broadcast against [E, K]
    side: Side = "two"
    null_value: Floats | None = None  # [E, K]
    places: Sequence[int] | None = None  # of the terms that are wanted, if not all are

    @classmethod
    def at(cls, *levels: float, side: Side = "two", null_value: Floats | None = None) -> Question:
        """About all terms."""
        return cls(np.array(levels)[:, None, None], side, null_value)

    @property
    def two_sided_levels(self) -> Floats:
        """Those of the equal-tailed intervals that have the limits asked for: 90% for one side at 95%."""
        return self.levels.copy() if self.side == "two" else 2 * self.levels - 1


@dataclass
class Incidents:
    """What went wrong in a batch, by experiment: the first failure and the first warning of each."""

    failures: dict[int, str] = field(default_factory=dict)
    warnings: dict[int, str] = field(default_factory=dict)
    unfinished: dict[int, str] = field(default_factory=dict)  # why a statistic's resamples were cut short
    traceback: str = ""


class Outcomes:
    """Named arrays that broadcast to [L, E, K]. Each is stored under its name, and measures read it by that name.

    Parameters
    ----------
    reasons
        Why experiments fail, each with its mask.
    incidents
        What went wrong in user code, for each level.
    outermost
        The smallest tail area that was read off the replicates.
    absent
        For an outcome that only some experiments gave, the mask of the others.
    **arrays
        The outcomes: any of `estimate`, `se`, `df`, `low`, `high` and `p`, and numbers of its own.
    """

    def __init__(
        self,
        *,
        reasons: Reasons | None = None,
        incidents: Sequence[Incidents] = (),
        outermost: Floats | None = None,
        absent: Mapping[str, Mask] | None = None,
        **arrays: Column,
    ) -> None:
        self.arrays = arrays
        self.absent = absent or {}
        self.reasons = reasons or {}
        self.incidents = incidents
        self.outermost = outermost

    def __getitem__(self, name: str) -> Column:
        return self.arrays[name]

    @property
    def traceback(self) -> str:
        """Of the first exception in user code, if there was one."""
        return next((noted.traceback for noted in self.incidents if noted.traceback), "")


class Limits(Outcomes):
    """An interval's outcomes, `low` and `high`, and any `more`."""

    def __init__(
        self,
        low: Floats,
        high: Floats,
        reasons: Reasons | None = None,
        incidents: Sequence[Incidents] = (),
        outermost: Floats | None = None,
        **more: Column,
    ) -> None:
        super().__init__(reasons=reasons, incidents=incidents, outermost=outermost)
        self.arrays = {"low": low, "high": high, **more}

    @property
    def low(self) -> Floats:
        """[L, E, K] the lower limits."""
        return self.arrays["low"]

    @property
    def high(self) -> Floats:
        """[L, E, K] the upper limits."""
        return self.arrays["high"]
