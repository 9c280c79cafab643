"""Which statistics and levels a user's method serves. A function that cannot tell them apart must be told."""

from collections import defaultdict
from collections.abc import Collection

import numpy as np

from covsim.contracts import Method, Statistic, require
from covsim.errors import InputError, unknown
from covsim.methods import Function
from covsim.study.catalogue import built_in_names
from covsim.study.choices import Choice, Grid


def _is_meant_for(method: Method, statistic: Choice[Statistic]) -> bool:
    return not isinstance(method, Function) or method.statistic in (None, statistic.name, statistic.label)


def rival_of(statistic: Choice[Statistic], grid: Grid) -> str | None:
    """A method that is scored against this statistic's truth, but does not use the statistic."""
    for method in grid.method:
        if _is_meant_for(method.component, statistic) and not method.component.uses_statistic:
            return method.label
    return None


class Serving:
    """Hands out levels cell by cell; `check` then sees that no function served more than it can."""

    def __init__(self, grids: Collection[Grid]) -> None:
        self.has_scenarios = len(grids) > 1
        self.has_several_levels = len({level for grid in grids for level in grid.axes.level}) > 1
        self.served: dict[tuple[str, str], set[str]] = defaultdict(set)  # the statistics of each that can serve one

    def levels(self, method: Choice[Method], statistic: Choice[Statistic], grid: Grid) -> list[float]:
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
        require(_is_meant_for(function, statistic), f"it is for {function.statistic}")
        if not function.serves_any_statistic:
            self.served[method.identity, where].add(statistic.label)
        if function.level is not None:
            require(function.level in levels, f"it is for the level {function.level:g}")
            return [function.level]
        if "level" not in function.names and self.has_several_levels:
            raise InputError(
                f"The function {method.name} has no `level` argument, so it serves one level, but the study has "
                f"several. Give it that argument, or say which with {where}.level={levels[0]:g}."
            )
        if function.own_levels and not np.isclose(function.own_levels, levels[0]).any():
            raise InputError(
                f"The function {method.name} has no `level` argument, and its own arguments suggest the level "
                f"{function.own_levels[0]:g}, not the study's {levels[0]:g}. Give it that argument; or, if it "
                f"does serve this level, say so with {where}.level={levels[0]:g}."
            )
        return levels

    def check(self) -> None:
        """Refuse a function that would be scored against the truths of several statistics."""
        for (_, where), statistics in self.served.items():
            if len(statistics) > 1:
                raise InputError(
                    f"The function in {where} names none of `statistic`, `estimate` and `replicates`, so it serves one "
                    f"statistic, but the study has {', '.join(sorted(statistics))}. "
                    f"Say which with {where}.statistic={min(statistics)}."
                )
