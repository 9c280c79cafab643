"""What this process knows of each function: whether it compiles, whether that is worth it, and whether it is right."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from types import CodeType

import numpy as np

from covsim.compiling.obstacle import Obstacle
from covsim.compiling.snapshot import Snapshot, is_small, snapshot
from covsim.contracts import Column, UserFunction
lazy from covsim.compiling.loop import Loop

COMPILING_SECONDS = 2.0  # about what a usual function takes, with numba's own start
MOST_VALUES_LOST = 2**23  # to calls that raise: some hundreds of MB
MOST_PROGRAMS = 1000

_programs: dict[Hashable, Program] = {}
_compilations: Counter[CodeType | None] = Counter()


@dataclass
class Program:
    """A function with its globals as they now are, for parameters of certain types."""

    function: UserFunction
    takes_rows: bool
    terms: tuple[str, ...]
    # By the types of the columns. In quotes, since a dataclass would otherwise import numba to read it.
    loops: "dict[tuple[str, ...], Loop]" = field(default_factory=dict)  # noqa: UP037
    obstacle: str = ""
    is_wrong: bool = False
    is_quicker: dict[Hashable, bool] = field(default_factory=dict)  # for each trial that it has passed
    plain_seconds: float = 0.0  # that compiling might have saved so far
    unchecked: int = 0  # compiled values since the last check
    checks: int = 0

    def is_worth_compiling(self, seconds_ahead: float) -> bool:
        """Each further version of one function must save more, in case its globals keep changing."""
        price = COMPILING_SECONDS * (1 + _compilations[getattr(self.function, "__code__", None)])
        return bool(self.loops) or max(seconds_ahead, self.plain_seconds) > price

    def loop_for(self, columns: Sequence[Column], parameters: Mapping[str, object]) -> Loop | None:
        """Compiled at the first need; None once there is an `obstacle`."""
        kinds = tuple(column.dtype.kind for column in columns)
        if sum(loop.values_lost for loop in self.loops.values()) > MOST_VALUES_LOST:
            self.obstacle = "it raises on too many resamples"
        if set(kinds) - {"f", "b"}:
            self.obstacle = "a column of text is not compiled; code it as numbers, or as true and false"
        if not self.obstacle and kinds not in self.loops:
            _compilations[getattr(self.function, "__code__", None)] += 1
            try:
                self.loops[kinds] = Loop(self.function, columns, parameters, self.takes_rows, self.terms)
            except Obstacle as obstacle:
                self.obstacle = str(obstacle)
        return None if self.obstacle else self.loops[kinds]


def without_partial(function: UserFunction, parameters: Mapping[str, object]) -> tuple[UserFunction, dict[str, object]]:
    """With the keywords of a `functools.partial` among the parameters."""
    if isinstance(function, partial) and not function.args:
        return function.func, {**function.keywords, **parameters}
    return function, dict(parameters)


def program_for(
    function: UserFunction, parameters: Mapping[str, object], takes_rows: bool, terms: tuple[str, ...]
) -> Program:
    """The same one for a copy of the function, such as a worker is sent for each part of a study."""
    key = (snapshot(function), tuple(parameters), _types_of(list(parameters.values())), takes_rows, terms)
    if key not in _programs:
        if len(_programs) >= MOST_PROGRAMS:
            _programs.clear()
        _programs[key] = Program(function, takes_rows, terms)
    _programs[key].function = function  # the globals of an earlier copy may have changed since
    return _programs[key]


def _types_of(value: object) -> Snapshot:
    """Numbers and arrays are handed over at each call, so a sweep of them needs one compilation."""
    if (type(value) is tuple or type(value) is list) and is_small(value):
        return tuple(map(_types_of, value))
    if type(value) is np.ndarray and is_small(value):
        return value.dtype, value.ndim
    if isinstance(value, float | str) or (type(value) is int and abs(value) < 2**53):
        return (type(value),)
    return snapshot(value)
