"""The page and the terminal table for intervals on the user's own data."""

from __future__ import annotations

import math
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from covsim.report import formats, tables
from covsim.report.blocks import Block, Bullets, Page, Paragraph, Picture, Table
from covsim.report.findings import listed
from covsim.report.view import CONSERVATIVE, HOLDS, RULE, UNCLEAR, View, phrase
from covsim.wording import number, with_error

if TYPE_CHECKING:
    from covsim.own_data.intervals import Analysis

LABELS = ("statistic", "term", "scheme", "B", "level")
CROWD = 5


def _precise(values: pd.Series, rows: pd.DataFrame) -> list[str]:
    """To three digits of the interval's width, however far from 0 it lies."""
    texts = []
    for value, width in zip(values.tolist(), (rows.high - rows.low).tolist(), strict=True):
        extra = math.log10(abs(value) / width) if 0 < width < math.inf and 0 < abs(value) < math.inf else 0
        texts.append(number(value, min(4 + max(int(extra), 0), 15)))
    return texts


def _varying(rows: pd.DataFrame) -> list[str]:
    found = [name for name in LABELS if rows[name].nunique() > 1]
    return [name for name in found if name != "term" or (rows.groupby("statistic").term.nunique() > 1).any()]


def table_of(rows: pd.DataFrame, n: int) -> Table:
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
            numbers[name.replace("_", " ")] = (
                [number(x, 2) for x in rows[name].tolist()] if "sd" in name else _precise(rows[name], rows)
            )
    if "coverage" in rows:
        numbers["coverage %"] = tables.measured(rows, "coverage")
    words = [name for name in ("verdict", "failure") if name in rows and rows[name].notna().any()]
    varying = _varying(rows)
    fixed = phrase({name: rows[name].dropna().iloc[0] for name in LABELS if rows[name].nunique() == 1} | {"n": n})
    caption = f"Intervals for {fixed}. In brackets, each limit's Monte Carlo error."
    rows = rows.assign(place=rows.groupby(["statistic", "term"], sort=False).ngroup())
    order = np.argsort(rows.place.to_numpy(), kind="stable")
    columns = tables.labels(rows, [*varying, "method"]) | numbers | tables.labels(rows, words)
    return Table(
        "intervals", caption, {k: [v[at] for at in order] for k, v in columns.items()}, frozenset([*numbers, "B"])
    )


def advice(analysis: Analysis) -> list[str]:
    """Which methods to trust, from the calibration."""
    rows = analysis.table[~analysis.table.method.isin(analysis.yardsticks)]
    if "verdict" not in rows:
        return []
    lines, keys = [], [name for name in _varying(rows) if name not in ("scheme", "B")]
    for _, some in list(rows.groupby(keys, sort=False) if keys else [(None, rows)])[:12]:
        names = pd.Series(
            [phrase(row) for row in some[["method", *(set(_varying(rows)) - set(keys))]].to_dict("records")], some.index
        )
        is_finite = np.isfinite(some.low) & np.isfinite(some.high)
        holds = is_finite & (some.verdict == HOLDS)
        parts = [f"Trust {listed(names[holds].tolist())}." if holds.any() else "No method is shown to hold its level."]
        for words, which in (
            ("Wider than need be:", is_finite & (some.verdict == CONSERVATIVE)),
            ("Too close to call:", is_finite & (some.verdict == UNCLEAR)),
            ("Do not trust", is_finite & some.verdict.notna() & ~some.verdict.isin([HOLDS, CONSERVATIVE, UNCLEAR])),
            ("No finite limits from", ~is_finite),
        ):
            if which.any():
                parts.append(f"{words} {listed(names[which].tolist())}.")
        about = phrase({name: some[name].iloc[0] for name in keys})
        lines.append(f"{about}: " * bool(about) + " ".join(parts))
    return lines


def _without_crowds(rows: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Many terms that have no limits for one reason take one line, so that they do not bury the others."""
    by_term = rows.groupby(["statistic", "term"], sort=False)
    is_empty, reasons = by_term.low.transform("count") == 0, by_term.failure.transform("first")
    kept, lines = pd.Series(True, rows.index), []
    for reason, some in rows[is_empty & (not is_empty.all())].groupby(reasons, sort=False):
        if len(terms := some.term.unique()) > CROWD:
            kept[some.index] = False
            lines.append(f"No limits for {terms[0]}, {terms[1]} and {len(terms) - 2:,} more terms: {reason}.")
    return rows[kept], lines


def terminal(analysis: Analysis) -> str:
    rows, left_out = _without_crowds(analysis.table)
    table = table_of(rows, analysis.study.sources[0].n).head(120, "intervals.csv, under out=,")
    lines = [formats.wrapped(line) for line in [*left_out, *advice(analysis), *analysis.notes]]
    return "\n\n".join([formats.as_text(table), *lines])


def page(analysis: Analysis, origin: str, paths: pd.DataFrame, reruns: pd.DataFrame | None) -> Page:
    from covsim.own_data import figures as own_data
    from covsim.report.figures import gallery

    (rows, left_out), study = _without_crowds(analysis.table), analysis.study
    methods = list(dict.fromkeys(rows.method))
    answer: list[Block] = [
        *[Bullets(advice(analysis))] * ("verdict" in rows),
        *(Paragraph(note, True) for note in [*left_out, *analysis.notes]),
    ]
    figures: list[Block] = list(own_data.pictures(analysis, methods))
    if len(paths):
        about = phrase({name: paths[name].iloc[0] for name in ("statistic", "term", "level")})
        caption = f"How the limits settle as B grows, in five independent reruns ({about})."
        figures.append(Picture("settling", caption, partial(own_data.settling, paths, methods)))
    if reruns is not None:
        caption = (
            f"The limits over {reruns.experiment.nunique():,} reruns on the same "
            "data: for each value, the share of reruns under it."
        )
        figures.append(Picture("reruns", caption, partial(own_data.reruns, reruns, methods)))
    sections = {"Intervals": [*answer, table_of(rows, study.sources[0].n)], "Figures": figures}
    if analysis.calibration:
        view = View(analysis.calibration)
        wanted = [picture for picture in gallery.pictures(view) if picture.name in ("coverage", "tails")]
        sections["Calibration"] = [tables.main(view), Paragraph(RULE), *wanted]
    described = [
        f"{name}: {text.replace('`', '')}"
        for group in ("statistic", "scheme", "method")
        for name, text in study.descriptions[group].items()
    ]
    sections["What was computed"] = [Bullets(described), Paragraph(f"The seed was {study.settings.seed}.")]
    return Page(f"Intervals for {origin}", {name: blocks for name, blocks in sections.items() if blocks})
