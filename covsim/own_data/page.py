"""The page and the terminal table for intervals on the user's own data."""

from functools import partial

import numpy as np
import pandas as pd

from covsim.own_data.results import Intervals, widths_of
from covsim.own_data.sentences import advice, columns_of
from covsim.report import formats, tables
from covsim.report.blocks import Block, Bullets, Page, Paragraph, Passage, Picture, Table
from covsim.report.numbers import plain, with_errors
from covsim.report.verdicts import RULE
from covsim.report.view import View
from covsim.results.measures import MEASURES
from covsim.study.labels import phrase
from covsim.version import __version__
from covsim.wording import listed, shortened
lazy from covsim.own_data import figures
lazy from covsim.report.figures import gallery

LABELS = ("statistic", "term", "scheme", "B", "level", "side")
CROWD = 5
COLUMNS = {
    "estimate": "The statistic on your data.",
    "bias": "The replicates' mean less the estimate.",
    "se": "The replicates' standard deviation; for a formula, its own standard error.",
    "median": "The replicates' median.",
    "defined": "The share of the replicates that are defined.",
    "mean": "Of that limit, over the reruns.",
    "sd": "Of that limit, over the reruns.",
    "screened": "That limit without the flagged replicates.",
    "adjusted": "That limit, moved outward until it misses no more often in the calibration than it should.",
}


def _varying(rows: pd.DataFrame) -> list[str]:
    found = [name for name in LABELS if rows[name].nunique() > 1]
    return [name for name in found if name != "term" or (rows.groupby("statistic").term.nunique() > 1).any()]


def table_of(intervals: Intervals, rows: pd.DataFrame) -> Table:
    """Term by term, with only the labels that differ. Figures have three digits of the interval's width."""
    widths = widths_of(rows)
    scales = widths.where((widths > 0) & np.isfinite(widths), rows.estimate).tolist()

    def precise(name: str) -> list[str]:
        return plain(rows[name].tolist(), 3, scales)

    count = len(rows)
    limits = with_errors([*rows.low, *rows.high], [*rows.low_mcse, *rows.high_mcse], scales * 2)
    numbers = {"estimate": precise("estimate"), "low": limits[:count], "high": limits[count:]}
    numbers |= {name: precise(name) for name in ("bias", "se") if rows[name].notna().any()}
    if (rows.defined < 1).any() or rows.term.nunique() > rows.statistic.nunique():
        numbers["median"] = precise("median")
        numbers["defined %"] = plain((100 * rows.defined).tolist())
    for name in (f"{side}_{kind}" for kind in ("mean", "sd", "screened", "adjusted") for side in ("low", "high")):
        if name in rows and rows[name].notna().any():
            numbers[name.replace("_", " ")] = plain(rows[name].tolist(), 2) if name.endswith("_sd") else precise(name)
    if "coverage" in rows:
        numbers |= tables.measured(rows, [MEASURES["coverage"]])
    words = [name for name in ("verdict", "failure") if name in rows and rows[name].notna().any()]
    varying = _varying(rows)
    fixed = phrase(
        {name: rows[name].dropna().iloc[0] for name in LABELS if rows[name].nunique() == 1} | {"n": intervals.n}
    )
    read = list(dict.fromkeys(name for cell in dict.fromkeys(intervals.cells) for name in columns_of(cell)))
    of = f" of {listed(shortened(read, 6))}," if intervals.has_names else ""
    caption = f"Intervals{of} for {fixed}. In brackets, each limit's Monte Carlo error."
    rows = rows.assign(place=rows.groupby(["statistic", "term"], sort=False).ngroup())
    order = np.argsort(rows.place.to_numpy(), kind="stable")
    marks = {"report": ["this" if is_it else "" for is_it in rows.recommended & rows.low.notna()]}
    columns = tables.labels(rows, [*varying, "method"]) | marks | numbers | tables.labels(rows, words)
    by_term = {name: [texts[at] for at in order] for name, texts in columns.items()}
    return Table("intervals", caption, by_term, frozenset([*numbers, "B"]), len(varying) + 1)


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
    """The table, then the notes and the advice."""
    rows, left_out = _without_crowds(intervals.table)
    table = table_of(intervals, rows).head(120, "intervals.csv, under out=,")
    lines = [formats.wrapped(line) for line in [*left_out, *intervals.notes]]
    lines += ["\n".join(formats.wrapped(text, "  ") for text in pair if text) for pair in advice(intervals)]
    return "\n\n".join([formats.as_text(table), *lines])


def page(intervals: Intervals, origin: str, paths: pd.DataFrame, reruns: pd.DataFrame | None) -> Page:
    """`paths` are the limits as B grows, and `reruns` the experiments of `reruns=`."""
    (rows, left_out) = _without_crowds(intervals.table)
    study = intervals.study
    methods = list(dict.fromkeys(rows.method))
    said = list(advice(intervals))
    answer: list[Block] = [Bullets([why for why, _ in said]), Passage("sentence", " ".join(one for _, one in said))]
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
    table = table_of(intervals, rows)
    sections = {"Intervals": [*answer, table], "Figures": pictures}
    if intervals.calibration:
        view = View(intervals.calibration)
        wanted = [picture for picture in gallery.pictures(view) if picture.name in ("coverage", "tails")]
        sections["Calibration"] = [tables.main(view), Paragraph(RULE), *wanted]
    described = [
        f"{name}: {text.replace('`', '')}"
        for group in ("statistic", "scheme", "method")
        for name, text in study.descriptions[group].items()
    ]
    measures = [
        f"{name}: {text}"
        for name, text in COLUMNS.items()
        if any(one.startswith(name) or one.endswith(name) for one in table.columns)
    ]
    if intervals.calibration:
        shown = tables.measures_in(view, view.done, "main") + tables.measures_in(view, view.done, "main, if seen")
        measures += [f"{one.name.replace('_', ' ')}: {one.description}" for one in (*shown, MEASURES["width_median"])]
    ran = f"The seed was {study.settings.seed}, in covsim {__version__}."
    sections["What was computed"] = [Bullets(described), Bullets(measures), Paragraph(ran)]
    return Page(f"Intervals for {origin}", {name: blocks for name, blocks in sections.items() if blocks})
