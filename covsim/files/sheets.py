"""From a file to a grid of cells under a header."""

import csv
import io
import itertools
import re
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from covsim.errors import InputError, describe, unknown

MOST_BYTES = 2**30
HEAD = 100  # rows in which the header is looked for
SEPARATORS = ",;\t|"


@dataclass
class Sheet:
    """`cells` is indexed by the row numbers that an editor shows, and has one column for each of `header`."""

    header: list[str]
    cells: pd.DataFrame
    separator: str = ""  # empty where the file stores numbers as numbers


def folded(name: Any) -> str:
    """A column's name without the case and spacing that people vary."""
    return re.sub(r"[\s_]+", " ", str(name).replace("\ufeff", "")).strip().casefold()


def read_sheet(path: Path, wanted: Sequence[str], encoding: str | None, sheet: str | None) -> Sheet:
    try:
        if path.stat().st_size > MOST_BYTES:
            raise InputError(f"{path} is larger than the limit of {MOST_BYTES // 2**20:,} MB.")
        if path.suffix.lower() in (".parquet", ".pq"):
            frame = pd.read_parquet(path)
            frame = frame.reset_index(drop=not any(frame.index.names))
            return Sheet([str(name) for name in frame], frame.set_axis(range(1, len(frame) + 1)))
        if path.suffix.lower() in (".xlsx", ".xlsm", ".xls", ".ods"):
            return _from_workbook(path, wanted, sheet)
        return _from_text(path.read_text(encoding=encoding or "utf-8").removeprefix("\ufeff"), path, wanted)
    except InputError:
        raise
    except UnicodeError:
        raise InputError(
            f"{path} is not {encoding or 'UTF-8'} text. Name its encoding with encoding=, as in encoding=cp1252 "
            "(Excel on Windows) or encoding=utf-16."
        ) from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    except (ValueError, LookupError, ImportError, csv.Error, zipfile.BadZipFile) as error:
        raise InputError(f"Cannot read {path}: {describe(error)}") from None


def _header_score(row: Sequence[Any], wanted: Sequence[str]) -> tuple[int, int]:
    """A title may repeat a column's name, but the header has more of them, or more cells."""
    names = [folded(cell) for cell in row if not pd.isna(cell) and str(cell).strip()]
    return sum(folded(name) in names for name in wanted), len(names)


def _header_row(rows: Sequence[Sequence[Any]], wanted: Sequence[str]) -> tuple[int, tuple[int, int]]:
    scores = [_header_score(row, wanted) for row in rows]
    if not any(found for found, _ in scores):
        # With no name to go by, a row of words beats a wider row of numbers.
        words = [sum(bool(re.search(r"[^\W\deE_]", str(c))) for c in row if not pd.isna(c)) for row in rows]
        scores = [(0, count) for count in words]
    best = max(scores, default=(0, 0))
    return (scores.index(best) if scores else 0), best


def _from_text(text: str, path: Path, wanted: Sequence[str]) -> Sheet:
    if "\x00" in text:
        raise InputError(f"{path} is not plain text. If it is UTF-16, say encoding=utf-16.")
    head = [line.rstrip("\n") for line in itertools.islice(io.StringIO(text), HEAD)]
    options = {s: _header_row([next(csv.reader([line], delimiter=s), []) for line in head], wanted) for s in SEPARATORS}
    separator = max(options, key=lambda s: (options[s][1], s == "\t" and path.suffix == ".tsv"))
    at, (_, filled) = options[separator]
    if not filled:
        raise InputError(f"{path} has no header row with the names of its columns.")
    lines = text.split("\n")[at:]
    if len(next(csv.reader(lines[:1], delimiter=separator))) == 1:
        # One column has no separator, so "412,50" is one cell. A line of two quotes is pandas' missing value.
        separator, lines = "\x1f", ["NA" if line == '""' else line for line in lines]
    return _under_header(_rows(lines, separator, at, path), path, separator)


def _rows(lines: list[str], separator: str, skipped: int, path: Path) -> pd.DataFrame:
    """Through `csv`, because pandas would pad a short row, and so hide that its cells have slipped a column."""
    reader = csv.reader((f"{line}\n" for line in lines), delimiter=separator, skipinitialspace=True)
    rows, numbers, begins = [], [], skipped + 1
    for row in reader:
        rows.append(row)
        numbers.append(begins)
        ends = skipped + reader.line_num
        if ends > begins and any(separator in part for cell in row for part in cell.split("\n")[1:]):
            swallowed = all(
                line.count(separator) >= len(rows[0]) - 1 for line in lines[begins - skipped : ends - skipped] if line
            )
            if swallowed:
                raise InputError(f"{path}, row {begins}: a quotation mark opens here and takes in the rows below.")
        begins = ends + 1
    named = max(at for at, name in enumerate(rows[0]) if name.strip()) + 1
    for number, row in zip(numbers, rows, strict=True):
        if len(row) < named and "".join(row).strip():
            raise InputError(f"{path}, row {number} has {len(row)} cells, but the header has {named}.")
    width = max(map(len, rows))
    return pd.DataFrame([row + [""] * (width - len(row)) for row in rows], numbers, dtype=object)


def _from_workbook(path: Path, wanted: Sequence[str], name: str | None) -> Sheet:
    sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=object, na_filter=False)
    if name is not None and name not in sheets:
        raise unknown("sheet", name, sheets)
    found = {k: _header_row(s.head(HEAD).to_numpy().tolist(), wanted) for k, s in sheets.items() if name in (None, k)}
    most = max(score[0] for _, score in found.values())
    fitting = [key for key, (_, score) in found.items() if score[0] == most and score[1]]
    if len(fitting) != 1:
        which = f"Say which with sheet=: {', '.join(fitting)}." if fitting else "None has a header row."
        raise InputError(f"{path} has {len(fitting)} sheets that could be meant. {which}")
    cells = sheets[fitting[0]]
    # pandas reads an error such as #DIV/0! as NaN, which must not pass for an empty cell.
    return _under_header(
        cells.set_axis(range(1, len(cells) + 1)).iloc[found[fitting[0]][0] :].fillna("#ERROR"), path, ""
    )


def _under_header(cells: pd.DataFrame, path: Path, separator: str) -> Sheet:
    header, cells = [str(name).strip() for name in cells.iloc[0]], cells.iloc[1:]
    filled = pd.DataFrame(
        {c: [x != "" and not str(x).isspace() for x in cells[c].to_numpy()] for c in cells}, cells.index
    )
    last = max(at for at, name in enumerate(header) if name)
    spilled = filled.iloc[:, last + 1 :].any(axis=1)
    if separator and spilled.any():
        raise InputError(
            f"{path}, row {spilled.idxmax()}: there are more cells than the header has names. "
            "A decimal comma, or another separator inside a cell, needs quotes around the cell."
        )
    return Sheet(header[: last + 1], cells.iloc[:, : last + 1][filled.any(axis=1).to_numpy(bool)], separator)
