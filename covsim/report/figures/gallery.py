"""Which figures a study's axes call for."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from covsim.report.blocks import Picture
from covsim.report.figures import experiments, lollipop, overviews, solutions, terms, trends
from covsim.report.figures.canvas import style
from covsim.report.figures.trends import Panels, left_out, trend
from covsim.report.tables import measures_in
from covsim.report.verdicts import is_exact
from covsim.report.view import View, spread_out
from covsim.results.compare import Pair, pairs_with
from covsim.results.families import trait_of
from covsim.results.manifest import Solved
from covsim.results.measures import MEASURES
from covsim.results.rows import swept_columns
from covsim.study.labels import PROCEDURE, SETTING, phrase

BARS = " Bars are 95% Monte Carlo intervals."
LARGE_GRID = 24  # settings
MOST_OWN = 6  # of the user's own numbers that get a figure
_OF_THE_SAMPLES = ["population", "statistic", "term", "n"]


def _main_axis(view: View, cells: pd.DataFrame) -> str | None:
    """n, unless a parameter of the population takes more values."""
    counts = {name: cells[name].nunique() for name in ("n", *view.swept) if cells[name].dtype.kind in "iuf"}
    whole = {name: count for name, count in counts.items() if count > 1 and (name == "n" or cells[name].notna().all())}
    for name in list(whole):  # parameters that are swept together leave one point in each panel
        others = [other for other in ("n", *view.swept) if other != name]
        if others and cells.groupby(others, dropna=False)[name].nunique().max() < 2:
            del whole[name]
    return max(whole, key=lambda name: whole[name] + 3 if name == "n" else whole[name], default=None)


def pictures(view: View) -> Iterator[Picture]:
    """In the order of the report."""
    solved = view.stored.manifest.solved
    if solved and solved["rows"]:
        yield from _of_solving(view, solved)
        return
    is_of_tests = view.done.has_p.any()
    if (view.compares_estimates or is_of_tests) and len(rows := lollipop.rows_for(view)):
        caption = "Each method's measures. The marks beside a point are its 95% Monte Carlo limits."
        caption += left_out({"rows": (len(rows), len(view.done))})
        yield Picture("lollipop", caption, partial(lollipop.lollipop, view, rows))
    if view.compares_estimates:
        yield from _of_estimators(view)
    if len(view.cells):
        yield from _of_intervals(view)
    if view.done.rejection.notna().any():
        yield from _of_tests(view.having("rejection"))
    if len(view.done):
        yield from _of_own_numbers(view)
        yield from _histograms(view)


def _of_solving(view: View, solved: Solved) -> Iterator[Picture]:
    measure = view.stored.measures.get(solved["measure"])
    along = swept_columns(view.stored.manifest.cells).get(f"population.{solved['varied']}", solved["varied"])
    if measure and len(cells := view.having(measure.name).cells):
        if along != "n" and cells.groupby("n")[along].nunique().max() == 1:  # n then follows from what varies
            cells = cells.assign(n=pd.NA)
        panels = Panels(view.having(measure.name), along, cells)
        caption = (
            f"Each value that was tried; a larger marker had more experiments.{BARS} The dashed line is the target, "
            f"and an upright one a solution, within its limits.{panels.remark}"
        )
        yield Picture("solution", caption, partial(solutions.search, panels, measure, solved))


def _of_estimators(view: View) -> Iterator[Picture]:
    trended = (
        ("bias", "Bias.", trends.BIAS),
        ("empirical_se", "The standard deviation of the estimates.", trends.EMPIRICAL_SE),
        ("model_se_error", "How far each method's own se lies over the empirical one.", trends.MODEL_SE_ERROR),
    )
    for name, caption, plotted in trended:
        some = view.having(name)
        cells = _without_questions(some.cells)
        if len(cells) and (axis := _main_axis(view, cells)):
            panels = Panels(some, axis, cells)
            yield Picture(name, f"{caption}{BARS}{panels.remark}", partial(trend, panels, plotted))
    some = view.having("mean_estimate")
    cells = some.cells[~is_exact(some.cells)].drop_duplicates([*_OF_THE_SAMPLES, "method"])
    rivals = [same for _, same in cells.groupby(_OF_THE_SAMPLES, dropna=False, sort=False) if len(same) > 1]
    if rivals:
        apart = max(rivals, key=lambda same: np.nan_to_num(np.ptp(same.mean_estimate) / same.empirical_se.min()))
        caption = (
            f"One method's estimates against another's, in up to {experiments.ZIPPED:,} experiments, for "
            f"{phrase(apart[_OF_THE_SAMPLES].iloc[0].to_dict())}. On the dashed line they are equal."
        )
        caption += left_out({"settings": (1, len(rivals)), "methods": (min(len(apart), 4), len(apart))})
        yield Picture("estimates", caption, partial(experiments.estimates_against, some, apart.head(4)))


def _of_own_numbers(view: View) -> Iterator[Picture]:
    """The user's measures, and the means of what their methods return. Only a plain name can be a file's."""
    own = [one for one in measures_in(view, view.done, "own") if one.name.isidentifier() and one.name.isascii()]
    for measure in own[:MOST_OWN]:
        some = view.having(measure.name)
        panels = Panels(some, _main_axis(view, some.cells))
        caption = f"{measure.name}: {measure.description}{BARS}{panels.remark}"
        caption += left_out({"such numbers": (min(len(own), MOST_OWN), len(own))})
        yield Picture(f"own_{measure.name}", caption, partial(trend, panels, trends.plotted_as_it_is(measure.name)))


def _without_questions(cells: pd.DataFrame) -> pd.DataFrame:
    """An estimate is the same at every level, side and null value, so the first of them will do."""
    return cells.drop_duplicates([*_OF_THE_SAMPLES, *PROCEDURE])


def _of_tests(view: View) -> Iterator[Picture]:
    cells = view.cells
    at_null = cells[cells.null_is == "true"]
    if len(at_null):
        panels = Panels(view, _main_axis(view, at_null), at_null)
        caption = (
            f"Size: rejection where the null value is true. The dashed line is the nominal rate.{BARS}{panels.remark}"
        )
        yield Picture("size", caption, partial(trend, panels, trends.REJECTION))
    if len(others := cells[cells.null_is != "true"]):
        axis = _main_axis(view, others)
        panels = Panels(view, axis, cells if axis in view.swept else others)  # such a curve starts from its size
        what = "power" if (others.null_is == "false").all() else "rejection"
        yield Picture(what, f"{what.title()}.{BARS}{panels.remark}", partial(trend, panels, trends.REJECTION))
    with_p = at_null[at_null.has_p & (at_null.members == 1) & ~is_exact(at_null)]
    if len(with_p):
        panels = Panels(view, None, with_p.drop_duplicates([*_OF_THE_SAMPLES, *PROCEDURE, "side"]))
        caption = (
            f"The p-values where the null value is true, in bins of 0.05. Uniform ones lie on the line.{panels.remark}"
        )
        yield Picture("p_values", caption, partial(experiments.p_values, view, panels))


def _of_intervals(view: View) -> Iterator[Picture]:
    cells = view.cells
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
        caption += left_out({"scenarios": (min(len(teeth), 4), len(teeth))})
        yield Picture(f"sawtooth_{number + 1}" if number else "sawtooth", caption, partial(trends.sawtooth, panels))
    yield from _trends(view, max((some for some, _ in teeth), key=len, default=cells), with_coverage=not teeth)
    if view.setting.nunique() >= 4 and view.procedure.nunique() >= 2 and (heat := overviews.HeatMap(view)).axes:
        yield Picture("heat_map", heat.caption, heat.draw)
    if view.setting.nunique() >= LARGE_GRID and not teeth:
        caption = (
            "Nested-loop plot: coverage in every setting, cut off at 30 points "
            "under. The steps below say which setting it is; each goes up through the values that the key gives."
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
    if len(two_sided := cells[cells.side == "two"]):
        both = panels if len(two_sided) == len(cells) else Panels(view, panels.along, two_sided)
        caption = (
            "How often the interval lies wholly under the truth, and wholly over it. "
            f"The dashed lines are the nominal rates.{both.remark}"
        )
        yield Picture("tails", caption, partial(trend, both, trends.TAILS))
    if cells.width.isna().all() and (cells.side != "two").all():
        return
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
            pair = Pair(stored.store, cell, baseline, most=100_000)
            gain = pair.differences([MEASURES["coverage"]])["coverage"]
            found[at] = (gain.value[pair.ours.index(k)], gain.mcse[pair.ours.index(k)])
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
    styles = [style(*view.look_at(place)) for place in some.index]
    caption = (
        f"Caterpillar plots of the first experiment, for {phrase(setting.iloc[0].to_dict())}. Crosses are the truths."
    )
    caption += left_out({"families and methods": (len(some), len(cells))})
    yield Picture("caterpillar", caption, partial(terms.caterpillars, view, some, styles))


def _single_experiments(view: View, cells: pd.DataFrame) -> Iterator[Picture]:
    cells = cells[(cells.failed < cells.experiments) & (cells.side == "two")]
    if len(cells):
        worst = (cells.coverage - cells.level).groupby(view.setting[cells.index], sort=False).median().idxmin()
        some = cells[view.setting[cells.index] == worst].drop_duplicates(["method", "scheme"], keep="last")
        note = left_out(
            {"settings": (1, view.setting[cells.index].nunique()), "methods": (min(len(some), 12), len(some))}
        )
        caption = (
            f"Zip plot for {phrase({name: some[name].iloc[0] for name in SETTING[1:]})}: "
            f"up to {experiments.ZIPPED:,} intervals, "
            "ranked by how far out in each the truth lies. Misses are in colour, and should start at the dashed line. "
            f"Failures leave the top empty. The outermost 1% of the limits may be cut off.{note}"
        )
        yield Picture("zip", caption, partial(experiments.zip_plot, view, some.head(12)))


def _histograms(view: View) -> Iterator[Picture]:
    histograms = view.stored.manifest.histograms
    key_for = view.stored.store.key_for
    if populations := histograms.get("populations"):
        caption = "The populations, from the first samples; the outermost 0.5% at each end is left out."
        shown = {one["title"].rpartition(": ")[0] or one["title"] for one in populations}
        caption += left_out(
            {"populations": (len(shown), len({cell.labels.population for cell in view.stored.manifest.cells}))}
        )
        yield Picture("populations", caption, partial(experiments.shapes, populations))
    rows = {key_for(view.cell_at(row).key): row for row in view.done.row}
    by_key = {key_for(one["key"]): one for one in histograms.get("bootstraps", [])}
    if drawn := {rows[key]: one for key, one in by_key.items() if key in rows}:
        caption = (
            "The estimate's true sampling distribution, and the bootstrap's "
            "picture of it in each of the first experiments."
        )
        resampled = view.done[view.done.scheme.notna()].drop_duplicates([*_OF_THE_SAMPLES, "scheme"])
        caption += left_out({"settings": (len(drawn), len(resampled))})
        yield Picture("sampling", caption, partial(experiments.sampling_distributions, view, drawn))
