"""Turning a call of `interval` into a study whose one sample is the user's data."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from covsim.errors import InputError
from covsim.own_data.tails import usual_B
from covsim.populations import Data, File
from covsim.populations.tables import OwnTable
from covsim.schemes import Stratified
from covsim.study import entries
from covsim.study.config import Config, changes_of, refuse, take, with_changes
from covsim.study.settings import Checked, Number, checked
from covsim.study.sweeps import Family

# Every method that is cheap for any statistic; those that do not suit are left out.
FOR_ONE_POOL = ["t", "wilson", "clopper_pearson", "order_statistic", "fisher_z"]
FORMULAS = [*FOR_ONE_POOL, "oe_normal", "oe_log", "poisson_exact"]
USUAL_METHODS = [*FORMULAS, "normal", "basic", "percentile", "expanded", "bc", "bca", "studentized"]
FOR_SOME = ["simultaneous", "predictive"]  # only where a statistic has them among its `usual_methods`


class Options(Checked):
    """The keys of `interval` that a study does not have."""

    column: str | list[str] | dict[str, str | list[str]] | None = None
    group: str | None = None
    cluster: str | None = None
    strata: str | None = None
    trials: str | None = None
    missing: Any = None
    encoding: str | None = None
    decimal: Any = None
    sheet: str | None = None
    totals: Any = None
    low: float | None = None
    high: float | None = None
    calibrate: bool = False
    screen: bool = False
    reruns: Annotated[int, Number, Field(ge=2, le=10**6)] | None = None
    out: str | None = None


class OwnData(NamedTuple):
    """A call of `interval`, as a study."""

    config: Config
    options: Options
    table: OwnTable
    given: set[str]  # the keys that the caller set


def configure(data: Any, overrides: Iterable[str], keys: Mapping[str, Any], scheme: str = "case") -> OwnData:
    options, changes = take(changes_of(overrides, keys), Options)
    refuse(changes, ("population", "n", "truth", "null_value", "exact", "precision", "resume", "scenarios"), "interval")
    if not options.calibrate:
        refuse(changes, ["experiments"], "interval without calibrate=true")
    defaults = {
        "population": "normal",
        "statistic": "mean",
        "method": USUAL_METHODS + FOR_SOME,
        "n": 2,
        "experiments": 2000,
    }
    config = with_changes(defaults | {"scheme": scheme}, changes)
    grid = config.grids[None]
    for entry in grid.components["statistic"].values() if options.trials else ():
        entry["trials"] = options.trials
    statistics, schemes = (
        [choice.component for name, entry in grid.components[group].items() for choice in Family(group, name, entry)]
        for group in ("statistic", "scheme")
    )
    if not any(change.path[:1] == ("scheme",) and len(change.path) == 1 for change in changes):
        # Naming the clusters or strata and then resampling across them is never what was meant.
        usual_scheme = min(statistic.usual_scheme for statistic in statistics)
        implied = "cluster" if options.cluster else "stratified" if options.strata else usual_scheme
        if implied != scheme:
            return configure(data, overrides, keys, implied)
    if not any(change.path == ("level",) for change in changes):
        grid.axes = grid.axes.model_copy(update={"level": [statistics[0].usual_level]})
    if not any(change.path == ("B",) for change in changes):
        grid.axes = grid.axes.model_copy(update={"B": [usual_B(grid.axes.level)]})
    table = _table(data, options, statistics, schemes)
    grid.components["population"] = {"data": {"_target_": type(table), "_built_": table}}
    grid.axes = grid.axes.model_copy(update={"n": [table.rows.n]})
    usual = {name for s in statistics for one in schemes for name in s.usual_methods(one, table.rows) or USUAL_METHODS}
    unasked = [name for name in USUAL_METHODS + FOR_SOME if name not in usual]
    if not all(s.has_se and s.se_suits(one, table.rows) for s in statistics for one in schemes):
        unasked.append("studentized")  # it would take a hundred bootstraps
    named = config.asked.get("method", set()) | {c.path[1] for c in changes if c.path[0] == "method" and c.path[1:]}
    if not all(s.error_kinds for s in statistics):  # a formula would ignore the design that the scheme keeps
        unasked += FORMULAS * any(one.for_dependent_rows for one in schemes)
        unasked += FOR_ONE_POOL * any(isinstance(one, Stratified) for one in schemes)
    for name in set(unasked) - named:
        grid.components["method"].pop(name, None)
    config = replace(config, settings=config.settings.model_copy(update={"name": "interval"}))
    return OwnData(config, options, table, {change.path[0] for change in changes})


def _header(data: Any, options: Options, wanted: list[str]) -> list[str]:
    """The table's names, with those in `column` as the statistic will see them."""
    if isinstance(data, str | os.PathLike):
        from covsim.files import Reading, column_names

        names = column_names(Path(data), wanted, Reading(options.encoding, options.decimal, options.sheet))
    else:
        names = [str(name) for name in (data.keys() if hasattr(data, "keys") else ())]
    if isinstance(options.column, dict):
        return [*options.column, *(name for name in names if name not in options.column.values())]
    return [name for name in names if name not in options.column] if isinstance(options.column, list) else names


def _table(data: Any, options: Options, statistics: list[Any], schemes: list[Any]) -> OwnTable:
    values = options.model_dump(exclude={"trials", "calibrate", "screen", "reruns", "out"}, exclude_none=True)
    if isinstance(options.column, dict) and entries.is_sweep(options.column):
        values["column"] = options.column["sweep"]
    needed: dict[str, Any] = {}
    for statistic in statistics:
        for kind, names in statistic.for_table(partial(_header, data, options)).columns_needed().items():
            needed[kind] = names if isinstance(names, str) else list(dict.fromkeys([*needed.get(kind, []), *names]))
    chosen, roles = values.get("column"), needed.get("column") or needed.get("covariates", [])
    if isinstance(chosen, list) and len(chosen) == len(roles) and not set(chosen) & set(roles):
        chosen = dict(zip(roles, chosen, strict=True))
    if isinstance(chosen, Mapping):  # roles that were not mapped keep their own names
        values["column"] = {role: role for role in needed.get("column", [])} | dict(chosen)
        needed["gaps"] = [chosen.get(name, name) for name in needed.get("gaps", [])]
        needed |= {
            kind: [name for name in needed.get(kind, []) if name not in chosen] for kind in ("covariates", "factors")
        }
    values = {kind: names for kind, names in needed.items() if names} | values
    for scheme in schemes:
        if by := getattr(scheme, "by", None):
            values.setdefault("cluster" if scheme.for_dependent_rows else "strata", by)
    if isinstance(data, str | os.PathLike):
        return checked(File, {"path": os.fspath(data), **values})
    if not hasattr(data, "__len__"):
        raise InputError(f"The data must be an array, a DataFrame or a file's path, not {type(data).__name__}.")
    return checked(Data, {"data": data, **values})
