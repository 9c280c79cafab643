"""Which figures a study's axes call for."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from covsim.report.blocks import Picture
from covsim.report.figures import experiments, overviews, terms, trends
from covsim.report.figures.canvas import style
from covsim.report.figures.trends import Panels, trend
from covsim.report.view import SETTING, View, is_exact, phrase, spread_out
from covsim.results.compare import paired, pairs_with
from covsim.results.families import trait_of

BARS = " Bars are 95% Monte Carlo intervals."
LARGE_GRID = 24  # settings


def _main_axis(view: View, cells: pd.DataFrame) -> str | None:
    """n, unless a parameter of the population takes more values."""
    counts = {name: cells[name].nunique() for name in ("n", *view.swept) if cells[name].dtype.kind in "iuf"}
    whole = {name: count for name, count in counts.items() if count > 1 and (name == "n" or cells[name].notna().all())}
    return max(whole, key=lambda name: whole[name] - 3 * (name != "n"), default=None)


def pictures(view: View) -> Iterator[Picture]:
    cells = view.cells
    if cells.empty:
        return
    exact = is_exact(cells)
    groups = (
        [some for _, some in cells.groupby("scenario", sort=False)] if exact.any() and "scenario" in cells else [cells]
    )
    # Exact coverage is a sawtooth along whichever axis its scenario sweeps.
    teeth = [
        (some, axis)
        for some in groups
        if exact[some.index].all() and (axis := _main_axis(view, some)) and some[axis].nunique() > 10
    ]
    for number, (some, axis) in enumerate(teeth[:4]):
        panels = Panels(view, axis, some)
        caption = (
            f"Exact coverage against {axis}, cut off at 20 points under. It jumps "
            f"wherever a limit passes the truth.{panels.remark}"
        )
        yield Picture("sawtooth" + f"_{number + 1}" * bool(number), caption, partial(trends.sawtooth, panels))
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
    endless = " A method with some infinite intervals has no mean width, and is left out." * bool(
        np.isinf(cells.width).any()
    )
    yield Picture("width", f"Mean width.{endless}{panels.remark}", partial(trend, panels, trends.WIDTH))
    if len(panels.lines) > 1 and with_coverage:
        caption = (
            f"Coverage against width{f', joined along {panels.along}' * bool(panels.along)}. "
            f"Best is on the line and to the left.{panels.remark}"
        )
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
    baselines = dict(zip(view.setting[cells.index[cells.line == line]], cells.cell[cells.line == line], strict=True))
    others = cells[(cells.line != line) & view.setting[cells.index].isin(baselines)]
    if panels.along:
        others = others[others[panels.along].isin(spread_out(sorted(set(others[panels.along])), 25))]
    pairs = {
        at: (stored.cell_series[cell], stored.cell_series[baselines[view.setting[at]]][0])
        for at, cell in others.cell.items()
    }
    pairs = {at: pair for at, pair in pairs.items() if pairs_with(pair[0][0], pair[1])}

    def draw() -> object:
        names = ["coverage_difference", "coverage_difference_mcse"]
        found = {
            at: (paired(stored.store, one, baseline, most=100_000), k) for at, ((one, k), baseline) in pairs.items()
        }
        differences = pd.DataFrame(
            {at: [np.ravel(d[name])[k] for name in names] for at, (d, k) in found.items()}, names
        ).T
        return trend(Panels(view, panels.along, view.cells.join(differences, how="inner")), trends.DIFFERENCE)

    if pairs:
        yield Picture("paired", f"Coverage less that of {line}, experiment by experiment.{BARS}{panels.remark}", draw)


def _families(view: View) -> Iterator[Picture]:
    cells = view.cells[view.cells.members > 1]
    if cells.empty:
        return
    traits = ["truth", *dict.fromkeys(name for series in view.stored.manifest.series for name in series.traits)]
    for number, trait in enumerate(traits):
        some = cells[[np.ptp(trait_of(view.series_of(cell), cell.term, trait)) > 0 for cell in cells.itertuples()]]
        if len(some):
            panels, what = Panels(view, None, some, most=6), "true value" if trait == "truth" else trait
            caption = (
                f"Coverage against each term's {what}, in bins; errors are taken across experiments.{panels.remark}"
            )
            yield Picture(f"terms_{number + 1}", caption, partial(terms.coverage_by_trait, view, panels, trait))
    first = view.stored.cell_series[cells.cell.iloc[0]][0].labels
    same = np.logical_and.reduce([cells[name] == first[name] for name in ("population", "statistic", "n", "level")])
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
    portraits = view.stored.manifest.portraits
    if portraits.get("populations"):
        caption = "The populations, from the first samples; the outermost 0.5% at each end is left out."
        yield Picture("populations", caption, partial(experiments.shapes, portraits["populations"]))
    keys = {view.stored.cell_series[cell][0].key for cell in view.cells.cell}
    if drawn := [portrait for portrait in portraits.get("bootstraps", []) if portrait["key"] in keys]:
        caption = (
            "The estimate's true sampling distribution, and the bootstrap's "
            "picture of it in each of the first experiments."
        )
        yield Picture("sampling", caption, partial(experiments.sampling_distributions, view, drawn))
