"""From a call of `interval` to the objects of a study whose one sample is the user's data."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from covsim.contracts import Samples, Scheme, Statistic
from covsim.own_data.reading import Options, table_for
from covsim.own_data.tails import usual_B
from covsim.populations.tables import OwnTable
from covsim.study.building import study_of
from covsim.study.choices import Choice, Grid
from covsim.study.config import Config, changes_of, refuse, take, with_changes
from covsim.study.overrides import Override, Words
from covsim.study.settings import Settings
from covsim.study.sources import Given
from covsim.study.study import Study
from covsim.study.sweeps import grids_of
from covsim.study.truth import NoTruths

# Every method that is cheap for any statistic; those that do not suit are left out.
FOR_ONE_POOL = ["t", "wilson", "clopper_pearson", "order_statistic", "fisher_z"]
FORMULAS = [*FOR_ONE_POOL, "oe_normal", "oe_log", "poisson_exact"]
USUAL_METHODS = [*FORMULAS, "normal", "basic", "percentile", "expanded", "bc", "bca", "studentized"]
FOR_SOME = ["simultaneous", "predictive"]  # only where a statistic has them among its `usual_methods`
DEFAULTS = {"name": "interval", "statistic": "mean", "method": USUAL_METHODS + FOR_SOME, "experiments": 2000}


class IntervalCall(NamedTuple):
    """A call of `interval`, with its defaults filled in."""

    grid: Grid
    settings: Settings
    options: Options
    table: OwnTable
    asked: dict[str, set[object]]
    given: set[str]  # the keys that the caller set, or set a parameter of
    unnamed: set[str]  # the methods that are there by default alone

    def study(self, grid: Grid | None = None, is_of_the_data: bool = False) -> Study:
        """Of samples from the data, or with the data as its one sample. Each statistic gets methods that suit it."""
        if is_of_the_data:
            study = study_of(grid or self.grid, self.settings, self.asked, NoTruths(), Given)
        else:
            study = study_of(grid or self.grid, self.settings)
        schemes = [choice.component for choice in self.grid.scheme]
        unsuited = {
            choice.label: _unsuited_methods(choice.component, schemes, self.table.rows) & self.unnamed
            for choice in self.grid.statistic
        }
        cells = [cell for cell in study.cells if cell.labels.method not in unsuited[cell.labels.statistic]]
        return replace(study, cells=cells)


def call_of(data: object, words: Words) -> IntervalCall:
    """The data are read only now, since the statistics say which columns they need."""
    options, changes = take(changes_of(words), Options)
    refuse(changes, ("population", "n", "truth", "null_value", "exact", "precision", "resume", "scenarios"), "interval")
    refuse(changes, ("estimand", "terms", "together", "measure"), "interval")
    if not options.calibrate:
        refuse(changes, ["experiments"], "interval without calibrate=true")
    chosen = {change.path[0] for change in changes if len(change.path) == 1}
    config, grid = _configured(changes, options, "case")
    statistics = [choice.component for choice in grid.statistic]
    if "scheme" not in chosen and (scheme := _implied_scheme(options, statistics)) != "case":
        config, grid = _configured(changes, options, scheme)
    if "level" not in chosen:
        grid = grid.with_axes(level=[statistics[0].usual_level])
    if "B" not in chosen:
        grid = grid.with_axes(B=[usual_B(grid.axes.level)])

    schemes = [choice.component for choice in grid.scheme]
    table = table_for(data, options, statistics, schemes)
    with_parameters = {change.path[1] for change in changes if change.path[0] == "method" and len(change.path) > 1}
    unnamed = {*USUAL_METHODS, *FOR_SOME} - config.asked.get("method", set()) - with_parameters
    unasked = unnamed.intersection(*(_unsuited_methods(statistic, schemes, table.rows) for statistic in statistics))
    methods = [choice for choice in grid.method if choice.name not in unasked]
    grid = replace(grid, population=[Choice("data", table)], method=methods).with_axes(n=[table.rows.n])
    given = {change.path[0] for change in changes}
    return IntervalCall(grid, config.settings, options, table, config.asked, given, unnamed)


def _configured(changes: list[Override], options: Options, scheme: str) -> tuple[Config, Grid]:
    defaults, supplied = DEFAULTS | {"scheme": scheme}, ("population", "n")
    config = with_changes(defaults, changes, supplied)
    if options.trials:
        labels = config.scenarios[None].components["statistic"]
        trials = [Override("", ("statistic", label, "trials"), options.trials) for label in labels]
        config = with_changes(defaults, [*changes, *trials], supplied)
    return config, grids_of(config)[None]


def _implied_scheme(options: Options, statistics: Sequence[Statistic]) -> str:
    """Naming the clusters or strata and then resampling across them is never what was meant."""
    if options.cluster:
        return "cluster"
    if options.strata:
        return "stratified"
    return min(statistic.usual_scheme for statistic in statistics)


def _unsuited_methods(statistic: Statistic, schemes: Sequence[Scheme], rows: Samples) -> set[str]:
    """Of the default ones: those that would run here, but should not unless they are asked for."""
    usual = {name for scheme in schemes for name in statistic.usual_methods(scheme, rows) or USUAL_METHODS}
    unsuited = {*USUAL_METHODS, *FOR_SOME} - usual
    if not all(statistic.has_se and statistic.se_suits(scheme, rows) for scheme in schemes):
        unsuited.add("studentized")  # it would take a hundred bootstraps
    if not statistic.error_kinds:  # a formula would ignore the scheme's design
        if any(scheme.for_dependent_rows for scheme in schemes):
            unsuited.update(FORMULAS)
        if any(scheme.keeps_strata for scheme in schemes):
            unsuited.update(FOR_ONE_POOL)
    return unsuited
