"""Finding where a measure crosses a target, from experiments that are spent near the crossing.

A few values are tried, and the gap in which the measure crosses is halved for as long as that is easy to see. From
then on, each round fits a curve near the crossing, and gives most of its experiments to the root and the rest to
two values on either side, for the slope. The limits are Fieller's: the values at which the fit cannot be told from
the target.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from covsim.api.local_fit import Known, excess_over
from covsim.contracts import Floats, Mask, Numbers
from covsim.results.inference import Z95
from covsim.wording import number

PILOT = 100  # experiments at a value that is tried for the first time
FIRST_VALUES = 5
CLEAR = 3.0  # errors from the target
BEYOND_DOUBT = 5.0
TO_THE_SIDES = 0.1  # of a round's experiments, to each
SIDES_AT = 15  # errors of the root; the slope is then good to about a tenth
WINDOW = 4.0  # times the distance of those sides: the values that the fit takes in


@dataclass(frozen=True)
class Scale:
    """The range that is searched. Places on it run from 0 to 1."""

    low: float
    high: float
    is_whole: bool
    is_log: bool

    def place(self, value: float) -> float:
        """Of a value."""
        stretch = math.log if self.is_log else float
        return (stretch(value) - stretch(self.low)) / (stretch(self.high) - stretch(self.low))

    def value(self, place: float) -> float:
        """At a place."""
        return self.low * (self.high / self.low) ** place if self.is_log else self.low + place * (self.high - self.low)

    def nearest(self, place: float) -> float:
        """That can be run: a whole number, or one that is short enough for a label."""
        value = self.value(min(max(place, 0), 1))
        if self.is_whole:
            return round(value)
        digits = 3 - math.floor(math.log10(max(abs(value), 1e-9 * (self.high - self.low))))
        digits = max(digits, 3 - math.floor(math.log10(self.high - self.low)))
        return min(max(round(value, digits), self.low), self.high)

    def bend(self, place: float) -> float:
        """About the ratio of a measure's successive derivatives there, as it is for one that goes as 1 / n."""
        if self.is_log:
            return math.log(self.high / self.low)
        return 1 / max(min(place, 1 - place, 0.25), 1e-9)

    @property
    def first_values(self) -> list[float]:
        """Evenly spread."""
        return list(dict.fromkeys(map(self.nearest, np.linspace(0, 1, FIRST_VALUES).tolist())))


class Reading(NamedTuple):
    """The measure at one value."""

    value: float
    mcse: float


class Solution(NamedTuple):
    """With its 95% limits. Without a solution, or with limits that leave the range, it has a `reason`."""

    solution: float = math.nan
    solution_low: float = math.nan
    solution_high: float = math.nan
    reason: str | None = None


class Goal(NamedTuple):
    """What is looked for, and how hard."""

    varied: str
    measure: str
    target: float
    is_share: bool
    tolerance: float  # for half the limits' distance, over the solution
    budget: int  # of experiments


class _Points(NamedTuple):
    """What has been run, in order of place."""

    values: list[float]
    places: Floats
    measured: Floats
    mcse: Floats
    counts: Numbers
    z: Floats  # errors over the target

    def where(self, kept: Mask) -> _Points:
        values = [value for value, is_kept in zip(self.values, kept, strict=True) if is_kept]
        return _Points(values, self.places[kept], self.measured[kept], self.mcse[kept], self.counts[kept], self.z[kept])


def _are_shares(measured: Floats, mcse: Floats) -> bool:
    """Whether these are means of zeros and ones: each one's error then implies a whole number of both."""
    is_pure = mcse == 0
    with np.errstate(all="ignore"):
        count = measured * (1 - measured) / mcse**2 + 1
    numbers = np.array([count, count * measured])[:, ~is_pure]
    return bool(np.isin(measured[is_pure], (0, 1)).all() and np.allclose(numbers, numbers.round(), rtol=0, atol=1e-4))


