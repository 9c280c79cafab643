"""Names for the arrays that pass between components, and the size of a rounding error."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import pandas as pd

Floats = NDArray[np.float64]
Real = Floats | float
Mask = NDArray[np.bool_]
Numbers = NDArray[np.intp]
Indices = NDArray[np.int32]  # of rows, as the kernels draw them
Messages = NDArray[np.object_]  # a text or None in each place
Column = NDArray[Any]  # of numbers, booleans or text
Columns = dict[str, Column]
Levels = Mapping[str, Sequence[str]]  # by column of text, its categories, where their order is not the sorted one
Bounds = tuple[float, float]
Reasons = Mapping[str, Mask]  # why there is no outcome, each with a mask that broadcasts to [E, K]

EPSILON = float(np.finfo(np.float64).eps)
ROUNDING = 8 * EPSILON  # times max|x|: differences this small are ties
UNBOUNDED = (-np.inf, np.inf)


def data_rounding(x: Floats) -> Floats:
    """The rounding error of values along the last axis, which is kept with length 1."""
    return ROUNDING * np.abs(x).max(axis=-1, keepdims=True)


def has_long_integers(values: Column) -> bool:
    """Whether any has over 15 digits, so that two of them could become one float."""
    return bool(values.size) and max(-int(values.min()), int(values.max())) >= 10**15


def is_missing(column: Column) -> Mask:
    """A missing number is NaN, and missing text is empty."""
    return column == "" if column.dtype.kind == "U" else column != column


def ragged(arrays: Sequence[Column] | Column) -> Column:
    """[E] objects: a column that holds an array of any length for each experiment."""
    return np.fromiter(arrays, dtype=object, count=len(arrays))


def is_ragged(column: Column) -> bool:
    """Whether it is a batch's column of that kind, and not an [E, n] one."""
    return column.ndim == 1


def as_frame(columns: Columns, levels: Levels) -> pd.DataFrame:
    """From 1-D columns. Those with `levels` are categories, of which a formula takes the first as its reference."""
    frame = pd.DataFrame(columns)
    for name in levels.keys() & columns.keys():
        others = sorted(set(frame[name].unique()) - {*levels[name], ""})
        frame[name] = pd.Categorical(frame[name].replace("", None), [*levels[name], *others])
    return frame
