"""The user's own rows as the population, from memory or from a file."""

from abc import abstractmethod
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import model_validator

from covsim.contracts import Bounds, Columns, Design, Numbers, Setting, require
from covsim.contracts.arrays import is_missing
from covsim.errors import unknown
from covsim.populations.finite import Finite
from covsim.populations.labels import check_labels, numbered, with_one_form
from covsim.usercode import as_columns
from covsim.wording import counted
lazy from covsim.files import Reading, read_table

MOST_ROWS = 10**7


class Read(NamedTuple):
    """A table's columns, gaps and all."""

    columns: Columns
    rows: Numbers  # their numbers
    remarks: list[str]


class OwnTable(Finite):
    """`column` picks the data: a name, names in the order of a statistic's roles, or `{role: name}`."""

    column: str | list[str] | dict[str, str] | None = None
    covariates: list[str] = []  # further columns, of numbers or of text
    factors: list[str] = []  # further columns of labels
    gaps: list[str] = []  # columns in which a missing value is allowed to stay; "*" for all others
    group: str | None = None
    cluster: str | None = None
    strata: str | None = None
    missing: Literal["refuse", "drop"] = "refuse"
    low: float | None = None  # the values' range, where it is wider than the table shows
    high: float | None = None

    @abstractmethod
    def read(self, numbers: list[str], labels: list[str], either: list[str] | None) -> Read:
        """`either=None` asks for all other columns."""

    @property
    def origin(self) -> str:
        """What messages call the table."""
        return "the data"

    @property
    def design(self) -> Design:
        return Design(self.group, self.cluster, self.strata)

    @cached_property
    def _loaded(self) -> Read:
        chosen = [self.column] if isinstance(self.column, str) else self.column or []
        roles = chosen if isinstance(chosen, dict) else {name: name for name in chosen}
        labels = [name for name in (*self.design, *self.factors) if name and name not in roles.values()]
        either = self.covariates if (roles or self.covariates or self.gaps) and self.gaps != ["*"] else None
        numbers = [*roles.values(), *(name for name in self.gaps if name not in ("*", *self.covariates))]
        read = self.read(numbers, labels, either)
        for name, column in read.columns.items():
            if column.dtype.kind == "f" and np.isinf(column).any():
                raise ValueError(f"column {name!r} of {self.origin} holds an infinite value")
            if name in labels or (name in self.covariates and column.dtype.kind == "U"):
                check_labels(name, column)
        if self.gaps == ["*"]:
            whole = [name for name in read.columns if name in (*roles.values(), *labels, *self.covariates)]
        else:
            whole = [name for name in read.columns if name not in self.gaps]
        read = self._without_gaps(read, whole)
        rest = {name: name for name in read.columns if name not in roles.values() or name in self.design}
        return read._replace(columns={role: read.columns[name] for role, name in (roles | rest).items()})

    def _without_gaps(self, read: Read, whole: list[str]) -> Read:
        """Refuse or drop the rows that lack a value in one of the `whole` columns."""
        gaps = {name: is_missing(read.columns[name]) for name in whole}
        gaps = {name: lacking for name, lacking in gaps.items() if lacking.any()}
        if not gaps:
            return read
        if self.missing == "refuse":
            name, lacking = next(iter(gaps.items()))
            count, row = int(lacking.sum()), read.rows[lacking.argmax()]
            where = f"in row {row}" if count == 1 else f"the first in row {row}"
            raise ValueError(
                f"column {name!r} of {self.origin} has {counted(count, 'missing value')}, {where}. "
                "Fill them in, or leave those rows out with missing=drop"
            )
        kept = ~np.any(list(gaps.values()), axis=0)
        remark = f"{counted(int((~kept).sum()), 'row')} with a missing value left out (in {', '.join(gaps)})"
        columns = {name: column[kept] for name, column in read.columns.items()}
        return Read(columns, read.rows[kept], [*read.remarks, remark])

    def table(self) -> Columns:
        return self._loaded.columns

    @property
    def row_numbers(self) -> Numbers:
        return self._loaded.rows

    @property
    def remarks(self) -> list[str]:
        return self._loaded.remarks

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if not 2 <= self.rows.n <= MOST_ROWS:
            raise ValueError(f"{self.origin} must have from 2 to {MOST_ROWS:,} rows, not {self.rows.n:,}")
        return self

    def check(self, setting: Setting) -> None:
        super().check(setting)
        require(
            self.cluster is None,
            "a table's rows are drawn one by one, which would break its clusters; draw them in a function",
        )

    def stream_name(self) -> object:
        # Not the values: the same table in other units must yield the same rows.
        return ["table", [len(rows) for rows in self.pools], self.replace]

    def support(self, column: str) -> Bounds:
        values = self.rows.columns[column]
        return (values.min() if self.low is None else self.low, values.max() if self.high is None else self.high)


class Data(OwnTable):
    """An array or DataFrame, whose rows are drawn.

    Parameters
    ----------
    data
        The table.
    **parameters
        `column`, `group`, `strata`, `replace`, `missing`, `low` and `high`.
    """

    data: Any

    def __init__(self, data: object = None, **parameters: object) -> None:
        super().__init__(data=data, **parameters)  # type: ignore[call-arg]

    def read(self, numbers: list[str], labels: list[str], either: list[str] | None) -> Read:
        asked = [*numbers, *labels, *(either or ())]
        named = getattr(self.data, "name", None) in asked and np.ndim(self.data) == 1
        data = {self.data.name: self.data} if named else self.data
        columns = as_columns(data, numbers=[name for name in asked if name not in labels])
        for name in asked:
            if name not in columns:
                raise unknown("column", name, columns)
            if name in numbers and columns[name].dtype.kind == "U" and "." in columns[name]:
                with suppress(ValueError):  # the missing value of SAS and NONMEM, which pandas does not know
                    columns[name] = np.where(np.isin(columns[name], (".", "")), "nan", columns[name]).astype(float)
            if name in numbers and columns[name].dtype.kind == "U":
                raise ValueError(f"column {name!r} holds text, such as {str(columns[name][0])!r}")
        columns = {name: column for name, column in columns.items() if either is None or name in asked}
        columns |= {name: with_one_form(column) for name, column in columns.items() if column.dtype.kind == "U"}
        return Read(columns, np.arange(len(next(iter(columns.values())))), [])


class File(OwnTable):
    """A text, Excel, Parquet, Stata or SAS file, whose rows are drawn.

    Parameters
    ----------
    path
        The file.
    **parameters
        Those of `Data`; and `encoding`, `decimal`, `sheet` and `totals`, for a file that leaves them open.
    """

    path: str | Path
    encoding: str | None = None
    decimal: Literal["point", "comma"] | None = None
    sheet: str | None = None
    totals: Literal["refuse", "keep"] = "refuse"

    def __init__(self, path: str | Path | None = None, **parameters: object) -> None:
        super().__init__(path=path, **parameters)  # type: ignore[call-arg]

    @property
    def origin(self) -> str:
        return str(self.path)

    def read(self, numbers: list[str], labels: list[str], either: list[str] | None) -> Read:
        reading = Reading(self.encoding, self.decimal, self.sheet, self.totals)
        others: Literal["either"] | None = "either" if either is None else None
        columns, rows, remarks = read_table(Path(self.path), numbers, labels, either or (), reading, others=others)
        return Read(columns | {name: numbered(columns[name]) for name in labels}, rows.astype(np.intp), remarks)
