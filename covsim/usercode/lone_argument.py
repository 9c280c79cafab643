"""A function's only argument gets the whole sample. If it has a column's name, its author may mean that column."""

from collections.abc import Collection, Mapping

import numpy as np

ByName = Mapping[str, float]


def may_mean_a_column(argument: str, columns: Collection[str]) -> bool:
    """Of the argument that gets the whole sample."""
    return len(columns) > 1 and argument in columns


def ambiguity(
    function: str, argument: str, columns: Collection[str], on_sample: ByName | None, on_column: ByName | None
) -> str:
    """Why it must be refused, if it must: `np.mean(y)` would pool all the columns without a word.

    `on_sample` and `on_column` are what it returned for each, or None if it raised.
    """
    if not on_column or np.isnan(list(on_column.values())).all():
        return ""
    if on_sample:
        if on_sample.keys() != on_column.keys():  # such as a mean for each column
            return ""
        if np.allclose([on_sample[name] for name in on_column], list(on_column.values()), 1e-9, 0, equal_nan=True):
            return ""
    other = next(column for column in columns if column != argument)
    return (
        f"The only argument of {function} gets the whole sample, but has the name of its column {argument!r}. For that "
        f"column, name another too, as in {function}({argument}, {other}). For the whole sample, call it `sample`."
    )
