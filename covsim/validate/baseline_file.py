"""What a baseline keeps of each cell, and the text that it is kept as."""

import csv
import io
from pathlib import Path
from typing import NamedTuple

import numpy as np

from covsim.contracts import Floats
from covsim.errors import InputError
from covsim.results.measures import MEASURES
from covsim.results.reducers import weighted_quantile
from covsim.results.scores import Scores
from covsim.results.stored import Stored
from covsim.study.labels import ROW

HEADING = "# covsim baseline, format 1"
WIDTHS = {"width_10": 0.1, "width_50": 0.5, "width_90": 0.9}


class Line(NamedTuple):
    """One row of the summary."""

    experiments: int  # 0 for a cell that is enumerated, and so has no sampling error
    values: dict[str, float]  # shares, and the `WIDTHS`
    widths: Floats  # all of them, sorted; a file keeps none


Lines = dict[tuple[str, ...], Line]  # by the texts of the labels


def shares() -> list[str]:
    """Those that a baseline guards."""
    return [*(name for name, measure in MEASURES.items() if measure.in_baseline), "failed"]


def rank_of(share: float, count: int) -> int:
    """Of the quantile at that share, among so many values, counted from 1."""
    return max(int(np.ceil(share * count - 1e-9)), 1)


def lines_of(stored: Stored) -> Lines:
    """Of a finished run."""
    lines = {}
    for row, (cell, k) in zip(stored.summary.to_dict("records"), stored.rows, strict=True):
        if k == 0:
            with np.errstate(all="ignore"):
                widths = np.concatenate(
                    [Scores(piece, cell).width for piece in stored.store.blocks(cell.key, cell.experiments)]
                )
        own = np.sort(widths[:, k][~np.isnan(widths[:, k])])
        values = {name: row.get(name, np.nan) for name in shares()} | {"failed": row["failed"] / row["experiments"]}
        for name, p in WIDTHS.items():
            if cell.weights is not None:
                values[name] = weighted_quantile(widths[:, k], cell.weights, p)
            else:
                values[name] = own[rank_of(p, len(own)) - 1] if len(own) else np.nan
        labels = cell.labels._asdict() | {"term": cell.terms[k]}
        key = tuple("" if labels[name] is None else str(labels[name]) for name in ROW)
        lines[key] = Line(0 if cell.is_exact else row["experiments"], values, own)
    return lines


def as_text(lines: Lines) -> str:
    """Sorted and parted by tabs, so that a change shows well in a diff. A scenario goes last."""
    text, names = io.StringIO(), [*shares(), *WIDTHS]
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerow([*ROW[1:], "experiments", *names, "scenario"])
    for key in sorted(lines, key=lambda key: [part.zfill(12) if part.isdigit() else part for part in key]):
        scenario, *labels = key
        numbers = [lines[key].experiments, *(lines[key].values[name] for name in names)]
        writer.writerow([*labels, *(f"{number:.10g}" for number in numbers), *([scenario] if scenario else [])])
    return f"{HEADING}\n{text.getvalue()}"


def read(path: Path, heading_only: bool = False) -> Lines:
    """With `heading_only`, it only sees that the file is a baseline."""
    try:
        first, _, rest = path.read_text(encoding="utf-8-sig").partition("\n")
    except OSError, UnicodeError:
        first = rest = ""
    if first.strip() != HEADING:
        newer = first.startswith(HEADING[:-1])
        raise InputError(f"{path} " + ("has a newer format. Upgrade covsim." if newer else "is not a covsim baseline."))
    lines: Lines = {}
    rows = csv.DictReader(io.StringIO("" if heading_only else rest), delimiter="\t")
    known = (*ROW, "experiments", *shares(), *WIDTHS)
    if "coverage" in (rows.fieldnames or ()) and (
        other := [name for name in rows.fieldnames or () if name not in known]
    ):
        raise InputError(
            f"{path} guards {other[0]!r}, which is no measure here. Import the module that defines it, or write the "
            "file again with update=true."
        )
    for row in rows:
        try:
            key, line = tuple(row[name] or "" for name in ROW), _line(row)
            if key in lines:
                raise ValueError
        except KeyError, TypeError, ValueError, OverflowError:
            where = f"{path}, line {rows.line_num + 1}"
            raise InputError(f"{where} is damaged. Restore the file, or write it with update=true.") from None
        lines[key] = line
    return lines


def _line(row: dict[str, str]) -> Line:
    """A share that the file has no column for came later than it, and is not guarded until it is updated."""
    found = {name: float(row[name]) for name in shares() if name in row or name in ("coverage", "failed")}
    experiments = int(float(row["experiments"]))
    if experiments < 0 or np.isnan(found["failed"]) or any(share < 0 or share > 1 for share in found.values()):
        raise ValueError
    return Line(experiments, found | {name: float(row[name]) for name in WIDTHS}, np.empty(0))
