"""The columns of a scored table that are factors of its design, or may be."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from covsim.errors import InputError, unknown
from covsim.files.header import is_same_name
from covsim.study.spelling import reading

LEVELS = "(levels)"  # the column that holds each row's (factor, value) pairs
_NUMBERING = re.compile(
    r"(dataset|rep|repno|replicate|replication|repetition|sim|simulation|run|iter|iteration)([_. ]?(id|no))?"
)
FEW = 10  # a column of numbers with more values than this, and a value seen once, is a measurement

Levels = tuple[tuple[str, object], ...]


def _value(cell: object) -> object:
    """A number where that loses nothing, so that a factor can be an axis of the figures."""
    if pd.isna(cell):
        return ""
    text = str(cell)
    number = reading(text)
    return number if number is not None and str(number) == text and text not in ("inf", "-inf", "nan") else text


def with_factors(rows: pd.DataFrame, others: pd.DataFrame, by: Sequence[str], origin: str) -> pd.DataFrame:
    """`rows` with the column `LEVELS`."""
    columns = others.assign(truth=rows.get("truth"))
    named = {}
    for name in by:
        found = [other for other in columns if other == name] or [
            other for other in columns if is_same_name(other, name)
        ]
        if found:
            named[name] = columns[found[0]]
        elif name not in rows:
            raise unknown(f"column of {origin} in by:", name, columns)
    return rows.assign(**{LEVELS: _levels(pd.DataFrame(named, rows.index))})


def _levels(factors: pd.DataFrame) -> pd.Categorical:
    """Each row's `Levels`. A table may have millions of rows, so each combination is read only once."""
    if factors.columns.empty:
        return pd.Categorical.from_codes(np.zeros(len(factors), int), pd.Index([()], tupleize_cols=False))
    combination = factors.groupby(list(factors), dropna=False, sort=False).ngroup()
    distinct = factors[~combination.duplicated()].itertuples(index=False, name=None)
    read = [tuple(zip(factors, map(_value, values), strict=True)) for values in distinct]
    codes, levels = pd.Index(read, tupleize_cols=False).factorize()
    return pd.Categorical.from_codes(codes[combination], levels)


def label(population: str, levels: Levels) -> str:
    """As a swept parameter shows in a population's label."""
    values = ", ".join(f"{factor}={value}" for factor, value in levels)
    if not values:
        return population
    return values if population == "unknown" else f"{population}({values})"


def numbered(rows: pd.DataFrame, others: pd.DataFrame, cells: pd.Series, pool: Sequence[str]) -> pd.DataFrame:
    """With `experiment`, if a column is seen to number the experiments. It may start anew in each pooled value."""
    if "sample" in rows:
        return rows
    pooled = [others[name] for name in others if any(is_same_name(name, one) for one in pool)]
    named = [others[name] for name in others if _NUMBERING.fullmatch(name.lower()) and name not in pool]
    for numbers in [rows.experiment] if "experiment" in rows else named:
        codes, distinct = pd.factorize(numbers, use_na_sentinel=False)
        read = pd.to_numeric(pd.Series(distinct), errors="coerce").fillna(pd.Series(distinct))
        keys = pd.concat([*pooled, read.take(codes).set_axis(numbers.index)], axis=1, ignore_index=True)
        if not keys.assign(cell=cells).duplicated().any():
            return rows.assign(experiment=keys.groupby(list(keys), dropna=False).ngroup())
    return rows


def _may_be_factor(values: pd.Series, cells: pd.Series) -> bool:
    """Within some cell, it takes several values again and again."""
    counts = values.groupby([cells, values], dropna=False, observed=True).size()
    by_cell = counts.groupby(level=0)
    repeated = counts.where(counts > 1).groupby(level=0)
    repeats = (repeated.count() > 1) & (2 * repeated.sum() > by_cell.sum())
    if not repeats.any():
        return False
    are_numbers = pd.to_numeric(values.dropna().astype(str).str.replace(",", "."), errors="coerce").notna().all()
    is_measurement = (by_cell.size() > FEW) & (by_cell.min() == 1) & are_numbers
    return bool((repeats & ~is_measurement).any())


def refuse_pooling(cells: pd.Series, columns: pd.DataFrame, named: Sequence[str], origin: str) -> None:
    """`cells` numbers each row's cell. Coverage pooled over a factor is that of none of its levels."""
    unnamed = [name for name in columns if not any(is_same_name(name, other) for other in named)]
    unnamed = [name for name in unnamed if not _NUMBERING.fullmatch(name.lower())]  # which recurs where others do
    if found := [name for name in unnamed if _may_be_factor(columns[name], cells)]:
        names = ",".join(found)
        raise InputError(
            f"In {origin}, {' and '.join(map(repr, found))} may be part of the design, so the rows are not pooled "
            f"unasked. Say by={names} for a row for each value, or pool={names} to take them together."
        )
