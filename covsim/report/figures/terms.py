"""Figures for statistics with large families of terms."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from covsim.report.figures.canvas import COLOURS, Canvas, nominal, segments, share_y, text
from covsim.report.figures.experiments import first_experiments
from covsim.report.figures.trends import COVERAGE, Panels, draw_line
from covsim.report.view import View
from covsim.results.families import binned, families_of


def coverage_by_trait(view: View, panels: Panels, trait: str) -> Figure:
    canvas = Canvas(panels.heading, "true value" if trait == "truth" else trait, COVERAGE.label, panels.styles)
    for panel, cells in panels.each(canvas):
        for cell in cells.itertuples():
            pooled = binned(view.series_of(cell), view.stored.store, cell.term, trait)
            places = pooled.middle.to_numpy()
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
        scores = first_experiments(view, cell.cell, 1)[0]
        piece, members = scores.piece, families_of(scores.series.terms)[cell.term]
        draw_caterpillar(
            panel,
            [x[0, members] for x in (piece.estimate, piece.low, piece.high)],
            look["color"],
            scores.truth[0, members],
        )
    share_y(canvas.panels, cells.term.tolist())
    return canvas.figure
