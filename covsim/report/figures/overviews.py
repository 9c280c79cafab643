"""Figures that show every cell of a large grid at once."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from covsim.report.figures.canvas import GREY, SIZE, WIDTH, Canvas, ForPrint, Look, add_footnote, nominal, text
from covsim.report.figures.trends import Panels, left_out
from covsim.report.view import View
from covsim.study.labels import SETTING, shown
from covsim.wording import listed

MOST_LABELS = 48
MOST_COLUMNS = 24
MOST_IN_KEY = 30
_BY_WEIGHT = ["statistic", "n", "population", "term", "level", "side", "null_value", "scenario"]


def _longest_last(view: View) -> list[str]:
    return sorted(view.varying(SETTING), key=lambda axis: view.cells[axis].nunique())


class HeatMap:
    """A row for each setting; or where there are too many to label, for each combination of the leading `axes`."""

    def __init__(self, view: View) -> None:
        cells = view.at_largest_B(view.cells) if view.procedure.nunique() > MOST_COLUMNS else view.cells
        cells = cells.assign(procedure=view.procedure, gap=100 * (cells.coverage - cells.level))
        varying, self.axes = view.varying(SETTING), list[str]()
        for axis in sorted(varying, key=_BY_WEIGHT.index):
            if len(cells.drop_duplicates([*self.axes, axis])) <= MOST_LABELS:
                self.axes.append(axis)
        self.pooled = [axis for axis in varying if len(cells.drop_duplicates([*self.axes, axis])) > MOST_LABELS]
        self.axes.sort(key=varying.index)
        if self.pooled and self.axes:  # so that each statistic's rows stand together
            cells = cells.iloc[np.lexsort([pd.factorize(cells[axis])[0] for axis in reversed(self.axes)])]
        self.cells = cells.assign(setting=view.names(cells, self.axes))
        self.procedures = list(dict.fromkeys(cells.procedure))

    @property
    def caption(self) -> str:
        """With what each square stands for."""
        what = (
            f"Coverage less the level, in points, as its mean over {listed(self.pooled)}"
            if self.pooled
            else "Coverage in every setting"
        )
        shown = left_out({"methods": (min(len(self.procedures), MOST_COLUMNS), len(self.procedures))})
        return f"{what}. The darker, the further under the level.{shown}"

    def draw(self) -> Figure:
        """Darker is always lower, so that it reads in greyscale."""
        settings, procedures = list(dict.fromkeys(self.cells.setting)), self.procedures[:MOST_COLUMNS]
        gap, coverage = (
            self.cells.pivot_table(name, "setting", "procedure")
            .reindex(index=settings, columns=procedures)
            .to_numpy(float)
            for name in ("gap", "coverage")
        )
        longest = int(np.clip((WIDTH - 1.45 - 0.3 * len(procedures)) / 0.06, 40, 90))  # what the squares spare
        side, top = [text(one, longest, 2) for one in settings], [text(one, 30) for one in procedures]
        left = 0.25 + 0.06 * max(len(line) for label in side for line in label.split("\n"))
        width = min(WIDTH - left - 1.2, 1.1 * len(procedures))
        height = max((0.28 if any("\n" in label for label in side) else 0.2) * len(settings), 1.3)
        is_flat = 0.07 * max(map(len, top)) < width / len(procedures)
        total = height + 0.2 + (0.35 if is_flat else 0.3 + 0.06 * max(map(len, top)))
        figure = ForPrint(figsize=(WIDTH, total), facecolor="white")
        panel = figure.add_axes((left / WIDTH, 0.2 / total, width / WIDTH, height / total))
        reach = float(np.clip(-np.nanmin(gap), 3, 15))
        image = panel.imshow(
            gap, "cividis", vmin=-reach, vmax=max(reach / 3, 1), aspect="auto", interpolation="nearest"
        )
        panel.set_yticks(range(len(side)), side)
        panel.set_xticks(range(len(top)), top, rotation=0 if is_flat else 90)
        panel.tick_params(labelsize=SIZE - 1, length=0, labeltop=True, labelbottom=False)
        if width / len(procedures) > 0.36 and gap.size <= 450:
            for row, column in zip(*np.nonzero(~np.isnan(gap)), strict=True):
                colour = "white" if gap[row, column] < -reach * 0.3 else "black"
                value = round(gap[row, column] if self.pooled else 100 * coverage[row, column], 1) + 0.0
                panel.text(column, row, f"{value:.1f}", ha="center", va="center", fontsize=SIZE - 1.5, color=colour)
        bar = figure.add_axes(((left + width + 0.2) / WIDTH, 0.2 / total, 0.14 / WIDTH, min(height, 3) / total))
        figure.colorbar(image, bar, extend="both").set_label("points over the level", fontsize=SIZE)
        bar.tick_params(labelsize=SIZE - 1)
        if self.pooled:
            add_footnote(figure, f"Each square is a mean over {listed(self.pooled)}.")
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
        panel.text(0, base + 0.53 * band, axis, fontsize=SIZE - 1.5, color="#333333")
        values = [shown(axis, value) for value in panels.cells[axis].groupby(codes[axis]).first().tolist()]
        key = "; ".join(f"({count}) {value}" for count, value in enumerate(values, 1))
        if len(values) > MOST_IN_KEY:
            key = f"{len(values):,} values in the order of the tables, from {values[0]} to {values[-1]}"
        add_footnote(canvas.figure, f"{axis}: {key}.")
    if panels.left_out:
        add_footnote(canvas.figure, panels.left_out)
    panel.set_yticks([tick for tick in panel.get_yticks() if floor <= tick <= ceiling])
    panel.set(xticks=[], ylim=(floor - band * (len(axes) + 0.4), ceiling + band / 3), xlim=(-1, len(steps)))
    return canvas.figure