class Search:
    """`wanted` is the experiments to have at each value before `learn` is called, until there is a `solution`.

    With `shares_samples`, the values see the same experiments, as several B do.
    """

    def __init__(self, scale: Scale, goal: Goal, shares_samples: bool = False) -> None:
        self.scale = scale
        self.goal = goal
        self.shares_samples = shares_samples
        self.wanted = dict.fromkeys(scale.first_values, PILOT)
        self.solution: Solution | None = None
        self._is_share = goal.is_share
        self._widest = 1.0  # of the fit's window; it narrows where the measure bends too much for the fit
        self._direction = 0  # 1 if the measure rises through the target; 0 until the crossing is bracketed
        self._centre = self._reach = 0.0  # the places of the root, and how far from it the sides are

    @property
    def spent(self) -> int:
        """Experiments, over all values."""
        return sum(self.wanted.values())

    def learn(self, readings: Mapping[float, Reading]) -> None:
        """From the measure at each `wanted` value."""
        values = sorted(readings)
        measured, mcse = np.array([readings[value] for value in values]).T
        counts = np.array([self.wanted[value] for value in values])
        if len(lost := np.flatnonzero(~np.isfinite(measured + mcse))):
            self.solution = Solution(reason=f"it has no {self.goal.measure} at {self._at(values[lost[0]])}")
            return
        target = self.goal.target
        self._is_share = self.goal.is_share or (0 < target < 1 and _are_shares(measured, mcse))
        errors = np.sqrt(target * (1 - target) / counts) if self._is_share else mcse
        errors = np.maximum(errors, 1e-9 * max(np.abs(measured).max(), abs(target)) or 1)
        places = np.array([self.scale.place(value) for value in values])
        points = _Points(values, places, measured, errors, counts, (measured - target) / errors)
        if self._direction:
            self._close_in(points)
        else:
            self._bracket(points)

    def _at(self, value: float) -> str:
        return f"{self.goal.varied}={number(value)}"

    def _bracket(self, points: _Points) -> None:
        z = points.z
        # For each direction and gap: how badly the values would lie if the measure crossed there.
        misfits = {
            (direction, gap): np.square(np.maximum(direction * z[:gap], 0)).sum()
            + np.square(np.minimum(direction * z[gap:], 0)).sum()
            for direction in (1, -1)
            for gap in range(len(z))
        }
        direction, gap = min(misfits, key=misfits.__getitem__)
        if misfits[direction, gap] > 25:
            self.solution = Solution(reason="it crosses the target more than once; narrow `between`")
            return
        under, over = (points.places[sign * direction * z > CLEAR] for sign in (-1, 1))
        is_unclear = np.abs(z) <= CLEAR
        if gap == 0 or not (len(under) and len(over)):
            # So far it is not clear that it crosses at all.
            if is_unclear.any() and self.spent + points.counts[is_unclear].sum() <= self.goal.budget / 2:
                self.wanted |= {points.values[at]: 2 * int(points.counts[at]) for at in np.flatnonzero(is_unclear)}
                return
            if gap == 0 or not (len(under) or len(over)):
                self.solution = Solution(reason=self._why_none(points))
                return
        before, after = points.places[gap - 1 : gap + 1]
        middle = self.scale.nearest((before + after) / 2)
        if not is_unclear[gap - 1 : gap + 1].any():
            is_narrow = self._is_within(points.values[gap - 1 : gap + 1], self.goal.tolerance / 2)
            if middle in self.wanted or is_narrow:  # it jumps across the target
                low, high = points.values[gap - 1 : gap + 1]
                self.solution = Solution(high, low, high)
            else:
                self.wanted[middle] = PILOT
            return
        self._direction = direction
        self._centre = before + (after - before) * z[gap - 1] / (z[gap - 1] - z[gap] or 1)
        self._centre = min(max(self._centre, before), after)
        self._reach = min((min(over, default=1) - max(under, default=0)) / 2, 0.25)
        self._spend(max(4 * PILOT, self.spent // 2), error=self._reach / 4)

    def _why_none(self, points: _Points) -> str:
        at = int(np.argmin(np.abs(points.measured - self.goal.target)))
        nearest = f"{number(points.measured[at], 3)} at {self._at(points.values[at])}"
        if (np.abs(points.z) <= CLEAR).any():
            return f"it is not seen to cross the target: it comes to {nearest}; widen `between`, or raise `experiments`"
        return f"it is {'over' if points.z[at] > 0 else 'under'} the target throughout, at nearest {nearest}"

    def _is_within(self, limits: Sequence[float], tolerance: float) -> bool:
        """Limits on both sides of 0 can never be, so a thousandth of the range then stands for their size."""
        low, high = limits
        least = (self.scale.high - self.scale.low) / 1000 if low < 0 < high else 0
        return high - low <= 2 * tolerance * max(abs(low + high) / 2, least)

    def _close_in(self, points: _Points) -> None:
        low, self._centre, high, slope = self._root(points)
        ends = [self.scale.value(place) for place in (self._centre, low, high)]
        given = list(ends)
        if self.scale.is_whole:  # the limits then hold both the crossing and the first whole number past it
            given = [math.ceil(ends[0] - 1e-9), math.floor(10 * ends[1] + 1e-9) / 10, math.ceil(ends[2] - 1e-9)]
        is_settled = self.scale.is_whole and math.ceil(ends[1] - 1e-9) == given[2]
        tolerance = self.goal.tolerance
        is_inside = low > 0 and high < 1
        # Rounding up may widen the limits, which is worth some more experiments but not any number of them.
        is_exact = self._is_within(ends[1:], tolerance) and (
            self._is_within(given[1:], tolerance) or self._is_within(ends[1:], 0.85 * tolerance)
        )
        room = self.goal.budget - self.spent - 2 * PILOT  # each side may be new
        if is_exact or is_settled or room < PILOT:
            reason = None if is_inside else "the limits reach an end of `between`, and the solution may lie beyond it"
            self.solution = Solution(given[0], given[1], given[2], reason)
            return
        error = (high - low) / (2 * Z95)
        self._reach = min(SIDES_AT * error, 0.25, self._widest / 2) if slope else error
        if slope > 0:
            self._reach = min(self._reach, 0.8 / slope)  # beyond that, a measure may level off
        shortfall = ((ends[2] - ends[1]) / (2 * tolerance * abs(ends[0]) or math.inf)) ** 2 - 1
        self._spend(min(int(self.spent * min(max(0.8 * shortfall, 0.04), 0.5)), room), error)

    def _spend(self, experiments: int, error: float) -> None:
        """A value that was run before is taken again if it is near enough, which keeps the values few."""
        if self.scale.is_whole:
            self._reach = max(self._reach, self.scale.place(self.scale.value(self._centre) + 1) - self._centre)
        aims = [(self._centre, 1 - 2 * TO_THE_SIDES, min(error, self._reach / 4))]
        aims += [(min(max(self._centre + side * self._reach, 0), 1), TO_THE_SIDES, self._reach / 3) for side in (-1, 1)]
        for place, share, slack in aims:
            value = min(self.wanted, key=lambda value: abs(self.scale.place(value) - place))
            if abs(self.scale.place(value) - place) > slack:
                value = self.scale.nearest(place)
            self.wanted[value] = max(self.wanted.get(value, 0) + int(share * experiments), PILOT)

    def _root(self, points: _Points) -> tuple[float, float, float, float]:
        """The places of the lower limit, the root and the upper limit; and the slope there."""
        distances = np.abs(points.places - self._centre)
        # Far from the target a measure may level off, with so small an error that it would rule the fit.
        spread = points.mcse * np.sqrt(points.counts)
        usual = np.sqrt(np.mean(spread[np.argsort(distances)[:2]] ** 2))
        z = self._direction * points.z
        points = points._replace(mcse=np.maximum(spread, usual) / np.sqrt(points.counts))
        radius = max(min(WINDOW * self._reach, self._widest), np.sort(distances)[:3].max())
        near = points.where(distances <= radius)
        grid = np.linspace(max(self._centre - radius, 0), min(self._centre + radius, 1), 4001)
        known = Known(near.places, near.measured, near.mcse, near.counts, self._is_share, self.shares_samples)
        gaps, errors, is_poor = excess_over(self.goal.target, known, grid, self._centre, self.scale.bend(self._centre))
        gaps *= self._direction
        if is_poor:
            self._widest = radius / 2
        rises = np.flatnonzero((gaps[:-1] < 0) & (gaps[1:] >= 0))
        root = rises[np.argmin(np.abs(grid[rises] - self._centre))] if len(rises) else np.argmin(np.abs(gaps))
        # Where the fit rules nothing out, the nearest value that is clearly on that side does.
        under = grid[: root + 1][(gaps < -Z95 * errors)[: root + 1]]
        over = grid[root:][(gaps > Z95 * errors)[root:]]
        low = max([*under[-1:], *points.places[(z < -CLEAR) & (points.places < grid[0])]], default=0.0)
        high = min([*over[:1], *points.places[(z > CLEAR) & (points.places > grid[-1])]], default=1.0)
        if not len(rises):  # the root lies outside the window, so far as the fit can tell
            low, high = min(low, grid[root]), max(high, grid[root])
            if gaps[root] < 0:
                high = min(points.places[(z > CLEAR) & (points.places > grid[root])], default=1.0)
            else:
                low = max(points.places[(z < -CLEAR) & (points.places < grid[root])], default=0.0)
        least = max(points.places[z < -BEYOND_DOUBT], default=0.0)
        most = min(points.places[z > BEYOND_DOUBT], default=1.0)
        if least < most and not least <= grid[root] <= most:  # the curve does not fit, so the gap is halved instead
            return least, (least + most) / 2, most, 0.0
        return low, grid[root], high, np.gradient(gaps, grid)[root]
