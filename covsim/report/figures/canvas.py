"""The look that all figures share: panels, legend, and one colour and marker for each method."""

import io
import math
import re
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from covsim.contracts import Floats
from covsim.report.figures.axes import TICK_SIZE, Plain, Spaced
from covsim.report.formats import one_line

# Okabe and Ito's colours, and two of Tol's. Markers differ too, so the figures survive greyscale.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#000000", "#CC79A7", "#E69F00", "#56B4E9", "#882255", "#999933")
MARKERS = "os^Dv<>PXp*"
DASHES = ("-", "--", ":", "-.", (0, (5, 1, 1, 1, 1, 1)))
GREY = "#777777"
WIDTH = 9.0
SIZE = 8.5

Look = dict[str, Any]  # Matplotlib's keywords for a line


def text(label: object, width: int = 200, lines: int = 1) -> str:
    """Wrapped, cut short if need be, and with no dollar sign left to start a formula."""
    whole = one_line(label)
    breakable = re.sub(r" ?\(", " (", whole, count=1)
    parts = textwrap.wrap(breakable if len(whole) > width else whole, width)
    if len(parts) > lines:
        parts = [*parts[: lines - 1], " ".join(parts[lines - 1 :])[: width - 1] + "\N{HORIZONTAL ELLIPSIS}"]
    return "\n".join(parts).replace("$", r"\$")


def style(method: int, variant: int = 0) -> Look:
    """The colour and marker of the study's method of that number; the dashes tell its variants apart."""
    colour = COLOURS[method % len(COLOURS)]
    marks = {
        "marker": MARKERS[method % len(MARKERS)],
        "markersize": 4.5,
        "markerfacecolor": "white" if variant % 2 else colour,
    }
    return {"color": colour, "linestyle": DASHES[variant % len(DASHES)], "linewidth": 1.2, **marks}


class ForPrint(Figure):
    """Journals refuse the Type 3 fonts that Matplotlib would embed."""

    def savefig(self, *arguments: Any, **keywords: Any) -> None:
        """With TrueType fonts."""
        with matplotlib.rc_context({"pdf.fonttype": 42, "ps.fonttype": 42}):
            super().savefig(*arguments, **keywords)

    def _repr_png_(self) -> bytes:
        """A notebook shows figures by itself only once pyplot has drawn one."""
        picture = io.BytesIO()
        self.savefig(picture, format="png")
        return picture.getvalue()


def add_footnote(figure: Figure, note: str) -> None:
    """In room of its own, so that it stays with the figure wherever that goes."""
    width, height = figure.get_size_inches()
    wrapped = text(note, int(width * 17), 200)
    room = 0.08 + 0.135 * (wrapped.count("\n") + 1)
    for panel in figure.axes:
        left, bottom, across, up = panel.get_position().bounds
        panel.set_position((left, (bottom * height + room) / (height + room), across, up * height / (height + room)))
    for earlier in (one for one in figure.texts if one.get_gid() == "footnote"):
        earlier.set_y((earlier.get_position()[1] * height + room) / (height + room))
    figure.set_size_inches(width, height + room)
    figure.text(0.1 / width, 0.08 / (height + room), wrapped, fontsize=SIZE - 1, va="bottom", gid="footnote")


