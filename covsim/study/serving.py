"""Which statistics, levels, sides and null values a user's method serves.

A function that cannot tell them apart must be told.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from covsim.contracts import Method, Side, Statistic, require
from covsim.errors import InputError, Unsuitable, unknown
from covsim.methods import Function
from covsim.study.catalogue import built_in_names
from covsim.study.choices import Choice, Grid
from covsim.study.glimpse import Glimpse
from covsim.study.labels import AT_TRUTH

LOOKS_FOR_SIDES = 20  # results from which a function is taken to be one-sided


def is_meant_for(method: Method, statistic: Choice[Statistic]) -> bool:
    """A function may have been told the one statistic that it serves."""
    return not isinstance(method, Function) or method.statistic in (None, statistic.name, statistic.label)


class Serving:
    """Hands out levels cell by cell; `check` then sees that no function served more than it can."""

    def __init__(self, grids: Collection[Grid]) -> None:
        self.has_scenarios = len(grids) > 1
        self.has_several_levels = len({level for grid in grids for level in grid.axes.level}) > 1
        self.served: dict[tuple[str, str], set[str]] = defaultdict(set)  # the statistics of each that can serve one
        self.tested: dict[str, set[object]] = defaultdict(set)  # likewise, the null values

    def levels(self, method: Choice[Method], statistic: Choice[Statistic], grid: Grid, seen: Glimpse) -> list[float]:
        """The levels at which the method serves this statistic. It raises `Unsuitable` if there are none."""
        function = method.component
        levels = grid.axes.level
        where = f"method.{method.name}"
        if not isinstance(function, Function):
            return levels
        if function.statistic is not None and not self.has_scenarios:
            names = {name for other in grid.statistic for name in (other.name, other.label)}
            if function.statistic not in (*names, *built_in_names("statistic")):
                raise unknown(f"statistic in {where}.statistic:", function.statistic, names)
        require(is_meant_for(function, statistic), f"it is for {function.statistic}")
        if not function.serves_any_statistic:
            self.served[method.identity, where].add(statistic.label)
        if function.level is not None:
            require(function.level in levels, f"it is for the level {function.level:g}")
            return [function.level]
        if "level" not in function.names and self.has_several_levels and seen.may_give_limits:
            raise InputError(
                f"The function {method.name} has no `level` argument, so it serves one level, but the study has "
                f"several. Give it that argument, or say which with {where}.level={levels[0]:g}."
            )
        if function.own_levels and not np.isclose(function.own_levels, levels[0]).any() and seen.may_give_limits:
            raise InputError(
                f"The function {method.name} has no `level` argument, and its own arguments suggest the level "
                f"{function.own_levels[0]:g}, not the study's {levels[0]:g}. Give it that argument; or, if it "
                f"does serve this level, say so with {where}.level={levels[0]:g}."
            )
        return levels

    def for_side(self, method: Choice[Method], side: Side, grid: Grid, seen: Glimpse) -> Method:
        """The method as it must be called for this side. It raises `Unsuitable` if it has nothing for that."""
        function = method.component
        if not isinstance(function, Function) or "side" in function.names or grid.axes.side == ["two"]:
            return function
        own = function.declared("side") or _side_seen(method.name, seen)
        if own != "two":
            require(own == side, f"it is for side={own}")
            return function.as_seen(seen.gives, is_one_sided=True)
        if side != "two" and seen.may_give_limits and "level" not in function.names:
            raise InputError(
                f"The function {method.name} has no `level` argument, so its limits cannot be made one-sided. Give it "
                f"that argument; or, if it is one-sided itself, say so with method.{method.name}.side={side}."
            )
        is_test_alone = "p" in seen.gives and {"low", "se"}.isdisjoint(seen.gives)
        require(side == "two" or not is_test_alone, "its p-value cannot be one-sided, as it has no argument `side`")
        return function

    def null_values(
        self, method: Choice[Method], truth: Sequence[float | None], is_drawn: bool, grid: Grid, seen: Glimpse
    ) -> list[float | str | None]:
        """Those that the method serves, where its terms have this `truth`."""
        function = method.component
        values: list[float | str | None] = list(grid.axes.null_value)
        if not isinstance(function, Function) or function.uses_null_value or values == [None]:
            return values
        own = function.declared("null_value")
        has_several = len(values) > 1 or AT_TRUTH in values or self.has_scenarios
        if (own is None and not has_several) or "p" not in seen.gives:
            return values
        at_truth: set[object] = {AT_TRUTH, "another"} if is_drawn else set(truth)
        meant = {value: at_truth if value == AT_TRUTH else {value} for value in values if value is not None}
        if own is None:
            self.tested[method.name].update(*meant.values())
            return values
        served = [value for value in values if value is None or meant[value] == {own}]
        if not served:
            raise Unsuitable(f"it is for the null value {own}")
        return served

    def check(self) -> None:
        """Refuse a function that would be scored against the truths of several statistics, or several null values."""
        for name, values in self.tested.items():
            if len(values) > 1:
                raise InputError(
                    f"The function {name} has no `null_value` argument, so its p-value is for one null value, but the "
                    f"study has several. Give it that argument, or say which, as in method.{name}.null_value=0."
                )
        for (_, where), statistics in self.served.items():
            if len(statistics) > 1:
                raise InputError(
                    f"The function in {where} names none of `statistic`, `estimate` and `replicates`, so it serves one "
                    f"statistic, but the study has {', '.join(sorted(statistics))}. "
                    f"Say which with {where}.statistic={min(statistics)}."
                )


def remarks_on(name: str, method: Method, side: Side, null_values: Collection[object], seen: Glimpse) -> list[str]:
    """Where a function's p-value may not be for what it is asked."""
    remarks = []
    if side != "two" and not method.knows_side and "p" in seen.gives:
        remarks.append(f"{name} has no argument `side`, so on one side its limits decide, and its p is not used")
    if AT_TRUTH in null_values and not method.uses_null_value and "p" in seen.gives:
        remarks.append(f"{name} has no argument `null_value`, so it is taken on trust that it tests the truth")
    return remarks


def _side_seen(name: str, seen: Glimpse) -> Side:
    """A function that always leaves the same end open is one-sided by itself."""
    if "low" not in seen.gives:
        return "two"
    ends: dict[str, set[float]] = {"low": set(), "high": set()}
    for result in seen.results(LOOKS_FOR_SIDES):
        for end in ends.keys() & result.keys():
            value = result[end]
            ends[end].update(np.ravel(list(value.values()) if isinstance(value, dict) else value).tolist())
    sides: tuple[tuple[Side, str, str], ...] = (("lower", "low", "high"), ("upper", "high", "low"))
    for side, kept, other in sides:
        if len(ends[other]) == 1 and ends[kept] != {-end for end in ends[other]}:
            (always,) = ends[other]
            if np.isinf(always):
                return side
            if len(ends[kept]) > 1:
                raise InputError(
                    f"The function {name} gives {other}={always:g} in each of its first experiments. Say whether it is "
                    f"one-sided or not, with method.{name}.side={side} or method.{name}.side=two."
                )
    return "two"
