"""Figures for statistics with large families of terms."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from covsim.report.figures.canvas import COLOURS, Canvas, nominal, text
from covsim.report.figures.experiments import first_experiments, segments
from covsim.report.figures.trends import COVERAGE, Panels, draw_line
from covsim.report.view import View
from covsim.results.families import families_of, pool

BINS = 10


def _members(view: View, cell: Any) -> tuple[Any, list[int]]:
    series, _ = view.stored.cell_series[cell.cell]
    return series, families_of(series.terms)[cell.term]


def values_of(view: View, cell: Any, trait: str) -> Any:
    series, members = _members(view, cell)
    return np.array(series.truth if trait == "truth" else series.traits.get(trait, [None] * len(series.terms)), float)[
        members
    ]


def coverage_by_trait(view: View, panels: Panels, trait: str) -> Figure:
    """Terms are pooled in up to ten bins, since one term alone has too few experiments."""
    canvas = Canvas(panels.heading, "true value" if trait == "truth" else trait, COVERAGE.label, panels.styles)
    for panel, cells in panels.each(canvas):
        for cell in cells.itertuples():
            (series, members), values = _members(view, cell), values_of(view, cell, trait)
            parts = np.array_split(np.argsort(values, kind="stable"), min(BINS, len(values)))
            pooled = pool(series, view.stored.store, {at: np.array(members)[part] for at, part in enumerate(parts)})
            places = np.array([np.median(values[part]) for part in parts])
            turn = panels.lines.index(cell.line) / len(panels.lines)
            draw_line(panel, places, COVERAGE.bars(pooled), panels.styles[cell.line], turn, places, False)
        nominal(panel, 100 * cells.level.iloc[0])
    return canvas.figure


def draw_caterpillar(panel: Any, values: Any, colour: str, truth: Any = None, names: Sequence[str] = ()) -> None:
    estimate, low, high = values
    order, places = np.argsort(estimate, kind="stable"), np.arange(1, len(estimate) + 1)
    width = float(np.clip(120 / len(order), 0.4, 2))
    segments(panel, low[order], high[order], places, upright=True, color=colour, linewidth=width, alpha=0.6)
    panel.plot(places, estimate[order], ".", color=colour, markersize=2.5)
    if 0 < len(names) <= 40:
        panel.set_xticks(
            places,
            [text(names[at].partition("[")[2].rstrip("]") or names[at], 5) for at in order],
            rotation=90,
            fontsize=5,
        )
    if truth is not None:
        panel.plot(
            places,
            truth[order],
            "x",
            color=COLOURS[1] if colour == "#000000" else "black",
            markersize=2.2,
            markeredgewidth=0.5,
        )


def caterpillars(view: View, cells: pd.DataFrame, styles: Sequence[dict[str, Any]]) -> Figure:
    titles = [f"{term}: {line}" for term, line in zip(cells.term, view.procedure[cells.index], strict=True)]
    canvas = Canvas(titles, "terms, in order of estimate", "estimate and limits")
    for panel, cell, look in zip(canvas.panels, cells.itertuples(), styles, strict=True):
        (scores, _), (_, members) = first_experiments(view, cell.cell, 1), _members(view, cell)
        piece = scores.piece
        draw_caterpillar(
            panel,
            [x[0, members] for x in (piece.estimate, piece.low, piece.high)],
            look["color"],
            scores.truth[members],
        )
    return canvas.figure
