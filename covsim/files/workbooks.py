"""Spreadsheets. Excel's own are streamed, so that a stray cell in a far corner costs nothing."""

import itertools
import warnings
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
lazy import openpyxl
lazy import python_calamine as calamine

from covsim.errors import InputError, own_warning_filters, unknown
from covsim.files.header import HEAD, header_row, names_in
from covsim.files.sheet import Cells, Choose, Collector, Sheet, check_bytes

Row = Sequence[object]


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() and abs(cell) < 1e15 else repr(cell)
    return "" if cell is None else str(cell)


def _pick(heads: Mapping[str, Sequence[Row]], wanted: Sequence[str], path: Path) -> tuple[str, int, list[str]]:
    """The one sheet that has the columns, the number of its header's row, and that header."""
    texts = {name: [[_text(cell) for cell in row] for row in rows] for name, rows in heads.items()}
    found = {name: header_row(rows, wanted) for name, rows in texts.items()}
    most = max((score[0] for _, score in found.values()), default=0)
    fitting = [name for name, (_, score) in found.items() if score[0] == most and score[1]]
    if len(fitting) != 1:
        which = f"Say which with sheet=: {', '.join(fitting)}." if fitting else "None has a header row."
        raise InputError(f"{path} has {len(fitting)} sheets that could be meant. {which}")
    at = found[fitting[0]][0]
    return fitting[0], at + 1, names_in(texts[fitting[0]][at])


def _named(names: Iterable[str], sheet: str | None) -> list[str]:
    every = list(names)
    if sheet is not None and sheet not in every:
        raise unknown("sheet", sheet, every)
    return every if sheet is None else [sheet]


def _collect(rows: Iterable[Row], first: int, header: list[str], places: list[int], path: Path) -> Sheet:
    collector, are_numbers = Collector(header, places, path), bytearray()
    for number, row in enumerate(rows, first):
        cells = row[: len(header)]
        if cells.count(None) < len(cells) and "".join(texts := [_text(cell) for cell in cells]).strip():
            collector.add_row(number, texts + [""] * (len(header) - len(cells)))
            are_numbers.extend(place < len(cells) and type(cells[place]) in (int, float) for place in places)
    sheet = collector.sheet()
    masks = np.frombuffer(are_numbers, bool).reshape(len(sheet.rows), len(places)).T
    for place, mask in zip(places, masks, strict=True):
        sheet.columns[place] = Cells(sheet.columns[place].text, mask)
    return sheet


def read_other_workbook(path: Path, wanted: Sequence[str], choose: Choose, sheet: str | None) -> Sheet:
    """Old Excel and OpenDocument. An error such as #DIV/0! is kept, since it must not pass for an empty cell."""
    with path.open("rb") as file, calamine.load_workbook(file) as book:
        loaded = (book.get_sheet_by_name(name, load_merged_cells=False) for name in _named(book.sheet_names, sheet))
        sheets = {one.name: one.to_python(skip_empty_area=False, preserve_errors=True) for one in loaded}
    name, at, header = _pick({name: rows[:HEAD] for name, rows in sheets.items()}, wanted, path)
    return _collect(sheets[name][at:], at + 1, header, choose(header), path)


def read_excel(path: Path, wanted: Sequence[str], choose: Choose, sheet: str | None) -> Sheet:
    """An `.xlsx` or `.xlsm` file."""
    with zipfile.ZipFile(path) as archive:
        check_bytes(sum(member.file_size for member in archive.infolist()), path)
    with own_warning_filters(), closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
        warnings.simplefilter("ignore", UserWarning)  # about styles and extensions, which hold no data
        heads = {}
        for name in _named((one.title for one in book.worksheets), sheet):
            book[name].reset_dimensions()
            heads[name] = list(itertools.islice(book[name].iter_rows(values_only=True), HEAD))
        name, at, header = _pick(heads, wanted, path)
        places = choose(header)
        found = _collect(book[name].iter_rows(min_row=at + 1, values_only=True), at + 1, header, places, path)
        _require_stored_values(path, book[name], at, places)
    return found


def _require_stored_values(path: Path, values: Any, header_at: int, places: list[int]) -> None:
    """Only a spreadsheet program computes formulas. Other programs store nothing for them, or a 0."""
    with zipfile.ZipFile(path) as archive:
        sheets = [name for name in archive.namelist() if "worksheets/" in name and name.endswith(".xml")]
        if not any(_has_formulas(archive, name) for name in sheets):
            return
        books = (name for name in archive.namelist() if name.endswith("workbook.xml"))
        awaits_calculation = any(b'fullCalcOnLoad="1"' in archive.read(name) for name in books)
    with closing(openpyxl.load_workbook(path, read_only=True)) as book:
        formulas = book[values.title]
        formulas.reset_dimensions()
        every = (one.iter_rows(min_row=header_at + 1) for one in (formulas, values))
        zeros, computed = dict[int, str](), set[int]()
        for written, stored in zip(*every, strict=True):
            for place in (place for place in places if place < len(written) and written[place].data_type == "f"):
                if stored[place].value is None and stored[place].data_type == "n":
                    _refuse_formula(path, written[place].coordinate)
                if stored[place].value == 0:
                    zeros.setdefault(place, written[place].coordinate)
                else:
                    computed.add(place)
    for place in zeros.keys() - computed if awaits_calculation else ():
        _refuse_formula(path, zeros[place])


def _has_formulas(archive: zipfile.ZipFile, name: str) -> bool:
    """A quick look, which spares most workbooks a second reading."""
    with archive.open(name) as file:
        before = b""
        while block := file.read(2**20):
            if b"f>" in before + block[:1] or b"f>" in block:  # as in </f>
                return True
            before = block[-1:]
    return False


def _refuse_formula(path: Path, cell: str) -> None:
    raise InputError(
        f"{path}, cell {cell} is a formula whose value is not stored. Open the workbook in a spreadsheet program, "
        "have it recalculate, and save it."
    )
