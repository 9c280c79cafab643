"""All that a function's compiled code would freeze, as a value that changes whenever any of that does."""

import hashlib
import sys
from contextlib import suppress
from functools import cache
from types import CodeType, FunctionType, ModuleType
from typing import TypeIs

import numpy as np

from covsim.contracts import Column

Snapshot = tuple[object, ...]
MOST_BYTES = 2**18  # of a global array
MOST_ITEMS = 100  # of a global list or tuple
LIBRARIES = {"covsim", "numba", "numpy", "pandas", "scipy", "sklearn", "statsmodels", *sys.stdlib_module_names}


def is_users_function(value: object) -> TypeIs[FunctionType]:
    """Whether it is written in Python, and not by a library whose functions never compile."""
    return isinstance(value, FunctionType) and str(value.__globals__.get("__name__")).split(".")[0] not in LIBRARIES


@cache
def _names_in(code: CodeType) -> tuple[str, ...]:
    inner = (_names_in(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return tuple(sorted(set(code.co_names).union(*inner)))


def is_small(value: tuple[object, ...] | list[object] | Column) -> bool:
    """Whether it is quick to look at for every tile. A larger one is never compiled."""
    return value.nbytes <= MOST_BYTES if isinstance(value, np.ndarray) else len(value) <= MOST_ITEMS


def snapshot(value: object, names: tuple[str, ...] = (), within: tuple[int, ...] = ()) -> Snapshot:
    """Equal for a copy in another process. Of a module, it holds the attributes that have these `names`."""
    if isinstance(value, int | float | str | np.generic):
        return type(value), repr(value)
    if id(value) in within:
        return ("cycle", within.index(id(value)))
    within = (*within, id(value))
    if isinstance(value, tuple | list) and is_small(value):
        return type(value), *(snapshot(item, names, within) for item in value)
    if isinstance(value, np.ndarray) and is_small(value):
        return type(value), value.dtype, value.shape, hashlib.sha1(value.tobytes(), usedforsecurity=False).digest()
    if isinstance(value, ModuleType):
        return value.__name__, _of_names(vars(value), names, within)
    if is_users_function(value):
        names = _names_in(value.__code__)
        held = [*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()]
        for cell in value.__closure__ or ():
            with suppress(ValueError):  # not yet set
                held.append(cell.cell_contents)
        parts = (snapshot(item, names, within) for item in held)
        return value.__code__, *parts, _of_names(value.__globals__, names, within)
    # Anything else that cannot be called is never compiled, whatever it holds.
    return type(value), id(value) if callable(value) else None


def _of_names(namespace: dict[str, object], names: tuple[str, ...], within: tuple[int, ...]) -> Snapshot:
    return tuple((name, snapshot(namespace[name], names, within)) for name in names if name in namespace)
