"""What a baseline keeps of each cell, and the text that it is kept as."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from covsim.contracts import Columns, Floats
from covsim.errors import InputError
from covsim.results.measures import MEASURES
from covsim.results.reducers import weighted_quantile
from covsim.results.rows import extras_among
from covsim.results.scores import Scores
from covsim.results.stored import Stored
from covsim.study.cell import Cell
from covsim.study.labels import QUESTION, ROW, Labels

HEADING = "# covsim baseline, format 1"
KEY = (*ROW, *QUESTION)
PERCENTILES = (10, 50, 90)
_PERCENTILE = re.compile(rf"(.+)_({'|'.join(map(str, PERCENTILES))})")
ZEROS = "_zeros"  # after one of a method's own numbers: the share of experiments in which it is 0, as a flag may be


class Line(NamedTuple):
    """One row of the summary."""

    experiments: int  # 0 for a cell that is enumerated, and so has no sampling error
    values: dict[str, float]  # shares, and percentiles such as `width_50`
    ordered: Mapping[str, Floats]  # what each percentile is taken from, sorted; a file keeps none


Lines = dict[tuple[str, ...], Line]  # by the texts of the labels


def shares() -> list[str]:
    """The measures that a baseline guards."""
    return [*(name for name, measure in MEASURES.items() if measure.in_baseline), "failed"]


def percentile_in(name: str) -> tuple[str, float] | None:
    """`("width", 0.5)` for the column `width_50`; None for a share."""
    match = _PERCENTILE.fullmatch(name)
    return (match[1], int(match[2]) / 100) if match and name not in shares() else None


def rank_of(share: float, count: int) -> int:
    """Of the quantile at that share, among so many values, counted from 1."""
    return max(int(np.ceil(share * count - 1e-9)), 1)


def lines_of(stored: Stored) -> Lines:
    """Of a finished run."""
    lines = {}
    has_null_values = len({cell.labels.null_value for cell in stored.manifest.cells}) > 1
    for row, (cell, k) in zip(stored.summary.to_dict("records"), stored.rows, strict=True):
        if k == 0:
            outcomes = _outcomes(stored, cell)
        values = {name: row[name] for name in shares() if name in row and name != "failed"}
        values["failed"] = row["failed"] / row["experiments"]
        ordered = {}
        for name, numbers in outcomes.items():
            ordered[name] = own = np.sort(numbers[:, k][~np.isnan(numbers[:, k])])
            for percent in PERCENTILES:
                if cell.weights is not None:
                    value = weighted_quantile(numbers[:, k], cell.weights, percent / 100)
                else:
                    value = own[rank_of(percent / 100, len(own)) - 1] if len(own) else np.nan
                values[f"{name}_{percent}"] = value
        for name in extras_among(outcomes.keys() - {"width"}):
            values[name + ZEROS] = np.average(outcomes[name][:, k] == 0, weights=cell.weights)
        labels = cell.labels._asdict() | {"term": cell.terms[k]}
        if not has_null_values:
            labels["null_value"] = None
        key = tuple(
            "" if labels[name] in (None, Labels._field_defaults.get(name)) else str(labels[name]) for name in KEY
        )
        lines[key] = Line(0 if cell.is_exact else row["experiments"], values, ordered)
    return lines


def _outcomes(stored: Stored, cell: Cell) -> Columns:
    """[R, K] the widths, NaN where it failed; and each other outcome, with one that is undefined as the largest."""
    parts = defaultdict(list)
    with np.errstate(all="ignore"):
        for piece in stored.store.blocks(cell.key, cell.experiments):
            parts["width"].append(Scores(piece, cell).width)
            for name in (*(name for name in ("estimate", "se", "p") if name in piece), *extras_among(piece.outcomes)):
                parts[name].append(np.where(np.isnan(piece[name]), np.inf, piece[name]))
    joined = {name: np.concatenate(some) for name, some in parts.items()}
    return {name: values for name, values in joined.items() if name == "width" or not np.isposinf(values).all()}


def as_text(lines: Lines) -> str:
    """Sorted and parted by tabs, so that a change shows well in a diff. What few studies have goes last."""
    text = io.StringIO()
    names = list(dict.fromkeys(name for line in lines.values() for name in line.values))
    last = [
        name for name in KEY if name == "scenario" or (name in QUESTION and any(key[KEY.index(name)] for key in lines))
    ]
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerow([*ROW[1:], "experiments", *names, *last])
    for key in sorted(lines, key=lambda key: [part.zfill(12) if part.isdigit() else part for part in key]):
        labels, line = dict(zip(KEY, key, strict=True)), lines[key]
        numbers = [f"{line.values[name]:.10g}" if name in line.values else "" for name in names]
        row = [*(labels[name] for name in ROW[1:]), line.experiments, *numbers, *(labels[name] for name in last)]
        while row[-1] == "":  # editors strip a line's last tabs
            row.pop()
        writer.writerow(row)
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
    guarded = [name for name in rows.fieldnames or () if name not in (*KEY, "experiments")]
    other = [name for name in guarded if not (name in shares() or percentile_in(name) or name.endswith(ZEROS))]
    if "coverage" in guarded and other:
        raise InputError(
            f"{path} guards {other[0]!r}, which is no measure here. Import the module that defines it, or write the "
            "file again with update=true."
        )
    for row in rows:
        try:
            key, line = (
                (*(row[name] or "" for name in ROW), *(row.get(name) or "" for name in QUESTION)),
                _line(row, guarded),
            )
            if key in lines:
                raise ValueError
        except KeyError, TypeError, ValueError, OverflowError:
            where = f"{path}, line {rows.line_num + 1}"
            raise InputError(f"{where} is damaged. Restore the file, or write it with update=true.") from None
        lines[key] = line
    return lines


def _line(row: dict[str, str], guarded: list[str]) -> Line:
    """What the file has no column for came later than it, and is not guarded until it is updated."""
    always = ("coverage", "failed", *(f"width_{percent}" for percent in PERCENTILES))
    values = {name: float(row[name]) for name in (*always, *(name for name in guarded if row[name]))}
    experiments = int(float(row["experiments"]))
    are_shares = not any(value < 0 or value > 1 for name, value in values.items() if not percentile_in(name))
    if experiments < 0 or np.isnan(values["failed"]) or not are_shares:
        raise ValueError
    return Line(experiments, values, {})