class Canvas:
    """Panels are placed by arithmetic: Matplotlib's layout engines would draw everything twice more."""

    def __init__(
        self,
        titles: Sequence[str],
        x: str | Sequence[str],
        y: str = "",
        legend: Mapping[str, Look] | None = None,
        rows: Sequence[str] = (),
        height: float | None = None,
        across: int = 3,
        in_one_row: bool = False,
        full_width: float = WIDTH,
    ) -> None:
        """With `rows`, every panel has those names down its side. `x` may differ by panel. Sizes are in inches."""
        count = max(len(titles), 1)
        across = 2 if count == 4 and not in_one_row else min(count, across)
        down, names = math.ceil(count / across), [text(row, 40) for row in rows]
        left = max(0.95 if count == 1 else 0.75, 0.3 + 0.068 * max(map(len, names), default=0))
        gap = 0.25 if rows else 0.6
        width = (full_width - left - 0.25 - gap * (across - 1)) / across
        if height is None:
            height = max(0.2 * len(rows) + 0.2, 0.8) if rows else 2.0
        if count == 1 and not rows:
            height *= 1.5
        wrapped = [text(title, int((width + gap / 2) * 13), 4) for title in titles]
        above = 0.12 + 0.16 * max((title.count("\n") + 1 for title in wrapped if title), default=0)
        entries = [text(label, 40) for label in legend or {}]
        per_row = _per_row(entries, full_width)
        top = 0.08 + 0.22 * math.ceil(len(entries) / per_row)
        labels = [x] * count if isinstance(x, str) else x
        below = 0.32 if len(set(labels)) == 1 else 0.45
        total = top + down * (above + height + below) + 0.57 - below
        self.figure = ForPrint(figsize=(full_width, total), facecolor="white")
        self.panels: list[Axes] = []
        for at in range(count):
            row, column = divmod(at, across)
            bottom = total - top - (row + 1) * (above + height) - row * below
            panel = self.figure.add_axes(
                ((left + column * (width + gap)) / full_width, bottom / total, width / full_width, height / total)
            )
            panel.set_title(wrapped[at] if titles else "", fontsize=SIZE + 0.5, y=1, pad=4)
            panel.tick_params(labelsize=TICK_SIZE, length=2.5, pad=2)
            panel.spines[["top", "right"]].set_visible(False)
            for axis in (panel.xaxis, panel.yaxis):
                axis.set_major_locator(Spaced(MaxNLocator(5 if count > 1 else 8, steps=[1, 2, 5, 10])))
                axis.set_major_formatter(Plain())
            # Fixed places spare Matplotlib from measuring every tick label to find room for these.
            panel.xaxis.set_label_coords(0.5, -0.26 / height)
            panel.yaxis.set_label_coords(-0.52 / width, 0.5)
            is_labelled = at + across >= count or len(set(labels)) > 1
            panel.set_xlabel(text(labels[at], int((width + gap) * 15)) if is_labelled else "", fontsize=SIZE)
            panel.set_ylabel(text(y) if column == 0 else "", fontsize=SIZE)
            if rows:
                panel.set_yticks(range(0 if column else len(rows)), [] if column else names)
                panel.set_ylim(len(rows) - 0.5, -0.5)
            self.panels.append(panel)
        if legend:
            handles = [Line2D([], [], **look) for look in legend.values()]
            self.figure.legend(
                handles, entries, loc="upper center", ncols=per_row, frameon=False, fontsize=SIZE, handlelength=2.6
            )


def _per_row(entries: Sequence[str], inches: float) -> int:
    """The most columns that a legend has room for. It fills them one after another."""
    lengths = np.array([len(entry) for entry in entries])

    def needed(columns: int) -> float:
        return sum(0.65 + 0.068 * column.max() for column in np.array_split(lengths, columns))

    return max((count for count in range(1, len(entries) + 1) if needed(count) <= inches), default=1)


def share_y(panels: Sequence[Axes], groups: Sequence[str]) -> None:
    """One scale for the panels of each group, so that their widths can be compared by eye."""
    for group in set(groups):
        own = [panel for panel, its in zip(panels, groups, strict=True) if its == group]
        ends = [end for panel in own for end in panel.get_ylim()]
        for panel in own:
            panel.set_ylim(min(ends), max(ends))


def nominal(panel: Axes, value: float, upright: bool = False) -> None:
    """A dashed line where a method would be if it kept its promise."""
    (panel.axvline if upright else panel.axhline)(value, color=GREY, linewidth=0.9, linestyle=(0, (4, 3)), zorder=0)


def segments(panel: Axes, low: Floats, high: Floats, place: ArrayLike, upright: bool = False, **look: Any) -> None:
    """Many intervals as one broken line, which draws far faster than as many lines."""
    ends = np.column_stack([low, high, np.full(len(low), np.nan)]).ravel()
    places = np.repeat(place, 3)
    panel.plot(*((places, ends) if upright else (ends, places)), solid_capstyle="butt", **look)
