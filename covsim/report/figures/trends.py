"""A measure, method by method: along an axis of the study, or as dots where there is none."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from covsim.contracts import Floats
from covsim.report.figures.axes import Plain, log_axis, mark_values, usual_range
from covsim.report.figures.canvas import Canvas, Look, add_footnote, nominal, segments, style
from covsim.report.view import View, spread_out
from covsim.results.inference import Z95
from covsim.study.labels import SETTING, phrase
from covsim.wording import listed

MOST_PANELS = 12
MOST_LINES = 18
LEAST_POINTS = 8  # of a share; a method a few points off is no extreme
Bars = tuple[Floats, ...]  # values, and the lower and upper ends of their error bars


@dataclass(frozen=True)
class Plotted:
    """What goes on a figure's axis of values, with the lines that mark what the level promises."""

    label: str
    bars: Callable[[pd.DataFrame], list[Bars]]
    references: Callable[[float], list[float]] = lambda level: []
    mirrored: bool = False
    positive: bool = False
    may_be_cut: bool = True
    least_span: Callable[[pd.DataFrame], float] = lambda cells: LEAST_POINTS  # that the others count as spanning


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
# A bias under the estimate's own se is no extreme, however near 0 the others' lie.
BIAS = Plotted("bias", lambda c: [bars(c, "bias")], lambda _: [0], least_span=lambda c: c.empirical_se.fillna(0).min())
EMPIRICAL_SE = Plotted("empirical se", lambda cells: [bars(cells, "empirical_se")], least_span=lambda _: 0)
MODEL_SE_ERROR = Plotted("error of the model se (%)", lambda cells: [bars(cells, "model_se_error", 100)], lambda _: [0])
REJECTION = Plotted("rejection (%)", lambda cells: [bars(cells, "rejection", 100)], lambda level: [100 * (1 - level)])
DIFFERENCE = Plotted("difference in coverage (points)", lambda c: [bars(c, "coverage_difference", 100)], lambda _: [0])


def plotted_as_it_is(name: str) -> Plotted:
    """For a measure of which only the name is known."""
    return Plotted(name.replace("_", " "), lambda cells: [bars(cells, name)], may_be_cut=False)


def left_out(counts: Mapping[str, tuple[int, int]]) -> str:
    """For a caption, from how many of each kind are shown and how many there are; empty if all are shown."""
    parts = [f"{shown:,} of {every:,} {kind}" for kind, (shown, every) in counts.items() if shown < every]
    return f" Shown: {listed(parts)}." if parts else ""


class Panels:
    """The cells in panels, one for each setting apart from the axis `along`, with a line for each method."""

    def __init__(
        self, view: View, along: str | None, cells: pd.DataFrame | None = None, most: int = MOST_PANELS
    ) -> None:
        self.along = along
        cells = view.cells if cells is None else cells
        self.remark = ""
        if along != "B" and view.compares_B:
            cells, self.remark = view.at_largest_B(cells), " At the largest B."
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
        firsts = self.cells.drop_duplicates("line").line
        self.styles = {line: style(*view.look_at(place)) for place, line in firsts.items()}
        self.lines = list(self.styles)
        self.left_out = left_out({"settings": (len(self.titles), len(every)), "methods": (len(self.lines), len(names))})
        self.remark += self.left_out
        if len(every) == 1:
            self.heading = [phrase({name: cells[name].iloc[0] for name in SETTING[1:] if name != along})]
        else:
            self.heading = self.titles

    def each(self, canvas: Canvas) -> list[tuple[Axes, pd.DataFrame]]:
        """The canvas's panels, with their cells. The figure itself then says what it leaves out."""
        if self.left_out:
            add_footnote(canvas.figure, self.left_out)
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
    every = [
        np.sort(cells[along].unique().astype(float)) if along else np.zeros(1)
        for _, cells in panels.cells.groupby("panel", sort=False)
    ]
    is_log = min(places[0] for places in every) > 0 and any(map(_calls_for_log, every))
    drawn, cut = panels.each(canvas), set[str]()
    for (panel, cells), places in zip(drawn, every, strict=True):
        lines = {line: some.sort_values(along) if along else some for line, some in cells.groupby("line", sort=False)}
        for line, some in lines.items():
            number, look = panels.lines.index(line), panels.styles[line]
            if along:
                turn = (number + 0.5) / len(panels.lines)
                draw_line(panel, some[along].to_numpy(float), plotted.bars(some), look, turn, places, is_log)
                continue
            for value, low, high in plotted.bars(some):
                panel.plot([low[0], high[0]], [number, number], color=look["color"], linewidth=1.2)
                panel.plot(value[0], number, **look)
        for reference in plotted.references(cells.level.iloc[0]):
            nominal(panel, reference, upright=not along)
        if plotted.mirrored:
            _mirror(panel, is_upright=not along)
        if plotted.may_be_cut and not plotted.positive:
            cut |= _cut_off_extremes(panel, panels, plotted, lines)
    if is_log:
        log_axis(canvas.panels, "x")
    for panel, places in zip(canvas.panels, every, strict=True):
        if along and len(places) <= 8:
            mark_values(panel, places.tolist())
    if plotted.positive and _widths_differ_greatly(panels):
        log_axis(canvas.panels, "y" if along else "x")
    if cut:
        names = listed([line for line in panels.lines if line in cut])
        add_footnote(canvas.figure, f"An arrowhead at the edge stands for a value beyond the axis, of {names}.")
    return canvas.figure


