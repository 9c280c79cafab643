"""The page and the terminal table for intervals on the user's own data."""

import math
from functools import partial

import numpy as np
import pandas as pd

from covsim.own_data.results import Intervals
from covsim.report import formats, tables
from covsim.report.blocks import Block, Bullets, Page, Paragraph, Picture, Table
from covsim.report.verdicts import CONSERVATIVE, HOLDS, RULE, UNCLEAR
from covsim.report.view import View
from covsim.results.measures import MEASURES
from covsim.study.labels import phrase
from covsim.wording import listed, number, with_error
lazy from covsim.own_data import figures
lazy from covsim.report.figures import gallery

LABELS = ("statistic", "term", "scheme", "B", "level", "side")
CROWD = 5


def _widths(rows: pd.DataFrame) -> pd.Series:
    """For one side, from the estimate."""
    return rows.high.where(rows.side != "lower", rows.estimate) - rows.low.where(rows.side != "upper", rows.estimate)


def _precise(values: pd.Series, rows: pd.DataFrame) -> list[str]:
    """To three digits of the interval's width, however far from 0 it lies."""
    texts = []
    for value, width in zip(values.tolist(), _widths(rows).tolist(), strict=True):
        extra = math.log10(abs(value) / width) if 0 < width < math.inf and 0 < abs(value) < math.inf else 0
        texts.append(number(value, min(4 + max(int(extra), 0), 15)))
    return texts


def _varying(rows: pd.DataFrame) -> list[str]:
    found = [name for name in LABELS if rows[name].nunique() > 1]
    return [name for name in found if name != "term" or (rows.groupby("statistic").term.nunique() > 1).any()]


def table_of(rows: pd.DataFrame, n: int) -> Table:
    """Term by term, with only the labels that differ."""
    numbers = {"estimate": _precise(rows.estimate, rows)}
    for side in ("low", "high"):
        triples = zip(rows[side].tolist(), rows[f"{side}_mcse"].tolist(), _precise(rows[side], rows), strict=True)
        numbers[side] = [with_error(x, error) if error > 1e-12 * abs(x) else plain for x, error, plain in triples]
    numbers |= {
        name: [number(x, 3) for x in rows[name].tolist()] for name in ("bias", "se") if rows[name].notna().any()
    }
    if (rows.defined < 1).any() or rows.term.nunique() > rows.statistic.nunique():
        numbers["median"] = _precise(rows["median"], rows)
        numbers["defined %"] = [number(100 * share) for share in rows.defined.tolist()]
    for name in ("low_mean", "low_sd", "high_mean", "high_sd", "low_screened", "high_screened"):
        if name in rows:
            texts = [number(x, 2) for x in rows[name].tolist()] if name.endswith("_sd") else _precise(rows[name], rows)
            numbers[name.replace("_", " ")] = texts
    if "coverage" in rows:
        numbers |= tables.measured(rows, [MEASURES["coverage"]])
    words = [name for name in ("verdict", "failure") if name in rows and rows[name].notna().any()]
    varying = _varying(rows)
    fixed = phrase({name: rows[name].dropna().iloc[0] for name in LABELS if rows[name].nunique() == 1} | {"n": n})
    caption = f"Intervals for {fixed}. In brackets, each limit's Monte Carlo error."
    rows = rows.assign(place=rows.groupby(["statistic", "term"], sort=False).ngroup())
    order = np.argsort(rows.place.to_numpy(), kind="stable")
    columns = tables.labels(rows, [*varying, "method"]) | numbers | tables.labels(rows, words)
    by_term = {name: [texts[at] for at in order] for name, texts in columns.items()}
    return Table("intervals", caption, by_term, frozenset([*numbers, "B"]))


def advice(intervals: Intervals) -> list[str]:
    """Which methods to trust, from the calibration."""
    yardsticks = {cell.labels.method for cell in intervals.study.cells if cell.is_yardstick}
    rows = intervals.table[~intervals.table.method.isin(yardsticks)]
    if "verdict" not in rows:
        return []
    varying = _varying(rows)
    procedure = ["method", *(name for name in varying if name in ("scheme", "B"))]
    keys = [name for name in varying if name not in procedure]
    settings = [some for _, some in rows.groupby(keys, sort=False)] if keys else [rows]
    lines = []
    for some in settings[:12]:
        about = phrase({name: some[name].iloc[0] for name in keys})
        text = _advice_for(some, procedure)
        lines.append(f"{about}: {text}" if about else text)
    return lines


