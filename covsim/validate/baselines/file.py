"""The text that a baseline is kept as: a table of figures to read, and then a table of traces."""

import csv
import io
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import cast, get_args

import numpy as np

from covsim.errors import InputError
from covsim.study.labels import QUESTION, ROW
from covsim.validate.baselines.lines import KEY, PERCENTILES, ZEROS, Key, Line, Lines, percentile_in, shares
from covsim.validate.baselines.traces import MOST_MARKED, Draws, Trace, marks_as_text, read_blocks, read_marks

HEADING = "# covsim baseline, format "
FORMAT = 2  # format 1 has no traces
BETWEEN = "# experiment by experiment"
BLOCKS_OF = "blocks_of_"
Row = Mapping[str, str]


class Damaged(InputError):
    """A baseline that cannot be used, though an update may replace it."""


def _table(rows: Mapping[Key, Row]) -> str:
    """Sorted and parted by tabs, so that a change shows well in a diff. What few studies have goes last."""
    text = io.StringIO()
    names = list(dict.fromkeys(name for row in rows.values() for name in row))
    last = [
        name for name in KEY if name == "scenario" or (name in QUESTION and any(key[KEY.index(name)] for key in rows))
    ]
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerow(columns := [*ROW[1:], *names, *last])
    for key in sorted(rows, key=lambda key: [part.zfill(12) if part.isdigit() else part for part in key]):
        named = {**dict(zip(KEY, key, strict=True)), **rows[key]}
        row = [named.get(name, "") for name in columns]
        while row[-1] == "":  # editors strip a line's last tabs
            row.pop()
        writer.writerow(row)
    return text.getvalue()


def _figures_row(line: Line) -> Row:
    return {"experiments": str(line.experiments)} | {name: f"{value:.10g}" for name, value in line.values.items()}


def _trace_row(trace: Trace) -> Row:
    row = {"samples": trace.samples, "draws": trace.draws, "exceptions": " | ".join(trace.exceptions)}
    blocks = {BLOCKS_OF + name: one.as_text() for name, one in trace.blocks.items()}
    return row | {"marks": marks_as_text(trace.marks)} | blocks


def as_text(lines: Lines) -> str:
    """In the newest format."""
    figures = _table({key: _figures_row(line) for key, line in lines.items()})
    traces = _table({key: _trace_row(line.trace) for key, line in lines.items() if line.trace})
    return f"{HEADING}{FORMAT}\n{figures}{BETWEEN}\n{traces}"


def read(path: Path) -> Lines:
    """In any format."""
    try:
        text = path.read_text(encoding="utf-8-sig").split("\n")
    except OSError, UnicodeError:
        text = [""]
    heading = text[0].strip().strip('"')  # a spreadsheet may quote it
    if not heading.startswith(HEADING):
        raise InputError(f"{path} is not a covsim baseline.")
    if heading not in (f"{HEADING}1", f"{HEADING}{FORMAT}"):
        raise InputError(f"{path} has a newer format. Upgrade covsim.")
    end = next((at for at, line in enumerate(text) if line.strip().strip('"') == BETWEEN), len(text))
    columns = next(csv.reader(text[1:2], delimiter="\t"), [])
    guarded = [name for name in columns if name not in (*KEY, "experiments", "")]
    other = [name for name in guarded if not (name in shares() or percentile_in(name) or name.endswith(ZEROS))]
    if "coverage" in guarded and other:
        raise Damaged(
            f"{path} guards {other[0]!r}, which is no measure here. Import the module that defines it, or write the "
            "file again with update=true."
        )
    lines = _rows(path, text, range(1, end), lambda key, row: _line(row, guarded))
    if heading == f"{HEADING}1":
        return lines
    traced = _rows(path, text, range(end + 1, len(text)), lambda key, row: _with_trace(lines[key], row))
    if traced.keys() != lines.keys():
        raise Damaged(f"{path} is cut short. Restore the file, or write it with update=true.")
    return traced


def _rows(path: Path, text: list[str], places: range, line_of: Callable[[Key, Row], Line]) -> Lines:
    lines: Lines = {}
    rows = csv.DictReader((text[at] + "\n" for at in places), delimiter="\t", restval="")
    try:
        for row in (row for row in rows if any(str(text).strip() for text in row.values())):
            key = (*(row[name] for name in ROW), *(row.get(name, "") for name in QUESTION))
            if key in lines:
                raise ValueError
            lines[key] = line_of(key, row)
    except KeyError, TypeError, ValueError, OverflowError, zlib.error, csv.Error:
        where = f"{path}, line {places.start + rows.line_num}"
        raise Damaged(f"{where} is damaged. Restore the file, or write it with update=true.") from None
    return lines


def _line(row: Row, guarded: list[str]) -> Line:
    """What the file has no column for came later than it, and is not guarded until it is updated."""
    always = ("coverage", "failed", *(f"width_{percent}" for percent in PERCENTILES))
    values = {name: float(row[name]) for name in (*always, *(name for name in guarded if row[name]))}
    experiments = int(float(row["experiments"]))
    are_shares = not any(value < 0 or value > 1 for name, value in values.items() if not percentile_in(name))
    if experiments < 0 or np.isnan(values["failed"]) or not are_shares:
        raise ValueError
    return Line(experiments, values, {})


def _with_trace(line: Line, row: Row) -> Line:
    marks = read_marks(row["marks"])
    if row["draws"] not in get_args(Draws) or (line.experiments and len(marks) != min(line.experiments, MOST_MARKED)):
        raise ValueError
    of_blocks = (name for name in row if str(name).startswith(BLOCKS_OF) and row[name])
    blocks = {name.removeprefix(BLOCKS_OF): read_blocks(row[name]) for name in of_blocks}
    exceptions = tuple(filter(None, row["exceptions"].split(" | ")))
    return line._replace(trace=Trace(row["samples"], cast("Draws", row["draws"]), exceptions, marks, blocks))