def _cut_off_extremes(panel: Axes, panels: Panels, plotted: Plotted, lines: Mapping[str, pd.DataFrame]) -> set[str]:
    """So that one method does not flatten the rest. Returns the lines that then leave the panel."""
    along, references = panels.along, plotted.references(panels.cells.level[next(iter(lines.values())).index[0]])
    values = {line: np.array([value for value, *_ in plotted.bars(some)]) for line, some in lines.items()}
    ends = usual_range(list(values.values()), references, plotted.least_span(pd.concat(lines.values())))
    if np.isinf(ends).all():
        return set()
    view, cut = panel.get_ylim() if along else panel.get_xlim(), set()
    within = np.concatenate([own.ravel() for own in values.values()] + [references]).clip(*ends)
    margin = 0.1 * (np.nanmax(within) - np.nanmin(within))
    low = ends[0] if np.isfinite(ends[0]) else max(view[0], np.nanmin(within) - margin)
    high = ends[1] if np.isfinite(ends[1]) else min(view[1], np.nanmax(within) + margin)
    for line, some in lines.items():
        places = some[along].to_numpy(float) if along else np.full(len(some), panels.lines.index(line))
        for end, is_beyond, marker in ((low, values[line] < low, "v<"), (high, values[line] > high, "^>")):
            if len(at := spread_out(places[is_beyond.any(axis=0)].tolist(), 12)):
                x, y = (at, [end] * len(at)) if along else ([end] * len(at), at)
                colour = panels.styles[line]["color"]
                panel.scatter(x, y, 40, "white", marker=marker[not along], edgecolors=colour, clip_on=False, zorder=5)
                cut.add(line)
    (panel.set_ylim if along else panel.set_xlim)(low, high)
    return cut


def _mirror(panel: Axes, is_upright: bool) -> None:
    """A line at 0, from which the values count up on both sides."""
    draw, axis = (panel.axvline, panel.xaxis) if is_upright else (panel.axhline, panel.yaxis)
    draw(0, color="black", linewidth=0.6)
    axis.set_major_formatter(Plain(is_unsigned=True))


def sawtooth(panels: Panels) -> Figure:
    """Wide, and cut off below, so that the teeth show."""
    figure = trend(panels, replace(COVERAGE, may_be_cut=False), across=1 if len(panels.titles) <= 3 else 2)
    for panel in figure.axes:
        panel.set_ylim(max(panel.get_ylim()[0], 100 * panels.cells.level.min() - 20), 100.5)
    return figure


def _widths_differ_greatly(panels: Panels) -> bool:
    """In some panel."""
    widths = panels.cells.width[np.isfinite(panels.cells.width)]
    by_panel = widths.groupby(panels.cells.panel)
    return bool(widths.min() > 0 and (by_panel.max() > 8 * by_panel.min()).any())


def _calls_for_log(places: Floats) -> bool:
    is_even = len(places) > 4 and np.diff(places).max() < 2.5 * np.median(np.diff(places))
    return bool(places[-1] >= 4 * places[0] and not is_even)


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
    if _widths_differ_greatly(panels):
        log_axis(canvas.panels, "x")
    return canvas.figure
