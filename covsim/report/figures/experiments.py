"""Figures of single experiments, and of the populations behind them."""

from itertools import combinations

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from covsim.contracts import Floats
from covsim.report.figures.canvas import COLOURS, GREY, SIZE, Canvas, Look, nominal, segments, style, text
from covsim.report.figures.trends import Panels
from covsim.report.view import View
from covsim.results.manifest import BootstrapErrors, Shape
from covsim.results.scores import Scores

ZIPPED = 1000
MOST_PAIRS = 6


def first_experiments(view: View, row: int, most: int) -> tuple[Scores, int]:
    """For a row of the summary: its cell's scores in the first experiments, and the place of its term."""
    cell, k = view.stored.rows[row]
    piece = next(view.stored.store.blocks(cell.key, cell.experiments))
    return Scores(piece.cut(piece.start, min(piece.stop, piece.start + most)), cell), k


def _range_of(limits: Floats, truth: float) -> tuple[float, float]:
    """Without the outermost few, which may lie very far out."""
    least, low, high, most = np.quantile([truth, *limits[np.isfinite(limits)]], [0.002, 0.01, 0.99, 0.998])
    room = (high - low) / 4
    return min(max(least, low - room), truth), max(min(most, high + room), truth)


def zip_plot(view: View, cells: pd.DataFrame) -> Figure:
    """Morris, White and Crowther's zip plot, ranked by how far out the truth lies in each interval."""
    scored = [first_experiments(view, row, ZIPPED) for row in cells.row]
    # Where each experiment has its own truth, its limits are shifted to put that at the truths' mean.
    truths = cells.truth.tolist()
    limits = [
        np.array([scores["low"][:, k], scores["high"][:, k]]) - (scores.truth[:, k] - truth)
        for (scores, k), truth in zip(scored, truths, strict=True)
    ]
    ranges = np.array([_range_of(both, truth) for both, truth in zip(limits, truths, strict=True)])
    spans = np.ptp(ranges, axis=1)
    is_extreme = spans > 3 * np.median(spans) if len(spans) > 2 else spans > 3 * spans.min()
    ranges[~is_extreme] = ranges[~is_extreme].min(), ranges[~is_extreme].max()
    titles = [
        f"{name} (own scale)" if own else name
        for name, own in zip(view.procedure[cells.index], is_extreme, strict=True)
    ]
    canvas = Canvas(titles, "limits", "centile", across=4, height=2.3)
    every = zip(canvas.panels, scored, limits, ranges, cells.iterrows(), strict=True)
    for panel, (scores, k), both, (least, most), (place, cell) in every:
        margin = 0.05 * (most - least) or 1
        truth = cell.truth
        low, high = np.clip(both, least - 1e6 * margin, most + 1e6 * margin)
        with np.errstate(all="ignore"):
            distance = np.nan_to_num(np.abs(low + high - 2 * truth) / (high - low))
        low, high = np.clip(both, least - 2 * margin, most + 2 * margin)
        is_point = high - low < margin / 10  # it would not be seen
        low, high = low - is_point * margin / 10, high + is_point * margin / 10
        order = np.lexsort((distance, ~scores.covered[:, k], scores.failed[:, k]))
        centile = 100 * (np.argsort(order) + 0.5) / len(order)
        hit = scores.covered[:, k]
        thickness = float(np.clip(150 / len(order), 0.25, 2))
        segments(panel, low[hit], high[hit], centile[hit], color="#c4c4c4", linewidth=thickness)
        colour = style(*view.look_at(place))["color"]
        segments(panel, low[~hit], high[~hit], centile[~hit], color=colour, linewidth=max(thickness, 0.5))
        panel.axvline(truth, color="black", linewidth=0.8)
        nominal(panel, 100 * cell.level)
        panel.set(xlim=(least - margin, most + margin), ylim=(0, 101))
    return canvas.figure


def shapes(histograms: list[Shape]) -> Figure:
    """A panel for each population."""
    canvas = Canvas([one["title"] for one in histograms], "value", "share of values", across=4, height=1.3)
    for panel, one in zip(canvas.panels, histograms, strict=True):
        panel.stairs(one["shares"], one["edges"], fill=True, color=GREY)
    return canvas.figure


