"""A measure, method by method: along an axis of the study, or as dots where there is none."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from covsim.contracts import Floats
from covsim.report.figures.canvas import Canvas, Look, log_axis, nominal, segments, style
from covsim.report.view import View, spread_out
from covsim.results.inference import Z95
from covsim.study.labels import PROCEDURE, SETTING, phrase

MOST_PANELS = 12
MOST_LINES = 18
Bars = tuple[Floats, ...]  # values, and the lower and upper ends of their error bars


@dataclass(frozen=True)
class Plotted:
    """What goes on a figure's axis of values, with the lines that mark what the level promises."""

    label: str
    bars: Callable[[pd.DataFrame], list[Bars]]
    references: Callable[[float], list[float]] = lambda level: []
    mirrored: bool = False
    positive: bool = False


def bars(cells: pd.DataFrame, name: str, scale: float = 1) -> Bars:
    """A measure with its 95% Monte Carlo limits."""
    value = scale * cells[name].to_numpy(float)
    margin = Z95 * abs(scale) * cells[f"{name}_mcse"].to_numpy(float)
    value = np.where(np.isfinite(value), value, np.nan)
    return value, value - margin, value + margin


COVERAGE = Plotted(
    "coverage (%)",
    lambda cells: [tuple(100 * cells[f"coverage{end}"].to_numpy(float) for end in ("", "_low", "_high"))],
    lambda level: [100 * level],
)
TAILS = Plotted(
    "too low \N{LEFT RIGHT ARROW} too high (%)",
    lambda cells: [bars(cells, "too_low", -100), bars(cells, "too_high", 100)],
    lambda level: [-50 * (1 - level), 50 * (1 - level)],
    mirrored=True,
)
WIDTH = Plotted("mean width", lambda cells: [bars(cells, "width")], positive=True)
BIAS = Plotted("bias", lambda cells: [bars(cells, "bias")], lambda _: [0])
EMPIRICAL_SE = Plotted("empirical se", lambda cells: [bars(cells, "empirical_se")])
MODEL_SE_ERROR = Plotted("error of the model se (%)", lambda cells: [bars(cells, "model_se_error", 100)], lambda _: [0])
REJECTION = Plotted("rejection (%)", lambda cells: [bars(cells, "rejection", 100)], lambda level: [100 * (1 - level)])
DIFFERENCE = Plotted("difference in coverage (points)", lambda c: [bars(c, "coverage_difference", 100)], lambda _: [0])


class Panels:
    """The cells in panels, one for each setting apart from the axis `along`, with a line for each method."""

    def __init__(
        self, view: View, along: str | None, cells: pd.DataFrame | None = None, most: int = MOST_PANELS
    ) -> None:
        self.along = along
        cells = view.cells if cells is None else cells
        if along != "B" and view.compares_B:
            largest = cells.groupby([view.setting[cells.index], "method", "scheme"], dropna=False).B.transform("max")
            cells = cells[cells.B.isna() | (largest == cells.B).fillna(False)]
            self.remark = " At the largest B."
        else:
            self.remark = ""
        if along:
            cells = cells[cells[along].notna()]
        if along in view.swept:  # its value is on the axis, so it leaves the label
            base = cells.population.str.replace(rf"(, )?\b{along.rpartition('population.')[2]}=[^,)]*", "", regex=True)
            cells = cells.assign(population=base.str.replace("(, ", "(").str.removesuffix("()"))
        lines = ["method", *view.varying(["scheme"])]
        titles = view.names(cells, view.varying([name for name in SETTING if name != along], cells))
        cells = cells.assign(line=view.names(cells, lines), panel=titles)
        every = list(dict.fromkeys(cells.panel))
        names = list(dict.fromkeys(cells.line))
        self.titles = spread_out(every, most)
        self.lines = names[:MOST_LINES]
        self.cells = cells[cells.panel.isin(self.titles) & cells.line.isin(self.lines)]
        schemes = list(dict.fromkeys(view.all_cells.scheme.dropna()))
        firsts = self.cells.drop_duplicates("line").set_index("line")
        self.lines = [line for line in self.lines if line in firsts.index]
        self.styles = {
            line: style(view.methods.index(row.method), schemes.index(row.scheme) if row.scheme in schemes else 0)
            for line, row in firsts.loc[self.lines, list(PROCEDURE)].iterrows()
        }
        if len(every) > most or len(names) > MOST_LINES:
            self.remark += (
                f" Shown: {len(self.titles)} of {len(every):,} settings and "
                f"{len(self.lines)} of {len(names):,} methods."
            )
        if len(every) == 1:
            self.heading = [phrase({name: cells[name].iloc[0] for name in SETTING[1:] if name != along})]
        else:
            self.heading = self.titles

    def each(self, canvas: Canvas) -> list[tuple[Axes, pd.DataFrame]]:
        """The canvas's panels, with their cells."""
        return [
            (panel, self.cells[self.cells.panel == title])
            for panel, title in zip(canvas.panels, self.titles, strict=True)
        ]


