"""The figure beside a report's answer: a panel for each of its lines."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from covsim.report.answer import Answer, Line
from covsim.report.blocks import Picture
from covsim.report.figures.axes import usual_range
from covsim.report.figures.canvas import COLOURS, GREY, SIZE, Canvas, Look, nominal, text
from covsim.report.figures.trends import left_out
from covsim.report.ranking import Criterion, Entry, grouped
from covsim.results.inference import Z95

WIDTH = 6.0  # inches, for half of a screen
MOST_ROWS = 12
_LABELS = {"coverage": "coverage (%)", "size": "size (%)", "power": "power (%)", "mse": "relative mse"}


def answer_pictures(answer: Answer) -> Iterator[Picture]:
    """None if the answer names no method."""
    lines = [line for line in answer.lines if line.advice.use]
    if not lines or answer.view.stored.manifest.solved:
        return
    every = list(dict.fromkeys(entry.procedure for line in lines for entry in line.advice.rests_on))
    by_rank = sorted(
        every, key=lambda name: min(line.advice.use.index(name) if name in line.advice.use else 99 for line in lines)
    )
    rows = [name for name in every if name in by_rank[:MOST_ROWS]]
    has_ranges = any(len({entry.setting for entry in line.advice.rests_on}) > 1 for line in lines)
    bars = "Bars span the settings, about their mean" if has_ranges else "Bars are 95% Monte Carlo intervals"
    caption = f"What the answer rests on: blue is what to use, and orange the nearest where nothing holds. {bars}"
    caption += "; an arrowhead marks one that is cut off."
    yield Picture("answer", caption + left_out({"methods": (len(rows), len(every))}), partial(_draw, lines, rows))


def _title(line: Line) -> str:
    sizes = sorted({entry.n for entry in line.advice.rests_on})
    return line.title + (
        f", n{'=' if len(sizes) == 1 else '\N{GREATER-THAN OR EQUAL TO}'}{sizes[0]:.0f}" if sizes[0] else ""
    )


def _draw(lines: Sequence[Line], rows: list[str]) -> Figure:
    across = len(lines) if len(lines) <= 3 else math.ceil(len(lines) / 2) if len(lines) <= 6 else 3
    height = float(np.clip(3.4 / math.ceil(len(lines) / across), 0.135 * len(rows) + 0.1, 0.32 * len(rows) + 0.3))
    labels = [_LABELS[line.advice.criterion] for line in lines]
    canvas = Canvas(list(map(_title, lines)), labels, rows=rows, height=height, across=across, full_width=WIDTH)
    for panel, line in zip(canvas.panels, lines, strict=True):
        _draw_line(panel, line, rows)
    return canvas.figure


def _marks(entries: Sequence[Entry], criterion: Criterion, least: dict[str, float]) -> tuple[float, float, float]:
    """A procedure's value, and the ends of its bar."""
    name = criterion if criterion in ("coverage", "mse") else "rejection"
    scales = [1 / (least[entry.setting] or 1) if criterion == "mse" else 100 for entry in entries]
    values = np.array([getattr(entry, name) for entry in entries]) * scales
    margin = Z95 * scales[0] * np.nan_to_num(getattr(entries[0], f"{name}_mcse")) if len(entries) == 1 else 0
    return values.mean(), values.min() - margin, values.max() + margin


def _draw_line(panel: Axes, line: Line, rows: list[str]) -> None:
    said = line.advice
    least = {entry.setting: entry.mse for entry in said.rests_on if entry.procedure == said.use[0]}
    by_procedure = grouped((entry for entry in said.rests_on if entry.procedure in rows), lambda entry: entry.procedure)
    marks = {name: _marks(own, said.criterion, least) for name, own in by_procedure.items()}
    level = said.rests_on[0].level
    references = {"coverage": [100 * level], "size": [100 * (1 - level)], "mse": [1.0]}.get(said.criterion, [])
    kept = [*references, *(end for name in said.use if name in marks for end in marks[name])]
    low, high = usual_range([np.array(own[:1]) for own in marks.values()], kept, 1 if said.criterion == "mse" else 8)
    for name, (value, start, end) in marks.items():
        colour = GREY if name not in said.use else COLOURS[0 if said.holds else 1]
        place = rows.index(name)
        panel.plot(np.clip([start, end], low, high), [place, place], color=colour, linewidth=1.3)
        for edge, arrowhead, is_cut_off in ((low, "<", start < low), (high, ">", end > high)):
            if is_cut_off:
                panel.plot(edge, place, arrowhead, color=colour, markersize=4)
        if low <= value <= high:
            panel.plot(value, place, "o", color=colour, markersize=6 if name in said.use else 4)
        elif not np.isnan(value):
            _write_at_edge(panel, value, np.clip(value, low, high), place)
    for reference in references:
        nominal(panel, reference, upright=True)
    panel.margins(x=0.08)


def _write_at_edge(panel: Axes, value: float, edge: float, place: int) -> None:
    """A value that lies beyond the axis, over whatever shows of its bar."""
    keys: Look = {"ha": "left" if value < edge else "right", "va": "center", "fontsize": SIZE - 1.5}
    keys["bbox"] = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
    panel.annotate(
        text(f"{value:.3g}"), (edge, place), (6 if value < edge else -6, 0), textcoords="offset points", **keys
    )