def _advice_for(rows: pd.DataFrame, procedure: list[str]) -> str:
    names = pd.Series([phrase(row) for row in rows[procedure].to_dict("records")], rows.index)
    is_finite = np.isfinite(_widths(rows))
    holds = is_finite & (rows.verdict == HOLDS)
    parts = [f"Trust {listed(names[holds].tolist())}." if holds.any() else "No method is shown to hold its level."]
    others = {
        "Wider than need be:": is_finite & (rows.verdict == CONSERVATIVE),
        "Too close to call:": is_finite & (rows.verdict == UNCLEAR),
        "Do not trust": is_finite & rows.verdict.notna() & ~rows.verdict.isin([HOLDS, CONSERVATIVE, UNCLEAR]),
        "No finite limits from": ~is_finite,
    }
    parts += [f"{words} {listed(names[which].tolist())}." for words, which in others.items() if which.any()]
    return " ".join(parts)


def _without_crowds(rows: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Many terms that have no limits for one reason take one line, so that they do not bury the others."""
    by_term = rows.groupby(["statistic", "term"], sort=False)
    is_empty = by_term.low.transform("count") == 0
    reasons = by_term.failure.transform("first")
    kept, lines = pd.Series(True, rows.index), []
    for reason, some in rows[is_empty & (not is_empty.all())].groupby(reasons, sort=False):
        if len(terms := some.term.unique()) > CROWD:
            kept[some.index] = False
            lines.append(f"No limits for {terms[0]}, {terms[1]} and {len(terms) - 2:,} more terms: {reason}.")
    return rows[kept], lines


def terminal(intervals: Intervals) -> str:
    """The table, then the advice and the notes."""
    rows, left_out = _without_crowds(intervals.table)
    table = table_of(rows, intervals.n).head(120, "intervals.csv, under out=,")
    lines = [formats.wrapped(line) for line in [*left_out, *advice(intervals), *intervals.notes]]
    return "\n\n".join([formats.as_text(table), *lines])


def page(intervals: Intervals, origin: str, paths: pd.DataFrame, reruns: pd.DataFrame | None) -> Page:
    """`paths` are the limits as B grows, and `reruns` the experiments of `reruns=`."""
    (rows, left_out) = _without_crowds(intervals.table)
    study = intervals.study
    methods = list(dict.fromkeys(rows.method))
    answer: list[Block] = [Bullets(advice(intervals))] if "verdict" in rows else []
    answer += [Paragraph(note, warning=True) for note in [*left_out, *intervals.notes]]
    pictures: list[Block] = list(figures.pictures(intervals, methods))
    if len(paths):
        about = phrase({name: paths[name].iloc[0] for name in ("statistic", "term", "level", "side")})
        caption = f"How the limits settle as B grows, in five independent reruns ({about})."
        pictures.append(Picture("settling", caption, partial(figures.settling, paths, methods)))
    if reruns is not None:
        caption = (
            f"The limits over {reruns.experiment.nunique():,} reruns on the same "
            "data: for each value, the share of reruns under it."
        )
        pictures.append(Picture("reruns", caption, partial(figures.reruns, reruns, methods)))
    sections = {"Intervals": [*answer, table_of(rows, intervals.n)], "Figures": pictures}
    if intervals.calibration:
        view = View(intervals.calibration)
        wanted = [picture for picture in gallery.pictures(view) if picture.name in ("coverage", "tails")]
        sections["Calibration"] = [tables.main(view), Paragraph(RULE), *wanted]
    described = [
        f"{name}: {text.replace('`', '')}"
        for group in ("statistic", "scheme", "method")
        for name, text in study.descriptions[group].items()
    ]
    sections["What was computed"] = [Bullets(described), Paragraph(f"The seed was {study.settings.seed}.")]
    return Page(f"Intervals for {origin}", {name: blocks for name, blocks in sections.items() if blocks})