def trend(panels: Panels, plotted: Plotted, across: int = 3) -> Figure:
    """A line for each method, or a dot where there is no axis."""
    along = panels.along
    if along:
        canvas = Canvas(panels.heading, along, plotted.label, panels.styles, across=across)
    else:
        canvas = Canvas(panels.heading, plotted.label, rows=panels.lines)
    for panel, cells in panels.each(canvas):
        places = np.sort(cells[along].unique().astype(float)) if along else np.zeros(1)
        logarithmic = bool(along) and places[0] > 0 and places[-1] / places[0] >= 4 and not _evenly_spaced(places)
        for line, some in cells.groupby("line", sort=False):
            number, look = panels.lines.index(line), panels.styles[line]
            if along:
                some = some.sort_values(along)
                turn = number / len(panels.lines)
                draw_line(panel, some[along].to_numpy(float), plotted.bars(some), look, turn, places, logarithmic)
                continue
            for value, low, high in plotted.bars(some):
                panel.plot([low[0], high[0]], [number, number], color=look["color"], linewidth=1.2)
                panel.plot(value[0], number, **look)
        for reference in plotted.references(cells.level.iloc[0]):
            nominal(panel, reference, upright=not along)
        if logarithmic:
            log_axis(panel, "x", places.tolist())
        elif along and len(places) <= 6:
            panel.set_xticks(places)
        if plotted.mirrored:
            _mirror(panel, is_upright=not along)
        if plotted.positive and _widths_differ_greatly(cells):
            log_axis(panel, "y" if along else "x")
    return canvas.figure


def _mirror(panel: Axes, is_upright: bool) -> None:
    """A line at 0, from which the values count up on both sides."""
    draw, axis = (panel.axvline, panel.xaxis) if is_upright else (panel.axhline, panel.yaxis)
    draw(0, color="black", linewidth=0.6)
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{abs(value):g}"))


def sawtooth(panels: Panels) -> Figure:
    """Wide, and cut off below, so that the teeth show."""
    figure = trend(panels, COVERAGE, across=1 if len(panels.titles) <= 3 else 2)
    for panel in figure.axes:
        panel.set_ylim(max(panel.get_ylim()[0], 100 * panels.cells.level.min() - 20), 100.5)
    return figure


def _widths_differ_greatly(cells: pd.DataFrame) -> bool:
    widths = cells.width[np.isfinite(cells.width)]
    return bool(widths.max() > 8 * widths.min() > 0)


def _evenly_spaced(places: Floats) -> bool:
    return len(places) > 4 and bool(np.diff(places).max() < 2.5 * np.median(np.diff(places)))


def draw_line(panel: Axes, x: Floats, every: list[Bars], look: Look, turn: float, places: Floats, log: bool) -> None:
    """`places` are all of the panel's x, and `turn`, from 0 to 1, says which of its lines this is."""
    if len(places) > 25:  # a curve: markers and bars would bury it
        look = look | {"markevery": (turn * 0.15, 0.15), "linewidth": 0.9}
    elif len(places) > 1:  # step aside a little, so that error bars do not hide each other
        shift = (turn - 0.5) * 0.04
        x = x * (places[-1] / places[0]) ** shift if log else x + shift * np.ptp(places)
    for value, low, high in every:
        panel.plot(x, value, **look)
        if len(places) <= 25:
            segments(panel, low, high, x, upright=True, color=look["color"], linewidth=0.8)


def coverage_against_width(panels: Panels) -> Figure:
    """A line for each method, joined along the panels' axis."""
    canvas = Canvas(panels.heading, WIDTH.label, COVERAGE.label, panels.styles)
    for panel, cells in panels.each(canvas):
        for line, some in cells.groupby("line", sort=False):
            some = some.sort_values(panels.along) if panels.along else some
            draw_line(
                panel, bars(some, "width")[0], COVERAGE.bars(some), panels.styles[line], 0.5, np.zeros(len(some)), False
            )
        nominal(panel, 100 * cells.level.iloc[0])
        if _widths_differ_greatly(cells):
            log_axis(panel, "x")
    return canvas.figure
