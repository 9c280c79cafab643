"""Several measures of every method and setting at a glance (Morris, White and Crowther 2019, figure 6)."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.transforms import blended_transform_factory

from covsim.report.figures.canvas import GREY, SIZE, Canvas, nominal, style, text
from covsim.report.figures.trends import bars
from covsim.report.view import View, spread_out
from covsim.results.measures import MEASURES
from covsim.study.labels import SETTING

SHOWN = ("bias", "empirical_se", "model_se_error", "coverage", "rejection")
MOST_ROWS = 48


def rows_for(view: View) -> pd.DataFrame:
    """Whole settings, spread over the study, each row with its `setting` and `procedure`."""
    cells = view.done[view.done[list(SHOWN)].notna().any(axis=1)]
    procedure = view.names(cells, ["method", *view.varying(["scheme", "B"], cells)])
    cells = cells.assign(setting=view.names(cells, view.varying(SETTING, cells)), procedure=procedure)
    settings = spread_out(list(cells.setting.unique()), max(MOST_ROWS // (procedure.nunique() + 1), 1))
    return cells[cells.setting.isin(settings)].groupby("setting", sort=False).head(MOST_ROWS)


def lollipop(view: View, cells: pd.DataFrame) -> Figure:
    """A panel for each measure. Each stick starts from the value that a perfect method would have, or from 0."""
    shown = SHOWN if view.compares_estimates else SHOWN[3:]
    measures = [MEASURES[name] for name in shown if cells[name].notna().any()]
    names: list[str] = []
    places, headings = pd.Series(0, cells.index), {}
    for setting, some in cells.groupby("setting", sort=False):
        if setting:
            headings[len(names)] = setting
            names.append("")
        places[some.index] = len(names) + np.arange(len(some))
        names += some.procedure.tolist()
    canvas = Canvas([one.heading for one in measures], "", rows=names, across=len(SHOWN), in_one_row=True)
    for panel, measure in zip(canvas.panels, measures, strict=True):
        starts = pd.Series(0.0, cells.index)
        if measure.name == "coverage":
            starts = 100 * cells.level
        elif measure.name == "rejection":
            starts = 100 * (1 - cells.level)
        value, low, high = bars(cells, measure.name, 100 if measure.as_percent else 1)
        for at, (place, start, index) in enumerate(zip(places, starts, cells.index, strict=True)):
            look = style(*view.look_at(index))
            panel.plot([start, value[at]], [place, place], color=look["color"], linewidth=0.9)
            panel.plot([low[at], high[at]], [place, place], "|", color=GREY, markersize=6)
            panel.plot(value[at], place, **look)
        for start in starts.unique():
            nominal(panel, start, upright=True)
        panel.tick_params(axis="y", length=0)
    first = canvas.panels[0]
    for place, setting in headings.items():
        where = blended_transform_factory(canvas.figure.transFigure, first.transData)
        box = {"facecolor": "white", "edgecolor": "none", "pad": 1}
        canvas.figure.text(
            0.01, place, text(setting, 120), transform=where, va="center", fontsize=SIZE, weight="bold", bbox=box
        )
    return canvas.figure
