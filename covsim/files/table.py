"""The columns that were asked for, as arrays, or a message that names the cell in doubt."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covsim.errors import InputError, unknown
from covsim.files.numbers import Convention, Unreadable, as_numbers, is_missing, looks_numeric
from covsim.files.sheets import Sheet, folded, read_sheet
from covsim.files.totals import summary_row


class Reading(NamedTuple):
    encoding: str | None = None
    decimal: Literal["point", "comma"] | None = None
    sheet: str | None = None
    totals: Literal["refuse", "keep"] = "refuse"


class Table(NamedTuple):
    columns: dict[str, NDArray[Any]]  # under the names asked for; a missing value is NaN or ""
    rows: Any  # their numbers in the file


def read_table(
    path: Path,
    numbers: Sequence[str] = (),
    labels: Sequence[str] = (),
    either: Sequence[str] | None = (),
    reading: Reading = Reading(),  # noqa: B008
    optional: Sequence[str] = (),
) -> Table:
    """Columns of `numbers`, of `labels`, and of `either` kind as their cells show; None means all others."""
    asked = [*numbers, *labels, *(either or ())]
    sheet = read_sheet(path, asked, reading.encoding, reading.sheet)
    present = {folded(name) for name in sheet.header}
    if either is None:
        asked += [name for name in sheet.header if name and folded(name) not in map(folded, asked)]
    places = {name: _place(sheet, name, path) for name in asked if name not in optional or folded(name) in present}
    columns = {}
    for name, place in places.items():
        column = sheet.cells.iloc[:, place]
        if name not in labels and column.dtype.kind in "biuf":
            columns[name] = column.to_numpy(float, na_value=np.nan)
            continue
        cells = column.to_numpy(object, na_value=None).tolist()
        if name in labels or (name not in numbers and not looks_numeric(cells)):
            columns[name] = _as_labels(cells)
        else:
            columns[name] = _as_numbers(cells, sheet, place, path, reading)
    numeric = [column for column in columns.values() if column.dtype.kind == "f"]
    if reading.totals == "refuse" and (row := summary_row(sheet.cells, numeric)):
        raise InputError(f"{path}, row {row} looks like a total or mean. Remove it, or if it is data, say totals=keep.")
    return Table(columns, sheet.cells.index)


def _place(sheet: Sheet, name: str, path: Path) -> int:
    places = [at for at, other in enumerate(sheet.header) if other == name]
    places = places or [at for at, other in enumerate(sheet.header) if folded(other) == folded(name)]
    if not places:
        raise unknown(f"column in {path}:", name, filter(None, sheet.header))
    if len(places) > 1:
        raise InputError(f"{path} has {len(places)} columns called {name!r}. Rename all but one.")
    return places[0]


def _as_labels(cells: list[Any]) -> NDArray[Any]:
    def text(cell: Any) -> str:
        if is_missing(cell) and not (isinstance(cell, str) and cell.strip().casefold() == "none"):  # a trial's arm
            return ""
        return f"{cell:.15g}" if isinstance(cell, float) else " ".join(str(cell).split())

    return np.array([text(cell) for cell in cells], dtype=str)


def _as_numbers(cells: list[Any], sheet: Sheet, place: int, path: Path, reading: Reading) -> NDArray[Any]:
    stated = {"point": ".", "comma": ",", None: None}[reading.decimal]
    others = (column.tolist() for _, column in sheet.cells.head(1000).items())
    try:
        return as_numbers(cells, Convention(stated, sheet.separator, others))
    except Unreadable as error:
        where = f"{path}, row {sheet.cells.index[error.place]}, column {sheet.header[place]!r}"
        raise InputError(f"{where}: {str(cells[error.place])[:60]!r} {error.why}.") from None
