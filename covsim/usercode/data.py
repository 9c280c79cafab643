"""The user's arrays and DataFrames as columns, and back."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import pandas as pd

from covsim.contracts import Columns, Indices, Levels
from covsim.contracts.arrays import as_frame, has_long_integers, is_ragged

FLOAT = np.dtype(np.float64)
LONG_FRAME = 2000  # rows, from which a second copy costs more than picking each resample on its own


def plain_columns(data: object) -> Columns | None:
    """`as_columns` for an array or a dict of arrays that need no converting, quickly. None for anything else."""
    columns = {}
    for name, values in data.items() if type(data) is dict else [("x", data)]:
        if type(values) is not np.ndarray or values.ndim != 1 or type(name) is not str:
            return None
        if values.dtype is not FLOAT and values.dtype.kind not in "bU":
            return None
        columns[name] = values.copy()
    return columns


def as_columns(data: Any, numbers: Collection[str] = (), may_differ: bool = False) -> Columns:
    """An array, Series, DataFrame or mapping as 1-D columns of floats or text.

    Beside other columns, whole numbers too long for a float are labels, unless `numbers` names their column.
    With `may_differ`, a mapping's columns may have lengths of their own.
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
    if {len(shape) for shape in shapes} != {1} or (len(shapes) > 1 and not may_differ):
        wide = [name for name, column in columns.items() if column.ndim != 1]
        which = (
            f"; {wide[0]!r} is not one column, so give each of its columns a name" if len(columns) > 1 and wide else ""
        )
        raise ValueError(f"the data must be an array of one or two dimensions, or a DataFrame{which}")
    return columns


def as_column(values: Any, may_be_labels: bool) -> NDArray[Any]:
    """Floats, booleans or text. A missing value is NaN or ""."""
    kind = getattr(values, "dtype", None)
    if kind is FLOAT and not isinstance(values, np.ma.MaskedArray):
        return np.array(values)
    if getattr(kind, "kind", "") == "O" and str(kind) == "category":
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


def levels_in(data: Any) -> dict[str, list[str]] | None:
    """The categories of each column whose own order is not the sorted one; None if it has no categories at all."""
    kinds = data.dtypes.items() if hasattr(data, "columns") else ()
    if isinstance(data, Mapping):
        kinds = ((name, getattr(column, "dtype", None)) for name, column in data.items())
    found = {str(name): list(map(str, kind.categories)) for name, kind in kinds if hasattr(kind, "categories")}
    return {name: levels for name, levels in found.items() if levels != sorted(levels)} if found else None


def as_user_samples(columns: Columns, levels: Levels | None = None) -> Callable[[int], Any]:
    """A function that gives user code its own copy of a sample: an array, or a DataFrame if wider.

    A sample whose columns differ in length is a dict of arrays.
    """
    first = next(iter(columns.values()))
    if len(columns) == 1:
        return lambda row: first[row].copy()

    if is_ragged(first):
        lengths = [list(map(len, column)) for column in columns.values()]
        if any(other != lengths[0] for other in lengths):
            return lambda row: _as_one_sample({name: column[row].copy() for name, column in columns.items()})
        long = {name: np.concatenate(column.tolist()) for name, column in columns.items()}
        edges = np.cumsum([0, *lengths[0]]).tolist()
    else:
        long = {name: column.ravel() for name, column in columns.items()}
        edges = range(0, first.size + 1, first.shape[-1]) if first.size else [0] * (len(first) + 1)
    return _cutting(as_frame(long, levels or {}), edges)


def as_user_resamples(columns: Columns, levels: Levels, indices: Indices) -> Callable[[int], pd.DataFrame]:
    """Likewise for the rows `indices[S, each, m]` of wide [S, n] samples. Their text is converted only once."""
    frame = as_frame({name: column.ravel() for name, column in columns.items()}, levels)
    size = indices.shape[-1]
    rows = (indices + np.arange(0, len(frame), len(frame) // len(indices))[:, None, None]).reshape(-1, size)
    if size < LONG_FRAME:
        return _cutting(frame.take(rows.ravel()), range(0, rows.size + 1, size))

    def resample(row: int) -> pd.DataFrame:
        piece = frame.take(rows[row])
        piece.index = pd.RangeIndex(size)
        return piece

    return resample


def _cutting(frame: pd.DataFrame, edges: Sequence[int]) -> Callable[[int], pd.DataFrame]:
    """Cutting one long frame is several times quicker than building many short ones."""
    index_of = cache(pd.RangeIndex)

    def sample(row: int) -> pd.DataFrame:
        piece = frame.iloc[edges[row] : edges[row + 1]].copy()
        piece.index = index_of(edges[row + 1] - edges[row])
        return piece

    return sample


def _as_one_sample(columns: Columns) -> object:
    return pd.DataFrame(columns) if len(set(map(len, columns.values()))) == 1 else columns


def as_terms(result: Any, what: str) -> dict[str, float]:
    """A number, or a sequence or mapping of them, by term. `what` begins the message for anything else."""
    if hasattr(result, "keys"):
        return {str(key): float(value) for key, value in result.items()}
    if isinstance(result, float):
        return {"value": result}
    if result is None or np.iscomplexobj(result):
        raise TypeError(f"{what} {result!r}, not a real number")
    values: list[float] = np.ma.filled(np.ma.asarray(result, dtype=float), np.nan).ravel().tolist()
    names = getattr(result, "_fields", ["value"] if len(values) == 1 else range(len(values)))
    return dict(zip(map(str, names), values, strict=True))
