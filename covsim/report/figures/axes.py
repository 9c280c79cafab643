"""Ticks that never collide, axes that say when they are logarithmic, and ranges that one extreme does not flatten."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FixedLocator, Formatter, Locator, LogLocator, NullLocator

from covsim.contracts import Floats

Which = Literal["x", "y"]
TICK_SIZE = 8.0
FAR = 2  # times the others' span, from which one method is cut off


class Plain(Formatter):
    """Ticks such as 200 and 1e-09, with as many digits as tell them apart, and no offset in a corner."""

    def __init__(self, is_unsigned: bool = False) -> None:
        self.is_unsigned = is_unsigned

    def __call__(self, x: float, pos: int | None = None) -> str:
        """One by itself."""
        return self.format_ticks([x])[0]

    def format_ticks(self, values: list[float]) -> list[str]:
        """All of an axis's."""
        step = min(np.abs(np.diff(values)), default=0)
        values = [0.0 if abs(value) < 1e-6 * step else value for value in values]
        digits = next((d for d in range(6, 16) if len({f"{value:.{d}g}" for value in values}) == len(values)), 6)
        return [self.fix_minus(f"{abs(value) if self.is_unsigned else value:.{digits}g}") for value in values]


class Spaced(Locator):
    """Another locator's ticks, or only every second or third of them if their labels would touch."""

    def __init__(self, inner: Locator) -> None:
        self.inner = inner

    def __call__(self) -> Sequence[float]:
        """Those in view."""
        axis = self.axis
        assert isinstance(axis, Axis)
        self.inner.set_axis(axis)
        ticks, scale = np.array(self.inner(), dtype=float), axis.get_transform()
        ends, at = scale.transform(np.array(axis.get_view_interval())), scale.transform(ticks)
        shares = (at - ends[0]) / (ends[1] - ends[0])
        ticks, shares = (x[np.abs(shares - 0.5) <= 0.5 + 1e-9] for x in (ticks, shares))
        is_across = axis.axis_name == "x"  # type: ignore[attr-defined]
        box, points = axis.axes.get_position(), 72 * axis.axes.get_figure(root=True).get_size_inches()  # type: ignore[union-attr]
        places = shares * (box.width * points[0] if is_across else box.height * points[1])
        labels = axis.get_major_formatter().format_ticks(ticks.tolist())
        halves = np.array([(0.33 * len(label) if is_across else 0.5) * TICK_SIZE + 2 for label in labels])
        if isinstance(self.inner, FixedLocator):
            return ticks[_apart(places, halves)].tolist()
        steps = range(1, len(ticks) + 1)
        step = next((k for k in steps if len(_apart(places[::k], halves[::k])) == len(places[::k])), 1)
        return ticks[::step].tolist()

    def nonsingular(self, v0: float, v1: float) -> tuple[float, float]:
        """As the other has it."""
        self.inner.set_axis(self.axis)
        return self.inner.nonsingular(v0, v1)


def _apart(places: Floats, halves: Floats) -> list[int]:
    """From the first on, the labels that do not touch the last one kept."""
    kept: list[int] = []
    for at in range(len(places)):
        if not kept or abs(places[at] - places[kept[-1]]) >= halves[at] + halves[kept[-1]]:
            kept.append(at)
    return kept


def mark_values(panel: Axes, values: Sequence[float]) -> None:
    """Along x, as far as there is room."""
    panel.xaxis.set_major_locator(Spaced(FixedLocator(values)))


def log_axis(panels: Sequence[Axes], which: Which) -> None:
    """For all the panels of a figure, after plotting."""
    for panel in panels:
        getattr(panel, f"set_{which}scale")("log")
        axis = getattr(panel, f"{which}axis")
        low, high = axis.get_view_interval()
        steps = (1,) if high / low > 200 else (1, 2, 5) if high / low > 4 else (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8)
        axis.set_major_locator(Spaced(LogLocator(subs=steps, numticks=12)))
        axis.set_minor_locator(NullLocator())
        axis.set_major_formatter(Plain())
        if label := axis.get_label_text():
            axis.label.set_text(f"{label} (log scale)")


def usual_range(lines: Sequence[Floats], references: Sequence[float], least_span: float) -> tuple[float, float]:
    """That holds all but an extreme line or two; infinite at an end where nothing lies far out."""
    ends = np.array([(np.nanmin(values), np.nanmax(values)) for values in lines if not np.isnan(values).all()])
    if len(ends) < 3:
        return -np.inf, np.inf
    left_out = max(len(ends) // 4, 1)
    low = min([np.sort(ends[:, 0])[left_out], *references])
    high = max([np.sort(ends[:, 1])[-1 - left_out], *references])
    span = max(high - low, least_span) or np.inf
    return (
        low - span / 2 if ends.min() < low - FAR * span else -np.inf,
        high + span / 2 if ends.max() > high + FAR * span else np.inf,
    )
