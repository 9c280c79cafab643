"""What `solve` tried, and what it found."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from covsim.report.figures.axes import log_axis
from covsim.report.figures.canvas import Canvas, nominal, segments
from covsim.report.figures.trends import Panels, bars
from covsim.results.manifest import Solved
from covsim.results.measures import Measure


def search(panels: Panels, measure: Measure, solved: Solved) -> Figure:
    """The measure at each value that was tried. A marker's area follows its experiments."""
    along, scale = str(panels.along), 100 if measure.as_percent else 1
    canvas = Canvas(panels.heading, along, measure.heading, panels.styles)
    found = pd.DataFrame(solved["rows"])
    for panel, cells in panels.each(canvas):
        for line, some in cells.sort_values(along).groupby("line", sort=False):
            look, x = panels.styles[line], some[along].to_numpy(float)
            value, low, high = bars(some, measure.name, scale)
            sizes = 6 + 60 * some.experiments / cells.experiments.max()
            panel.scatter(x, value, sizes, color=look["color"], marker=look["marker"], linewidths=0)
            segments(panel, low, high, x, upright=True, color=look["color"], linewidth=0.6)
            for row in _rows_for(found, some.iloc[0]).dropna(subset="solution").itertuples():
                panel.axvspan(row.solution_low, row.solution_high, color=look["color"], alpha=0.15, linewidth=0)
                panel.axvline(row.solution, color=look["color"], linewidth=0.8)
        nominal(panel, scale * solved["target"])
    tried = panels.cells[along].to_numpy(float)
    if np.max(tried) >= 10 * np.min(tried) > 0:
        log_axis(canvas.panels, "x")
    return canvas.figure


def _rows_for(found: pd.DataFrame, cell: pd.Series) -> pd.DataFrame:
    """A solution's population is named without the parameter that varies, as the panels' cells are."""
    for name in found.columns.intersection(cell.index).drop("experiments"):
        found = found[found[name].isna() | (found[name].map(str) == str(cell[name])) | (found[name] == cell[name])]
    return found
