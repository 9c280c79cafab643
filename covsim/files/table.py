"""The columns that were asked for, as arrays, or a message that names the cell in doubt."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from covsim.contracts import Column, Columns
from covsim.errors import InputError, describe
from covsim.files import typed, workbooks
from covsim.files.header import place_of
from covsim.files.numbers import MISSING, NumberFormat, Unreadable, as_numbers, looks_numeric
from covsim.files.sheet import Cells, Choose, Sheet, check_bytes
from covsim.files.text import read_text
from covsim.files.totals import summary_row
from covsim.usercode.data import as_column

COMPRESSED = (".gz", ".bz2", ".xz", ".zip", ".zst")
Role = Literal["numbers", "labels", "either"]


class Reading(NamedTuple):
    """What the user says about a file, where the file itself leaves it open."""

    encoding: str | None = None
    decimal: Literal["point", "comma"] | None = None
    sheet: str | None = None
    totals: Literal["refuse", "keep"] = "refuse"


class ReadTable(NamedTuple):
    """The columns of a file."""

    columns: Columns  # under the names asked for; a missing value is NaN or ""
    rows: NDArray[np.int32]  # their numbers in the file
    remarks: list[str]


def read_table(
    path: Path,
    numbers: Sequence[str] = (),
    labels: Sequence[str] = (),
    either: Sequence[str] = (),
    reading: Reading = Reading(),  # noqa: B008
    optional: Sequence[str] = (),
    others: Role | None = None,
) -> ReadTable:
    """Columns of `numbers`, of `labels`, and of `either` kind as their cells show. `others` asks for the rest too."""
    roles: dict[str, Role] = dict.fromkeys([*numbers, *labels, *either], "either")
    roles.update(dict.fromkeys(numbers, "numbers"))
    roles.update(dict.fromkeys(labels, "labels"))
    places: dict[str, int] = {}

    def choose(header: list[str]) -> list[int]:
        for name in roles:
            if (place := place_of(name, header, path, name in optional)) is not None:
                places[name] = place
        for place, name in enumerate(header) if others else ():
            if name and place not in places.values():
                if name in places:
                    raise InputError(f"{path} has several columns called {name!r}. Rename all but one.")
                places[name] = place
        return list(dict.fromkeys(places.values()))

    sheet = _read_sheet(path, list(roles), choose, reading)
    columns = {}
    for name, place in places.items():
        try:
            columns[name] = _as_array(sheet, place, roles.get(name) or others, name in roles, reading)
        except Unreadable as error:
            cell = _as_cells(sheet.columns[place]).text[error.place].as_py()
            where = f"{path}, row {sheet.rows[error.place]}, column {sheet.header[place]!r}"
            raise InputError(f"{where}: {cell[:60]!r} {error.why}.") from None
    numeric = {places[name]: column for name, column in columns.items() if column.dtype.kind == "f"}
    if reading.totals == "refuse" and (at := summary_row(sheet.ends, numeric)) is not None:
        raise InputError(
            f"{path}, row {sheet.rows[at]} looks like a total, a mean or another summary. "
            "Remove it, or if it is data, say totals=keep."
        )
    return ReadTable(columns, sheet.rows, sheet.remarks)


def column_names(path: Path, wanted: list[str], reading: Reading) -> list[str]:
    """The header, which is the row that has most of the `wanted` names."""
    return _read_sheet(path, wanted, lambda header: [0], reading).header


def _read_sheet(path: Path, wanted: list[str], choose: Choose, reading: Reading) -> Sheet:
    suffix = (path.with_suffix("") if path.suffix.lower() in COMPRESSED else path).suffix.lower()
    try:
        check_bytes(path.stat().st_size, path)
        if suffix in (".parquet", ".pq"):
            return typed.read_parquet(path, choose)
        if suffix in (".dta", ".sas7bdat", ".xpt"):
            return typed.read_stata_or_sas(path, suffix, choose, reading.encoding)
        if suffix in (".xlsx", ".xlsm"):
            return workbooks.read_excel(path, wanted, choose, reading.sheet)
        if suffix in (".xls", ".ods"):
            return workbooks.read_other_workbook(path, wanted, choose, reading.sheet)
        return read_text(path, wanted, choose, reading.encoding, reading.decimal is not None)
    except InputError, MemoryError:
        raise
    except UnicodeError:
        raise InputError(
            f"{path} is not {reading.encoding or 'UTF-8'} text. Name its encoding with encoding=, as in "
            "encoding=cp1252 (Excel on Windows) or encoding=utf-16."
        ) from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    except Exception as error:  # each library has errors of its own for a damaged file
        raise InputError(f"Cannot read {path}, which may be damaged: {describe(error)}") from None


def _as_cells(column: Cells | pd.Series) -> Cells:
    if isinstance(column, Cells):
        return column
    values = as_column(column, may_be_labels=True)
    if values.dtype.kind == "f":
        texts = pd.Series(values).map(lambda x: repr(x).removesuffix(".0"), na_action="ignore")
        values = texts.fillna("").to_numpy(str)
    return Cells(pa.chunked_array([values.astype(str)], pa.string()))


def _as_array(sheet: Sheet, place: int, role: Role | None, is_named: bool, reading: Reading) -> Column:
    """A column that nobody named may be one of identifiers, which must not pass through floats."""
    column = sheet.columns[place]
    may_be_labels = role == "labels" or (not is_named and len(sheet.columns) > 1)
    if not isinstance(column, Cells):
        values = as_column(column, may_be_labels)
        if values.dtype.kind != "U" and role != "labels":
            return values.astype(float, copy=False) if role == "numbers" else values
        if role != "numbers":
            return _as_labels(_as_cells(column))
    cells = _as_cells(column)
    if role == "labels" or (role == "either" and not looks_numeric(cells)):
        return _as_labels(cells)
    if may_be_labels and _all_match(cells, r"-?\d*") and not _all_match(cells, r"-?\d{0,15}"):
        return _as_labels(cells)
    stated = {"point": ".", "comma": ",", None: None}[reading.decimal]
    values = as_numbers(cells, NumberFormat(stated, sheet.separator, zip(*sheet.ends.values(), strict=False)))
    return values == 1 if role == "either" and _all_match(cells, "(?i:true|false)") else values


def _all_match(cells: Cells, pattern: str) -> bool:
    parts = (cells.text[:100], cells.text)  # most columns fail within their first cells
    return all(pc.all(pc.match_substring_regex(part, rf"^\s*{pattern}\s*$")).as_py() for part in parts)


def _label(cell: str) -> str:
    text = unicodedata.normalize("NFC", " ".join(cell.split()))
    return "" if text.casefold() in MISSING and text.casefold() != "none" else text  # which may be a trial's arm


def _as_labels(cells: Cells) -> NDArray[np.str_]:
    distinct = pc.unique(cells.text)
    # A column of measurements has as many labels as rows, but none of them needs tidying.
    needs_tidying = pc.invert(pc.match_substring_regex(distinct, r"^-?\d[-+.,\deE]*$"))
    tidied = pa.array([_label(cell) for cell in distinct.filter(needs_tidying).to_pylist()], distinct.type)
    labels = pc.replace_with_mask(distinct, needs_tidying, tidied).to_numpy(zero_copy_only=False).astype(str)
    return labels[pc.index_in(cells.text, distinct).to_numpy()]
