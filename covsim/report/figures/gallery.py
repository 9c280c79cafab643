"""Which figures a study's axes call for."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from covsim.report.blocks import Picture
from covsim.report.figures import experiments, overviews, terms, trends
from covsim.report.figures.canvas import style
from covsim.report.figures.trends import Panels, trend
from covsim.report.verdicts import is_exact
from covsim.report.view import View, spread_out
from covsim.results.compare import paired, pairs_with
from covsim.results.families import trait_of
from covsim.study.labels import SETTING, phrase

BARS = " Bars are 95% Monte Carlo intervals."
LARGE_GRID = 24  # settings


def _main_axis(view: View, cells: pd.DataFrame) -> str | None:
    """n, unless a parameter of the population takes more values."""
    counts = {name: cells[name].nunique() for name in ("n", *view.swept) if cells[name].dtype.kind in "iuf"}
    whole = {name: count for name, count in counts.items() if count > 1 and (name == "n" or cells[name].notna().all())}
    return max(whole, key=lambda name: whole[name] + 3 if name == "n" else whole[name], default=None)


def pictures(view: View) -> Iterator[Picture]:
    """In the order of the report."""
    cells = view.cells
    if cells.empty:
        return
    exact = is_exact(cells)
    is_by_scenario = exact.any() and "scenario" in cells
    groups = [some for _, some in cells.groupby("scenario", sort=False)] if is_by_scenario else [cells]
    # Exact coverage is a sawtooth along whichever axis its scenario sweeps.
    teeth = []
    for some in groups:
        axis = _main_axis(view, some) if exact[some.index].all() else None
        if axis and some[axis].nunique() > 10:
            teeth.append((some, axis))
    for number, (some, axis) in enumerate(teeth[:4]):
        panels = Panels(view, axis, some)
        caption = (
            f"Exact coverage against {axis}, cut off at 20 points under. It jumps "
            f"wherever a limit passes the truth.{panels.remark}"
        )
        yield Picture(f"sawtooth_{number + 1}" if number else "sawtooth", caption, partial(trends.sawtooth, panels))
    yield from _trends(view, max((some for some, _ in teeth), key=len, default=cells), with_coverage=not teeth)
    if view.setting.nunique() >= 4 and view.procedure.nunique() >= 2:
        yield Picture(
            "heat_map",
            "Coverage in every setting. The darker, the further under the level.",
            partial(overviews.heat_map, view),
        )
    if view.setting.nunique() >= LARGE_GRID and not teeth:
        caption = (
            "Nested-loop plot: coverage in every setting, cut off at 30 points "
            "under. The steps below say which setting it is."
        )
        yield Picture("nested_loop", caption, partial(overviews.nested_loop, view))
    yield from _families(view)
    yield from _single_experiments(view, cells[~exact & (cells.members == 1)])


def _trends(view: View, cells: pd.DataFrame, with_coverage: bool) -> Iterator[Picture]:
    panels = Panels(view, _main_axis(view, cells), cells)
    if with_coverage:
        yield Picture(
            "coverage",
            f"Coverage; the dashed line is the level.{BARS}{panels.remark}",
            partial(trend, panels, trends.COVERAGE),
        )
    caption = (
        "How often the interval lies wholly under the truth, and wholly over it. "
        f"The dashed lines are the nominal rates.{panels.remark}"
    )
    yield Picture("tails", caption, partial(trend, panels, trends.TAILS))
    endless = ""
    if np.isinf(cells.width).any():
        endless = " A method with some infinite intervals has no mean width, and is left out."
    yield Picture("width", f"Mean width.{endless}{panels.remark}", partial(trend, panels, trends.WIDTH))
    if len(panels.lines) > 1 and with_coverage:
        joined = f", joined along {panels.along}" if panels.along else ""
        caption = f"Coverage against width{joined}. Best is on the line and to the left.{panels.remark}"
        yield Picture("coverage_width", caption, partial(trends.coverage_against_width, panels))
        yield from _paired(view, panels)
    if view.compares_B and cells.B.notna().any():
        by_B = Panels(view, "B", cells, most=6)
        yield Picture(
            "coverage_by_B",
            f"Coverage against the number of resamples.{BARS}{by_B.remark}",
            partial(trend, by_B, trends.COVERAGE),
        )
        yield Picture(
            "width_by_B",
            f"Mean width against the number of resamples.{by_B.remark}",
            partial(trend, by_B, trends.WIDTH),
        )


def _paired(view: View, panels: Panels) -> Iterator[Picture]:
    cells, stored = panels.cells[panels.cells.members == 1], view.stored
    if cells.line.nunique() < 2:
        return
    line = next(iter(cells.line[cells.method == "percentile"]), cells.line.iloc[0])
    of_baseline = cells[cells.line == line]
    baselines = dict(zip(view.setting[of_baseline.index], map(view.cell_at, of_baseline.row), strict=True))
    others = cells[(cells.line != line) & view.setting[cells.index].isin(baselines)]
    if panels.along:
        others = others[others[panels.along].isin(spread_out(sorted(set(others[panels.along])), 25))]
    pairs = {}
    for at, row in others.row.items():
        (cell, k), baseline = stored.rows[row], baselines[view.setting[at]]
        if pairs_with(cell, baseline):
            pairs[at] = (cell, k, baseline)

    def draw() -> Figure:
        found = {}
        for at, (cell, k, baseline) in pairs.items():
            if gain := paired(stored.store, cell, baseline, ["coverage"], most=100_000).differences.get("coverage"):
                found[at] = (gain.value[k], gain.mcse[k])
        differences = pd.DataFrame(
            list(found.values()), list(found), ["coverage_difference", "coverage_difference_mcse"]
        )
        return trend(Panels(view, panels.along, view.cells.join(differences, how="inner")), trends.DIFFERENCE)

    if pairs:
        yield Picture("paired", f"Coverage less that of {line}, experiment by experiment.{BARS}{panels.remark}", draw)


def _families(view: View) -> Iterator[Picture]:
    cells = view.cells[view.cells.members > 1]
    if cells.empty:
        return
    traits = ["truth", *dict.fromkeys(name for cell in view.stored.manifest.cells for name in cell.traits)]
    for number, trait in enumerate(traits):
        some = cells[[np.ptp(trait_of(view.cell_at(cell.row), cell.term, trait)) > 0 for cell in cells.itertuples()]]
        if len(some):
            panels = Panels(view, None, some, most=6)
            what = "true value" if trait == "truth" else trait
            caption = (
                f"Coverage against each term's {what}, in bins; errors are taken across experiments.{panels.remark}"
            )
            yield Picture(f"terms_{number + 1}", caption, partial(terms.coverage_by_trait, view, panels, trait))
    setting = cells[["population", "statistic", "n", "level"]]
    same = (setting == setting.iloc[0]).all(axis=1)
    some = cells[same & (cells.members == cells.members[same].max())].sort_values("term", kind="stable").head(12)
    styles = [style(view.methods.index(method)) for method in some.method]
    caption = "Caterpillar plots of the first experiment. Crosses are the truths."
    yield Picture("caterpillar", caption, partial(terms.caterpillars, view, some, styles))


def _single_experiments(view: View, cells: pd.DataFrame) -> Iterator[Picture]:
    cells = cells[cells.failed < cells.experiments]
    if len(cells):
        worst = (cells.coverage - cells.level).groupby(view.setting[cells.index], sort=False).median().idxmin()
        some = cells[view.setting[cells.index] == worst].drop_duplicates(["method", "scheme"], keep="last").head(8)
        caption = (
            f"Zip plot for {phrase({name: some[name].iloc[0] for name in SETTING[1:]})}: "
            f"up to {experiments.ZIPPED:,} intervals, "
            "ranked by how far out in each the truth lies. Misses are in colour, and should start at the dashed line."
        )
        yield Picture("zip", caption, partial(experiments.zip_plot, view, some))
    yield from _histograms(view)


def _histograms(view: View) -> Iterator[Picture]:
    histograms = view.stored.manifest.histograms
    key_for = view.stored.store.key_for
    if populations := histograms.get("populations"):
        caption = "The populations, from the first samples; the outermost 0.5% at each end is left out."
        yield Picture("populations", caption, partial(experiments.shapes, populations))
    rows = {key_for(view.cell_at(row).key): row for row in view.cells.row}
    by_key = {key_for(one["key"]): one for one in histograms.get("bootstraps", [])}
    if drawn := {rows[key]: one for key, one in by_key.items() if key in rows}:
        caption = (
            "The estimate's true sampling distribution, and the bootstrap's "
            "picture of it in each of the first experiments."
        )
        yield Picture("sampling", caption, partial(experiments.sampling_distributions, view, drawn))
