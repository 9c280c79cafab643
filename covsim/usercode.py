"""Calling other people's functions so that nothing they do can spoil a study."""

import inspect
import random
import sys
import threading
import traceback
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covsim.contracts import Columns, Incidents
from covsim.errors import describe, unknown

RAISED = "raised "  # starts the reason of every failure that is an exception in user code

_ONE_AT_A_TIME = threading.RLock()  # warnings, standard output and the global generators belong to the process


def name_of(function: Callable[..., Any]) -> str:
    name = getattr(getattr(function, "func", function), "__name__", type(function).__name__)
    return name.strip("<>")


def parameters_of(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    try:
        return dict(inspect.signature(function).parameters)
    except ValueError:  # some functions written in C do not say
        return {"sample": inspect.Parameter("sample", inspect.Parameter.POSITIONAL_ONLY)}


def required(parameters: Mapping[str, inspect.Parameter]) -> list[str]:
    return [
        name
        for name, parameter in parameters.items()
        if parameter.default is parameter.empty
        and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    ]


def check_parameters(function: Callable[..., Any], given: Mapping[str, Any]) -> None:
    """Refuse a parameter that `function` does not take."""
    parameters = parameters_of(function)
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        for name in given.keys() - parameters.keys():
            raise unknown(f"parameter of {name_of(function)}", name, parameters)


def as_columns(data: Any) -> Columns:
    """An array, Series, DataFrame or mapping as 1-D columns of floats or text."""
    if hasattr(data, "columns") or isinstance(data, Mapping):
        named = [(str(name), column) for name, column in data.items()]
    elif np.ndim(data) == 2:
        width = np.shape(data)[1]
        names = ["x", "y"][:width] if width <= 2 else [f"x{i + 1}" for i in range(width)]
        named = list(zip(names, np.asarray(data).T, strict=True))
    else:
        named = [("x", data)]
    columns = {name: _as_column(column) for name, column in named}
    shapes = {column.shape for column in columns.values()}
    if len(columns) < len(named):
        raise ValueError("two columns have the same name")
    if len(shapes) != 1 or len(shapes.pop()) != 1:
        raise ValueError("the data must be an array of one or two dimensions, or a DataFrame")
    return columns


def _as_column(values: Any) -> NDArray[Any]:
    column = np.ma.filled(values.astype(float), np.nan) if np.ma.isMA(values) else np.asarray(values)
    is_factor = str(getattr(values, "dtype", "")) == "category"
    if column.dtype.kind in "biuf" and not is_factor:
        return column if column.dtype.kind == "b" else column.astype(np.float64)
    import pandas as pd

    missing = pd.isna(column)
    kind = "text" if is_factor else pd.api.types.infer_dtype(column[~missing])
    if kind == "boolean" and not missing.any():
        return column.astype(bool)
    if kind in ("boolean", "integer", "floating", "mixed-integer-float", "decimal", "empty"):
        return np.where(missing, np.nan, column).astype(np.float64)
    return np.where(missing, "", column.astype(str))


def as_user_samples(columns: Columns) -> Callable[[int], Any]:
    """A function that gives user code its own copy of a sample: an array, or a DataFrame if wider."""
    first = next(iter(columns.values()))
    if len(columns) == 1:
        return lambda row: first[row].copy()
    import pandas as pd

    # Cutting one long frame is several times quicker than building many short ones.
    frame = pd.DataFrame({name: column.ravel() for name, column in columns.items()})
    n = first.shape[-1]
    index = pd.RangeIndex(n)

    def sample(row: int) -> Any:
        piece = frame.iloc[row * n : (row + 1) * n].copy()
        piece.index = index
        return piece

    return sample


class _GlobalGenerators:
    """Where Python's and NumPy's global generators stood before user code ran."""

    def __init__(self) -> None:
        self.python, self.numpy = random.getstate(), np.random.get_state(legacy=False)
        self.are_used = False

    def look(self) -> bool:
        states = (np.random.get_state(legacy=False), self.numpy)
        now, before = ([np.asarray(part).tobytes() for part in (*s["state"].values(), s["gauss"])] for s in states)
        self.are_used = self.are_used or now != before or random.getstate() != self.python
        return self.are_used


@contextmanager
def _contained() -> Iterator[tuple[list[warnings.WarningMessage], _GlobalGenerators]]:
    """Record warnings, keep prints off the table's stream, and give the caller's state back."""
    generators, defaults = _GlobalGenerators(), np.errstate(divide="warn", over="warn", invalid="warn", under="ignore")
    try:
        with warnings.catch_warnings(record=True) as caught, redirect_stdout(sys.stderr), defaults:
            warnings.simplefilter("always")
            yield caught, generators
    except BaseException:
        generators.look()
        raise
    finally:
        if generators.are_used:
            random.setstate(generators.python)
            np.random.set_state(generators.numpy)


def _note_failure(incidents: Incidents, experiment: int, error: BaseException) -> None:
    incidents.failures.setdefault(experiment, RAISED + describe(error))
    incidents.traceback = incidents.traceback or "".join(traceback.format_exception(error))


def call_each(call: Callable[[int], Any], seeds: Sequence[int]) -> tuple[list[Any], Incidents]:
    """`call(e)` for each experiment, or None where it raised.

    Code that draws from a global generator gets it seeded for each experiment. Seeding costs more
    than many intervals do, so it starts, from the top, only once the code is seen to need it.
    """
    with _ONE_AT_A_TIME, _contained() as (caught, generators):
        for seeded in (False, True):
            results, incidents = list[Any](), Incidents()
            for experiment, seed in enumerate(seeds):
                if seeded:
                    np.random.seed(seed)
                    random.seed(seed)
                try:
                    results.append(call(experiment))
                except MemoryError:
                    raise
                except (Exception, SystemExit) as error:
                    results.append(None)
                    _note_failure(incidents, experiment, error)
                if caught:
                    incidents.warnings[experiment] = describe(caught[0].message)  # type: ignore[arg-type]
                    caught.clear()
                if not seeded and experiment in (0, len(seeds) - 1) and generators.look():
                    break
            else:
                break
    return results, incidents
