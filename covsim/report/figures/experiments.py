"""Figures of single experiments, and of the populations behind them."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from covsim.report.figures.canvas import COLOURS, GREY, Canvas, nominal, segments, style
from covsim.report.view import View
from covsim.results.measures import Scores

ZIPPED = 1000


def first_experiments(view: View, cell: int, most: int) -> tuple[Scores, int]:
    """The scores of a cell's series in its first experiments, and the number of the cell's term."""
    series, k = view.stored.cell_series[cell]
    piece = next(view.stored.store.blocks(series.key, series.experiments))
    return Scores(piece.cut(piece.start, min(piece.stop, piece.start + most)), series), k


def zip_plot(view: View, cells: pd.DataFrame) -> Figure:
    """Morris, White and Crowther's zip plot, ranked by how far out the truth lies in each interval."""
    canvas = Canvas(view.procedure[cells.index].tolist(), "limits", "centile", across=4, height=2.3)
    scored = [first_experiments(view, cell, ZIPPED) for cell in cells.cell]
    # Where each experiment has its own truth, its limits are shifted to put that at the truths' mean.
    limits = [
        np.array([s.piece.low[:, k], s.piece.high[:, k]]) - (s.truth[:, k] - s.series.truth[k]) for s, k in scored
    ]
    every = np.concatenate([[s.series.truth[k], *both.ravel()] for (s, k), both in zip(scored, limits, strict=True)])
    least, most = np.quantile(every[np.isfinite(every)], [0.002, 0.998])
    margin = 0.05 * (most - least) or 1
    for panel, (scores, k), both, (_, cell) in zip(canvas.panels, scored, limits, cells.iterrows(), strict=True):
        (low, high), truth = np.clip(both, least - 2 * margin, most + 2 * margin), scores.series.truth[k]
        with np.errstate(all="ignore"):
            distance = np.nan_to_num(np.abs(low + high - 2 * truth) / (high - low))
        order = np.lexsort((distance, ~scores.covered[:, k], scores.failed[:, k]))
        centile = 100 * (np.argsort(order) + 0.5) / len(order)
        hit, thickness = scores.covered[:, k], float(np.clip(150 / len(order), 0.25, 2))
        segments(panel, low[hit], high[hit], centile[hit], color="#c4c4c4", linewidth=thickness)
        colour = style(view.methods.index(cell.method))["color"]
        segments(panel, low[~hit], high[~hit], centile[~hit], color=colour, linewidth=max(thickness, 0.5))
        panel.axvline(truth, color="black", linewidth=0.8)
        nominal(panel, 100 * cell.level)
        panel.set(xlim=(least - margin, most + margin), ylim=(0, 101))
    return canvas.figure


def shapes(portraits: list[dict[str, Any]]) -> Figure:
    canvas = Canvas([portrait["title"] for portrait in portraits], "value", "share of values", across=4, height=1.3)
    for panel, portrait in zip(canvas.panels, portraits, strict=True):
        panel.stairs(portrait["shares"], portrait["edges"], fill=True, color=GREY)
    return canvas.figure


def sampling_distributions(view: View, portraits: list[dict[str, Any]]) -> Figure:
    legend = {
        "true: estimate less truth": {"color": "#c4c4c4", "linewidth": 6},
        "bootstrap: replicates less estimate": {"color": COLOURS[0], "linewidth": 1},
    }
    canvas = Canvas([portrait["title"] for portrait in portraits], "error", "density", legend, height=1.7)
    firsts = {series.key: cell for cell, (series, k) in enumerate(view.stored.cell_series) if k == 0}
    for panel, portrait in zip(canvas.panels, portraits, strict=True):
        scores, k = first_experiments(view, firsts[portrait["key"]], 20_000)
        errors = scores.piece.estimate[:, k] - scores.truth[:, k]
        errors, drawn = errors[np.isfinite(errors)], [np.array(one) for one in portrait["errors"]]
        ends = np.array([np.quantile(one, [0.005, 0.995]) for one in (errors, *drawn) if len(one)] or [np.zeros(2)])
        edges = np.linspace(ends.min(), ends.max(), 31) if np.ptp(ends) else ends.min() + np.linspace(-1, 1, 32)
        for number, values in enumerate((errors, *drawn)):
            density = np.histogram(values, edges)[0] / (max(len(values), 1) * (edges[1] - edges[0]))
            if number:
                panel.plot((edges[1:] + edges[:-1]) / 2, density, color=COLOURS[0], linewidth=0.9, alpha=0.8)
            else:
                panel.stairs(density, edges, fill=True, color="#c4c4c4")
    return canvas.figure