def sampling_distributions(view: View, bootstraps: dict[int, BootstrapErrors]) -> Figure:
    """For some rows of the summary: the estimate's errors, and what a few bootstraps make of them."""
    legend: dict[str, Look] = {
        "true: estimate less truth": {"color": "#c4c4c4", "linewidth": 6},
        "bootstrap: replicates less estimate": {"color": COLOURS[0], "linewidth": 1},
    }
    canvas = Canvas([one["title"] for one in bootstraps.values()], "error", "density", legend, height=1.7)
    for panel, (row, bootstrap) in zip(canvas.panels, bootstraps.items(), strict=True):
        scores, k = first_experiments(view, row, 20_000)
        errors = scores.error[:, k][~np.isnan(scores.error[:, k])]
        drawn = [np.array(one) for one in bootstrap["errors"]]
        ends = np.array([np.quantile(one, [0.005, 0.995]) for one in (errors, *drawn) if len(one)] or [np.zeros(2)])
        edges = np.linspace(ends.min(), ends.max(), 31) if np.ptp(ends) else ends.min() + np.linspace(-1, 1, 32)
        for number, values in enumerate((errors, *drawn)):
            density = np.histogram(values, edges)[0] / (max(len(values), 1) * (edges[1] - edges[0]))
            if number:
                panel.plot((edges[1:] + edges[:-1]) / 2, density, color=COLOURS[0], linewidth=0.9, alpha=0.8)
            else:
                panel.stairs(density, edges, fill=True, color="#c4c4c4")
    return canvas.figure


def estimates_against(view: View, cells: pd.DataFrame) -> Figure:
    """For the rows of one setting: each method's estimates against each earlier one's, experiment by experiment."""
    names = view.procedure[cells.index].tolist()
    estimates = [scores.estimate[:, k] for scores, k in (first_experiments(view, row, ZIPPED) for row in cells.row)]
    pairs = list(combinations(range(len(names)), 2))[:MOST_PAIRS]
    canvas = Canvas([""] * len(pairs), "", height=2.3)
    least, most = np.nanquantile(np.concatenate(estimates), [0.001, 0.999])
    margin = 0.05 * (most - least) or 1
    ends = (least - margin, most + margin)
    for panel, (along, up) in zip(canvas.panels, pairs, strict=True):
        count = min(len(estimates[along]), len(estimates[up]))
        colour = style(*view.look_at(cells.index[up]))["color"]
        panel.plot(estimates[along][:count], estimates[up][:count], ".", color=colour, markersize=2, alpha=0.5)
        panel.plot(ends, ends, color=GREY, linewidth=0.9, linestyle=(0, (4, 3)))
        panel.set(xlim=ends, ylim=ends)
        panel.set_xlabel(text(names[along], 36), fontsize=SIZE)
        panel.set_ylabel(text(names[up], 36), fontsize=SIZE)
    return canvas.figure


def p_values(view: View, panels: Panels) -> Figure:
    """Each test's p-values in bins of 0.05, which an exact test fills evenly."""
    canvas = Canvas(panels.heading, "p-value", "share of experiments (%)", panels.styles)
    edges = np.linspace(0, 1, 21)
    for panel, cells in panels.each(canvas):
        for row, line in zip(cells.row, cells.line, strict=True):
            scores, k = first_experiments(view, row, 100_000)
            p = scores["p"][:, k]
            # A bin holds its upper edge, as a test at 0.05 rejects a p of 0.05.
            counts = np.bincount(np.ceil(20 * p[~np.isnan(p)] - 1e-9).clip(1, 20).astype(int) - 1, minlength=20)
            look: Look = panels.styles[line] | {"markersize": 3}
            panel.plot((edges[1:] + edges[:-1]) / 2, 100 * counts / len(p), **look)
        nominal(panel, 5)
        panel.set(xlim=(0, 1), ylim=(0, max(panel.get_ylim()[1], 10)))
    return canvas.figure
