"""The user's arrays and DataFrames as columns, and back."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import pandas as pd

from covsim.contracts import Columns
from covsim.contracts.arrays import has_long_integers


def as_columns(data: Any, numbers: Collection[str] = ()) -> Columns:
    """An array, Series, DataFrame or mapping as 1-D columns of floats or text.

    Beside other columns, whole numbers too long for a float are labels, unless `numbers` names their column.
    """
    if hasattr(data, "columns") or isinstance(data, Mapping):
        named = [(str(name), column) for name, column in data.items()]
    elif np.ndim(data) == 2:
        width = np.shape(data)[1]
        names = ["x", "y"][:width] if width <= 2 else [f"x{i + 1}" for i in range(width)]
        named = list(zip(names, np.asarray(data).T, strict=True))
    else:
        named = [("x", data)]
    columns = {name: as_column(column, len(named) > 1 and name not in numbers) for name, column in named}
    shapes = {column.shape for column in columns.values()}
    if len(columns) < len(named):
        raise ValueError("two columns have the same name")
    if len(shapes) != 1 or len(shapes.pop()) != 1:
        raise ValueError("the data must be an array of one or two dimensions, or a DataFrame")
    return columns


def as_column(values: Any, may_be_labels: bool) -> NDArray[Any]:
    """Floats, booleans or text. A missing value is NaN or ""."""
    kind = getattr(values, "dtype", None)
    if str(kind) == "category":
        labels = np.append(np.asarray(kind.categories).astype(str), "")  # type: ignore[union-attr]
        return labels[np.asarray(getattr(values, "cat", values).codes)]
    if np.ma.isMA(values):
        values = np.array(values.tolist(), dtype=object)  # None where it is masked
    elif not isinstance(kind, np.dtype) and getattr(kind, "kind", "") in ("i", "u"):
        values = values.astype(object)  # pandas would turn whole numbers with gaps into floats
    column = np.asarray(values)
    if column.dtype.kind in "iu" and may_be_labels and has_long_integers(column):
        return column.astype(str)
    if column.dtype.kind in "biuf":
        return column if column.dtype.kind == "b" else column.astype(np.float64)

    missing = pd.isna(column)
    held = pd.api.types.infer_dtype(column[~missing])
    if held == "boolean" and not missing.any():
        return column.astype(bool)
    are_labels = held in ("integer", "decimal") and may_be_labels and has_long_integers(column[~missing])
    if held in ("boolean", "integer", "floating", "mixed-integer-float", "decimal", "empty") and not are_labels:
        return np.where(missing, np.nan, column).astype(np.float64)
    return np.where(missing, "", column.astype(str))


def as_user_samples(columns: Columns) -> Callable[[int], Any]:
    """A function that gives user code its own copy of a sample: an array, or a DataFrame if wider."""
    first = next(iter(columns.values()))
    if len(columns) == 1:
        return lambda row: first[row].copy()

    # Cutting one long frame is several times quicker than building many short ones.
    frame = pd.DataFrame({name: column.ravel() for name, column in columns.items()})
    n = first.shape[-1]
    index = pd.RangeIndex(n)

    def sample(row: int) -> Any:
        piece = frame.iloc[row * n : (row + 1) * n].copy()
        piece.index = index
        return piece

    return sample
