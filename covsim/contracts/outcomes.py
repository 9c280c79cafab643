"""What a method gives in each experiment."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from covsim.contracts.arrays import Column, Floats, Reasons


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
    **arrays
        The outcomes, such as `low`, `high` and `estimate`.
    """

    def __init__(
        self,
        *,
        reasons: Reasons | None = None,
        incidents: Sequence[Incidents] = (),
        outermost: Floats | None = None,
        **arrays: Column,
    ) -> None:
        self.arrays = arrays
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
        super().__init__(reasons=reasons, incidents=incidents, outermost=outermost, low=low, high=high, **more)

    @property
    def low(self) -> Floats:
        """[L, E, K] the lower limits."""
        return self.arrays["low"]

    @property
    def high(self) -> Floats:
        """[L, E, K] the upper limits."""
        return self.arrays["high"]
