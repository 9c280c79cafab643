"""Figures for statistics with large families of terms."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from covsim.contracts import Floats
from covsim.contracts.terms import member_of
from covsim.report.figures.canvas import COLOURS, Canvas, Look, nominal, segments, share_y, text
from covsim.report.figures.experiments import first_experiments
from covsim.report.figures.trends import COVERAGE, Panels, draw_line
from covsim.report.view import View
from covsim.results.families import binned, pooled_terms


def coverage_by_trait(view: View, panels: Panels, trait: str) -> Figure:
    """Each family's coverage, in bins of its terms' truths or of another trait."""
    canvas = Canvas(panels.heading, "true value" if trait == "truth" else trait, COVERAGE.label, panels.styles)
    for panel, cells in panels.each(canvas):
        for cell in cells.itertuples():
            pooled = binned(view.stored, view.cell_at(cell.row), cell.term, trait)
            places = pooled.middle.to_numpy()
            turn = (panels.lines.index(cell.line) + 0.5) / len(panels.lines)
            draw_line(panel, places, COVERAGE.bars(pooled), panels.styles[cell.line], turn, places, False)
        nominal(panel, 100 * cells.level.iloc[0])
    return canvas.figure


def draw_caterpillar(
    panel: Axes, values: Sequence[Floats], colour: str, truth: Floats | None = None, names: Sequence[str] = ()
) -> None:
    """`values` are the terms' estimates, lower limits and upper limits."""
    estimate, low, high = values
    order = np.argsort(estimate, kind="stable")
    places = np.arange(1, len(estimate) + 1)
    width = float(np.clip(120 / len(order), 0.4, 2))
    segments(panel, low[order], high[order], places, upright=True, color=colour, linewidth=width, alpha=0.6)
    panel.plot(places, estimate[order], ".", color=colour, markersize=2.5)
    if 0 < len(names) <= 40:
        panel.set_xticks(places, [text(member_of(names[at]) or names[at], 5) for at in order], rotation=90, fontsize=5)
    if truth is not None:
        crosses = COLOURS[1] if colour == "#000000" else "black"
        panel.plot(places, truth[order], "x", color=crosses, markersize=2.2, markeredgewidth=0.5)


def caterpillars(view: View, cells: pd.DataFrame, styles: Sequence[Look]) -> Figure:
    """A panel for each family and method, in the first experiment."""
    titles = [f"{term}: {line}" for term, line in zip(cells.term, view.procedure[cells.index], strict=True)]
    canvas = Canvas(titles, "terms, in order of estimate", "estimate and limits")
    for panel, cell, look in zip(canvas.panels, cells.itertuples(), styles, strict=True):
        scores, _ = first_experiments(view, cell.row, 1)
        members = pooled_terms(scores.cell.terms)[cell.term]
        values = [scores[name][0, members] for name in ("estimate", "low", "high")]
        draw_caterpillar(panel, values, look["color"], scores.truth[0, members])
    share_y(canvas.panels, cells.term.tolist())
    return canvas.figure
