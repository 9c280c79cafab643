"""A test of coverage that stops as soon as it knows.

Each claim is attacked by a product of factors whose mean is at most 1 while the claim holds. By Ville's
inequality such a product ever reaches 1/alpha with chance at most alpha, however often we look.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from covsim.contracts import Floats

FALSE_ALARM = 1e-3
MISS = 1e-2


class Decision(NamedTuple):
    """Whether it passes, and after how many experiments that was known."""

    passes: bool
    experiments: int


@dataclass(frozen=True)
class Side:
    """Tells a shortfall of `tolerance` or less from one of `detect` or more, given a stream of shortfalls."""

    tolerance: float
    detect: float
    to_fail: Floats  # stakes against "at most `tolerance`"; the products are averaged over them
    to_pass: Floats  # stakes against "at least `detect`"

    @classmethod
    def known(cls, expected: float, tolerance: float, detect: float) -> Side:
        """For shortfalls `expected` - covered. These stakes make the products Wald's likelihood ratios."""
        stakes = [
            (detect - tolerance) / (p * (1 - p)) if p > 0 else 1 / (1 - expected + tolerance)
            for p in (expected - tolerance, expected - detect)
        ]
        return cls(tolerance, detect, np.array(stakes[:1]), np.array(stakes[1:]))

    @classmethod
    def paired(cls, tolerance: float, detect: float) -> Side:
        """For shortfalls of -1, 0 or 1 against another method. The best stake depends on how often they differ."""
        stakes = np.geomspace((detect - tolerance) / 2, 0.8 / (1 + detect), 7)
        return cls(tolerance, detect, stakes, stakes)

    def decide(self, shortfalls: Floats, false_alarm: float) -> Decision | None:
        """None if it is still open."""

        def evidence(stakes: Floats, gains: Floats) -> Floats:
            with np.errstate(divide="ignore"):
                logs = np.cumsum(np.log(np.maximum(1 + stakes[:, None] * gains, 0)), axis=1)
                return logs[0] if len(stakes) == 1 else logsumexp(logs, axis=0) - np.log(len(stakes))

        fails = evidence(self.to_fail, shortfalls - self.tolerance) >= -np.log(false_alarm)
        passes = evidence(self.to_pass, self.detect - shortfalls) >= -np.log(MISS)
        at = int((fails | passes).argmax())
        return Decision(not fails[at], at + 1) if fails[at] or passes[at] else None


def decide(
    covered: Floats, expected: Floats | float, tolerance: float, detect: float, at_least: bool, cells: int = 1
) -> Decision | None:
    """`expected` is a number, or the other method's hits on the same samples. Both sides must pass."""
    sides = []
    for sign in (1,) if at_least else (1, -1):
        if isinstance(expected, np.ndarray):
            sides.append((Side.paired(tolerance, detect), sign))
        # Too much coverage is too few misses. Where there is no room to be off by `detect`, there is no test.
        elif (room := expected if sign == 1 else 1 - expected) >= detect - 1e-12:
            sides.append((Side.known(max(room, detect), tolerance, detect), sign))
    found = [side.decide(sign * (expected - covered), FALSE_ALARM / len(sides) / cells) for side, sign in sides]
    if failures := [decision for decision in found if decision and not decision.passes]:
        return min(failures)
    if None in found:
        return None
    return Decision(True, max((decision.experiments for decision in found if decision), default=1))
