"""Reading just those columns of the user's data that the statistics and schemes need."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from covsim.contracts import Needs, Scheme, Statistic
from covsim.errors import InputError
from covsim.populations import Data, File
from covsim.populations.tables import OwnTable
from covsim.study import entries
from covsim.study.settings import Checked, Number, checked
lazy from covsim.files import Reading, column_names


class Options(Checked):
    """The keys of `interval` that a study does not have."""

    column: str | list[str] | dict[str, str | list[str]] | None = None
    group: str | None = None
    cluster: str | None = None
    strata: str | None = None
    trials: str | None = None
    missing: Literal["refuse", "drop"] | None = None
    encoding: str | None = None
    decimal: Literal["point", "comma"] | None = None
    sheet: str | None = None
    totals: Literal["refuse", "keep"] | None = None
    low: float | None = None
    high: float | None = None
    calibrate: bool = False
    screen: bool = False
    reruns: Annotated[int, Number, Field(ge=2, le=10**6)] | None = None
    out: str | None = None


def table_for(data: object, options: Options, statistics: Sequence[Statistic], schemes: Sequence[Scheme]) -> OwnTable:
    """The data as a population. What the `options` say wins over what the statistics would choose."""
    given = options.model_dump(exclude={"trials", "calibrate", "screen", "reruns", "out"}, exclude_none=True)
    if entries.is_sweep(given.get("column")):
        given["column"] = given["column"]["sweep"]
    needs = _joined([statistic.columns_needed(partial(_header, data, options)) for statistic in statistics])
    column, roles = given.get("column"), needs.column or needs.covariates
    if isinstance(column, list) and len(column) == len(roles) and set(column).isdisjoint(roles):
        column = dict(zip(roles, column, strict=True))
    if isinstance(column, Mapping):  # roles that were not mapped keep their own names
        given["column"] = {role: role for role in needs.column} | dict(column)
        needs = needs._replace(
            gaps=[column.get(name, name) for name in needs.gaps],
            covariates=[name for name in needs.covariates if name not in column],
            factors=[name for name in needs.factors if name not in column],
        )
    values = {kind: names for kind, names in needs._asdict().items() if names} | given
    for scheme in schemes:
        if by := getattr(scheme, "by", None):
            values.setdefault("cluster" if scheme.for_dependent_rows else "strata", by)
    if isinstance(data, str | os.PathLike):
        return checked(File, {"path": os.fspath(data), **values})
    if not hasattr(data, "__len__"):
        raise InputError(f"The data must be an array, a DataFrame or a file's path, not {type(data).__name__}.")
    return checked(Data, {"data": data, **values})


def _joined(several: Sequence[Needs]) -> Needs:
    return Needs(
        column=list(dict.fromkeys(name for needs in several for name in needs.column)),
        covariates=list(dict.fromkeys(name for needs in several for name in needs.covariates)),
        factors=list(dict.fromkeys(name for needs in several for name in needs.factors)),
        gaps=list(dict.fromkeys(name for needs in several for name in needs.gaps)),
        cluster=next((needs.cluster for needs in reversed(several) if needs.cluster), None),
        strata=next((needs.strata for needs in reversed(several) if needs.strata), None),
    )


def _header(data: object, options: Options, wanted: list[str]) -> list[str]:
    """The table's names, with those in `column` as the statistic will see them."""
    if isinstance(data, str | os.PathLike):
        names = column_names(Path(data), wanted, Reading(options.encoding, options.decimal, options.sheet))
    else:
        names = [str(name) for name in (data.keys() if hasattr(data, "keys") else ())]
    if isinstance(options.column, dict):
        return [*options.column, *(name for name in names if name not in options.column.values())]
    return [name for name in names if name not in options.column] if isinstance(options.column, list) else names
