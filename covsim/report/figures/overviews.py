"""Figures that show every cell of a large grid at once."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from covsim.report.figures.canvas import GREY, SIZE, WIDTH, Canvas, Look, nominal, text
from covsim.report.figures.trends import Panels
from covsim.report.view import View, spread_out
from covsim.study.labels import SETTING, shown

MOST_LABELS = 45


def _longest_last(view: View) -> list[str]:
    return sorted(view.varying(SETTING), key=lambda axis: view.cells[axis].nunique())


def heat_map(view: View) -> Figure:
    """Darker is always lower, so that it reads in greyscale."""
    cells = view.cells.assign(
        setting=view.setting, procedure=view.procedure, gap=100 * (view.cells.coverage - view.cells.level)
    )
    if cells.setting.nunique() > MOST_LABELS:  # neighbouring rows should be alike, or they blur into stripes
        cells = cells.iloc[np.lexsort([pd.factorize(cells[axis])[0] for axis in reversed(_longest_last(view))])]
    settings = list(dict.fromkeys(cells.setting))
    procedures = list(dict.fromkeys(cells.procedure))
    gap, coverage = (
        cells.pivot_table(name, "setting", "procedure").reindex(index=settings, columns=procedures).to_numpy(float)
        for name in ("gap", "coverage")
    )
    rows = spread_out(range(len(settings)), MOST_LABELS)
    columns = spread_out(range(len(procedures)), 30)
    longest = int(np.clip((WIDTH - 1.45 - 0.3 * len(columns)) / 0.066, 48, 90))  # the labels get what the cells spare
    side = [text(settings[row], longest) for row in rows]
    top = [text(procedures[column], 30) for column in columns]
    left = 0.25 + 0.066 * max(map(len, side))
    width = min(WIDTH - left - 1.2, 1.1 * len(columns))
    height = max(0.21 * len(rows), 1.3)
    flat = 0.07 * max(map(len, top)) < width / len(columns)
    above = 0.35 if flat else 0.3 + 0.06 * max(map(len, top))
    total = height + above + 0.2
    figure = Figure(figsize=(WIDTH, total), facecolor="white")
    panel = figure.add_axes((left / WIDTH, 0.2 / total, width / WIDTH, height / total))
    reach = float(np.clip(-np.nanmin(gap), 3, 15))
    image = panel.imshow(
        gap, cmap="cividis", vmin=-reach, vmax=max(reach / 3, 1), aspect="auto", interpolation="nearest"
    )
    panel.set_yticks(rows, side)
    panel.set_xticks(columns, top, rotation=0 if flat else 50, ha="center" if flat else "left", rotation_mode="anchor")
    panel.tick_params(labelsize=SIZE - 1, length=0, labeltop=True, labelbottom=False)
    if len(settings) <= MOST_LABELS and width / len(procedures) > 0.36 and gap.size <= 240:
        for row, column in zip(*np.nonzero(~np.isnan(gap)), strict=True):
            colour = "white" if gap[row, column] < -reach * 0.3 else "black"
            panel.text(
                column,
                row,
                f"{100 * coverage[row, column]:.1f}",
                ha="center",
                va="center",
                fontsize=SIZE - 1.5,
                color=colour,
            )
    bar = figure.add_axes(((left + width + 0.2) / WIDTH, 0.2 / total, 0.14 / WIDTH, min(height, 3) / total))
    figure.colorbar(image, bar, extend="both").set_label("points over the level", fontsize=SIZE)
    bar.tick_params(labelsize=SIZE - 1)
    return figure


def nested_loop(view: View) -> Figure:
    """Rücker and Schwarzer (2014): settings in a row, the slowest-changing axis outermost."""
    panels = Panels(view, None, most=len(view.cells))
    axes = _longest_last(view)
    codes = pd.DataFrame(
        {axis: pd.factorize(panels.cells[axis], sort=axis in ("n", "level"))[0] for axis in axes}, panels.cells.index
    )
    place = codes.groupby(axes).ngroup()
    steps, edges = codes.groupby(place).first(), np.arange(place.max() + 2)
    legend = {line: look | {"markersize": 3.5} for line, look in panels.styles.items()}
    canvas = Canvas([], "", "points over the level", legend, height=2.6 + 0.25 * len(axes))
    (panel,) = canvas.panels
    gaps = 100 * (panels.cells.coverage - panels.cells.level)
    floor, ceiling = max(min(gaps.min(), -1), -30), max(gaps.max(), 1)
    for number, (line, some) in enumerate(gaps.groupby(panels.cells.line, sort=False)):
        values = some.groupby(place).mean().reindex(steps.index).clip(floor)
        marks: Look = {
            "markevery": (number * len(values) // (12 * len(legend)), max(len(values) // 12, 1)),
            "linewidth": 0.8,
        }
        look: Look = {**legend[line], **marks}
        panel.plot(edges[:-1], values, drawstyle="steps-mid", **look)
    nominal(panel, 0)
    band = (ceiling - floor) * 0.13
    for depth, axis in enumerate(axes):
        base = floor - band * (depth + 1.2)
        panel.plot(
            edges[:-1],
            base + 0.45 * band * steps[axis] / max(steps[axis].max(), 1),
            drawstyle="steps-mid",
            color=GREY,
            linewidth=0.7,
        )
        values = [shown(axis, value) for value in panels.cells[axis].groupby(codes[axis]).first().tolist()]
        panel.text(
            0, base + 0.53 * band, text(f"{axis}: {', '.join(values)}", 140), fontsize=SIZE - 1.5, color="#333333"
        )
    panel.set_yticks([tick for tick in panel.get_yticks() if floor <= tick <= ceiling])
    panel.set(xticks=[], ylim=(floor - band * (len(axes) + 0.4), ceiling + band / 3), xlim=(-1, len(steps)))
    return canvas.figure
