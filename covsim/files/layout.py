"""How a text file is laid out: its separator, its header, and whether its rows begin with R's row names."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from covsim.errors import InputError
from covsim.files.header import HEAD, header_row, names_in

SEPARATORS = ",;\t|"
SPACES = " "  # any run of spaces and tabs
NO_SEPARATOR = "\x1f"  # for a file of one column, in which "412,50" is one cell


class Layout(NamedTuple):
    """What must be known before a text file's rows can be read."""

    separator: str
    header: list[str]
    skipped: int  # lines up to and including the header
    width: int  # cells in a usual row, which may end in empty ones


def split(line: str, separator: str) -> list[str]:
    """The cells of one line."""
    text = line.replace("\t", " ").strip() if separator == SPACES else line
    return next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])


def find_layout(lines: Sequence[str], wanted: Sequence[str], path: Path, has_stated_decimal: bool) -> Layout:
    """From the file's first lines, without their ends."""
    options = {one: header_row([split(line, one) for line in lines[:HEAD]], wanted) for one in SEPARATORS}
    separator = max(options, key=lambda one: (options[one][1], one == "\t" and ".tsv" in path.suffixes))
    at, (found, filled) = options[separator]
    if not filled:
        raise InputError(f"{path} has no header row with the names of its columns.")
    if len(split(lines[at], separator)) == 1 or (wanted and not found):
        spaced_at, (spaced_found, _) = header_row([split(line, SPACES) for line in lines[:HEAD]], wanted)
        if (spaced_found > found or (filled == 1 and not found)) and _is_spaced_table(lines[spaced_at:]):
            separator, at = SPACES, spaced_at
    header = split(lines[at], separator)
    body = [line for line in lines[at + 1 :] if line.strip()]
    if len(header) == 1:
        separator = _before_one_column(body, path, has_stated_decimal)
    rows = [split(line, separator) for line in body[:HEAD]]
    if separator != NO_SEPARATOR and _has_row_names(header, rows, body, separator):
        header = ["", *header]
    names = names_in(header)
    return Layout(separator, names, at + 1, max(len(rows[0]) if rows else 0, len(names)))


def _is_spaced_table(lines: Sequence[str]) -> bool:
    names, *widths = (len(split(line, SPACES)) for line in lines[:HEAD] if line.strip())
    return names > 1 and 2 * sum(width in (names, names + 1) for width in widths) > len(widths)


def _has_row_names(header: list[str], rows: list[list[str]], lines: list[str], separator: str) -> bool:
    """R's `write.table` gives each row a name, in quotes unless told otherwise, and the header no cell for it."""
    names = [row[0] for row in rows]
    if not rows or any(len(row) != len(header) + 1 for row in rows) or not any(row[-1].strip() for row in rows):
        return False
    are_quoted = all(line.lstrip().startswith('"') for line in lines[:HEAD])
    count_up = names in ([str(first + k) for k in range(len(names))] for first in (0, 1))
    # With commas and several columns, the cell too many may as well come from a decimal comma.
    return len(set(names)) == len(names) and (are_quoted or count_up) and (separator != "," or len(header) == 1)


def _before_one_column(lines: list[str], path: Path, has_stated_decimal: bool) -> str:
    """Under a header of one name: the separator after the rows' names, if they have any."""
    for separator in SEPARATORS + SPACES:
        rows = [split(line, separator) for line in lines]
        if len(rows) < 2 or any(len(row) != 2 for row in rows) or len({row[0] for row in rows}) < len(rows):
            continue
        if separator in ";\t|" or all(line.lstrip().startswith('"') for line in lines):
            if _has_row_names([""], rows[:HEAD], lines, separator):
                return separator
        elif not has_stated_decimal and all(
            re.fullmatch(r"[0-9]+", name) and not re.match(r"0[0-9]", value) for name, value in rows
        ):
            raise InputError(
                f"In {path}, {lines[0].strip()!r} could be one number, or a row's name and its value, as R writes "
                "them. For one number say decimal=comma or decimal=point. For row names, begin the header with a "
                "name for them, or save the file without them."
            )
    return NO_SEPARATOR
