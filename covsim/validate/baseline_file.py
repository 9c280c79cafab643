"""What a baseline keeps of each cell, and the text that it is kept as."""

import csv
import io
from pathlib import Path
from typing import Any

import numpy as np

from covsim.errors import InputError
from covsim.results.measures import Scores, weighted_quantile
from covsim.results.stored import Stored

HEADING = "# covsim baseline, format 1"
LABELS = ("scenario", "population", "statistic", "term", "n", "scheme", "B", "method", "level")
SHARES = ("coverage", "too_low", "too_high", "failed")
WIDTHS = {"width_10": 0.1, "width_50": 0.5, "width_90": 0.9}
VALUES = ("experiments", *SHARES, *WIDTHS)


Cells = dict[tuple[str, ...], dict[str, Any]]


def rank_of(share: float, count: int) -> int:
    return max(int(np.ceil(share * count - 1e-9)), 1)


def cells_of(stored: Stored) -> Cells:
    """`experiments` is 0 for a cell that is enumerated, and so has no sampling error."""
    cells = {}
    for row, (series, k) in zip(stored.summary.to_dict("records"), stored.cell_series, strict=True):
        if k == 0:
            with np.errstate(all="ignore"):
                blocks = stored.store.blocks(series.key, series.experiments)
                widths = np.concatenate([Scores(block, series).width for block in blocks])
        own = np.sort(widths[:, k][~np.isnan(widths[:, k])])
        values = {name: row[name] for name in SHARES} | {"failed": row["failed"] / row["experiments"]}
        values |= {name: own[rank_of(p, len(own)) - 1] if len(own) else np.nan for name, p in WIDTHS.items()}
        if series.weights is not None and len(own):
            values |= {name: weighted_quantile(widths[:, k], series.weights, p) for name, p in WIDTHS.items()}
        labels = series.labels | {"term": series.terms[k]}
        key = tuple("" if labels[name] is None else str(labels[name]) for name in LABELS)
        cells[key] = {"experiments": 0 if series.chances else row["experiments"], **values, "widths": own}
    return cells


def as_text(cells: Cells) -> str:
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerow([*LABELS[1:], *VALUES, LABELS[0]])
    for key in sorted(cells, key=lambda key: [part.zfill(12) if part.isdigit() else part for part in key]):
        writer.writerow([*key[1:], *(f"{cells[key][name]:.10g}" for name in VALUES), *filter(None, key[:1])])
    return f"{HEADING}\n{text.getvalue()}"


def read(path: Path, heading_only: bool = False) -> Cells:
    try:
        first, _, rest = path.read_text(encoding="utf-8-sig").partition("\n")
    except (OSError, UnicodeError):
        first = rest = ""
    if first.strip() != HEADING:
        newer = first.startswith(HEADING[:-1])
        raise InputError(f"{path} " + ("has a newer format. Upgrade covsim." if newer else "is not a covsim baseline."))
    cells, rows = {}, csv.DictReader(io.StringIO("" if heading_only else rest), delimiter="\t")
    for row in rows:
        try:
            values = {name: float(row[name]) for name in VALUES}
            key = tuple(row[name] or "" for name in LABELS)
            valid = (
                key not in cells and 0 <= values["experiments"] < np.inf and all(0 <= values[s] <= 1 for s in SHARES)
            )
        except (KeyError, TypeError, ValueError):
            valid = False
        if not valid:
            raise InputError(
                f"{path}, line {rows.line_num + 1} is damaged. Restore the file, or write it with update=true."
            )
        cells[key] = values
    return cells
