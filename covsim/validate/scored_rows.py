"""Reading a table of outcomes, and filling in every label that its rows need."""

import os
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import BeforeValidator

from covsim.bootstrap.rules import RESERVED
from covsim.contracts import Side
from covsim.contracts.outcomes import meant_by
from covsim.errors import InputError, unknown
from covsim.files import Reading, read_table
from covsim.files.header import is_same_name
from covsim.results.manifest import Manifest
from covsim.results.rows import is_taken
from covsim.study.settings import Checked, Level, Number, as_axis, as_mapping_if_labelled
from covsim.validate.factors import FEW
from covsim.wording import first_few

Names = Annotated[list[str], BeforeValidator(as_axis)]


class ScoreOptions(Checked):
    """The keys of `score`."""

    samples: str | None = None
    level: Level | None = None
    truth: Annotated[float | dict[str, float] | None, BeforeValidator(as_mapping_if_labelled)] = None
    null_value: Annotated[float | Literal["truth"] | None, Number] = None
    side: Side = "two"
    column: dict[str, str] = {}  # by role, where a column has another name
    name: str = "scored"
    out: str | None = None
    encoding: str | None = None
    decimal: Literal["point", "comma"] | None = None
    sheet: str | None = None
    totals: Literal["refuse", "keep"] = "refuse"
    by: Names = []  # further columns that tell cells apart
    pool: Names = []  # columns whose values are not to be told apart


NUMBERS = ("low", "high", "truth", "estimate", "level", "sample", "experiment", "n", "B")
TEXTS = ("method", "population", "statistic", "term", "scheme")
MAY_BE_FACTORS = ("se", "p", "df")  # a design may well have a p or a df of its own
ROLES = (*NUMBERS, *TEXTS, *MAY_BE_FACTORS)


def extras_of(options: ScoreOptions) -> list[str]:
    """The methods' own numbers: what `column` names beyond the roles."""
    extras = [role for role in options.column if role not in ROLES]
    for role in extras:
        if (
            get_close_matches(role.lower(), [one for one in ROLES if len(one) > 2], cutoff=0.8)
            or is_taken(role)
            or role in RESERVED
        ):
            raise unknown(
                "role in column:", role, ROLES, "A number of your own needs a name unlike these and the summary's."
            )
    return extras


def read_rows(table: object, options: ScoreOptions) -> tuple[pd.DataFrame, pd.DataFrame, str]:
    """The columns that have a role, the others, and what to call the table."""
    named = [*options.column.values(), *options.by, *options.pool]
    names = {role: role for role in ROLES if not any(is_same_name(role, name) for name in options.column.values())}
    unsure = [
        role
        for role in MAY_BE_FACTORS
        if role not in options.column and not any(is_same_name(role, name) for name in named)
    ]
    names = {role: name for role, name in names.items() if role not in MAY_BE_FACTORS} | options.column
    rows, others, origin = _read(table, names, options)

    found = {role: name for role in unsure for name in others if is_same_name(name, role)}
    has_limits = "low" in rows or "high" in rows
    outcomes = {role: name for role, name in found.items() if _is_outcome(role, others[name], has_limits)}
    if outcomes:
        rows, rest, _ = _read(table, names | outcomes, options)
        # It may be a factor all the same, so it is still looked at before rows are pooled.
        others = rest.assign(df=rows.df) if "df" in outcomes else rest
    if ("low" in rows) != ("high" in rows) or rows.columns.intersection(
        ["estimate", "low", "p", *extras_of(options)]
    ).empty:
        lacking = "the other of 'low' and 'high'" if has_limits else "'estimate', 'p', or 'low' and 'high'"
        raise InputError(
            f"{origin} needs a column {lacking}; it has {first_few([*rows, *others], 20)}. "
            "For one of another name, say so as in column.estimate=NAME or column.p=NAME."
        )
    return rows, others, origin


def unread(rows: pd.DataFrame, others: pd.DataFrame, options: ScoreOptions) -> list[str]:
    """A note on columns that look like outcomes which the table otherwise lacks."""
    meant = {name: meant_by(name) for name in others if name not in (*options.by, *options.pool, *MAY_BE_FACTORS)}
    words = [f"column.{role}={name}" for name, role in meant.items() if role and role not in rows]
    return [f"Some columns were not read. If they are outcomes, say so: {' '.join(words)}."] if words else []


def _is_outcome(role: str, values: pd.Series, has_limits: bool) -> bool:
    """A factor takes a few values again and again. Beside limits of its own, a method needs no df."""
    counts = values.value_counts()
    is_like_a_factor = len(counts) <= FEW and counts.min() > 1
    if role == "p":
        return not is_like_a_factor
    return not has_limits or (role == "se" and (not is_like_a_factor or len(counts) == 0))


def _read(table: object, names: dict[str, str], options: ScoreOptions) -> tuple[pd.DataFrame, pd.DataFrame, str]:
    """`names` gives each role's column. Only those that the user named must be there."""
    optional = [name for role, name in names.items() if role not in options.column]
    texts = [name for role, name in names.items() if role in TEXTS]
    numbers = [name for role, name in names.items() if role not in TEXTS]
    if isinstance(table, str | os.PathLike):
        reading = Reading(options.encoding, options.decimal, options.sheet, options.totals)
        read = read_table(Path(table), numbers, texts, (), reading, optional, others="labels")
        frame, origin = pd.DataFrame(read.columns, read.rows).replace("", None), os.fspath(table)
    else:
        frame, origin = _from_frame(table, numbers, texts, optional), "the table"
    rows = pd.DataFrame({role: frame[name] for role, name in names.items() if name in frame}, frame.index)
    return rows, frame.drop(columns=list(names.values()), errors="ignore"), origin


def _from_frame(table: object, numbers: list[str], texts: list[str], optional: list[str]) -> pd.DataFrame:
    frame = pd.DataFrame(table).reset_index(drop=True).rename(columns=str)
    for name in (*numbers, *texts):
        alike = [other for other in frame if is_same_name(other, name, is_guess=name in optional)]
        if name not in frame and len(alike) > 1:
            raise InputError(f"The table has {len(alike)} columns called {name!r}. Rename all but one.")
        if name not in frame and not alike and name not in optional:
            raise unknown("column of the table:", name, frame.columns)
        if name not in frame:
            frame = frame.rename(columns=dict.fromkeys(alike, name))
    try:
        converted = {name: frame[name].to_numpy(float, na_value=np.nan) for name in numbers if name in frame}
    except (TypeError, ValueError) as error:
        raise InputError(f"The table holds something that is not a number: {error}.") from None
    return frame.assign(
        **converted, **{name: frame[name].map(str, na_action="ignore") for name in texts if name in frame}
    )


def require_rows(good: ArrayLike, rows: pd.DataFrame, origin: str, problem: str) -> None:
    """Refuse the first row that is not `good`."""
    if not np.all(good):
        raise InputError(f"{origin}, row {rows.index[np.argmin(np.asarray(good))]}: {problem}.")


def completed(rows: pd.DataFrame, options: ScoreOptions, design: Manifest | None, origin: str) -> pd.DataFrame:
    """With every column of a cell filled in."""
    if rows.empty:
        raise InputError(f"{origin} has no rows.")
    for name, value in (("level", options.level), ("truth", options.truth)):
        if value is not None and name in rows:
            raise InputError(f"{origin} has a column {name!r}, so leave out {name}=.")
    defaults: dict[str, object] = {"method": "yours", "population": "unknown", "statistic": "unknown", "term": "value"}
    defaults |= {"level": options.level or 0.95, "n": np.nan, "B": np.nan, "scheme": None}
    if design and (options.truth is not None or "truth" in rows):
        raise InputError(f"The exported samples have their own truths. Leave out samples=, or the truth for {origin}.")
    if design:
        rows = _with_samples(rows, design, origin)
        for name in ("statistic", "level"):
            values = {getattr(cell.labels, name) for cell in design.cells}
            if len(values) > 1 and name not in rows and not (name == "level" and options.level):
                raise InputError(f"The study has several values of {name}, so {origin} needs a column {name!r}.")
            defaults[name] = options.level if name == "level" and options.level else values.pop()
    elif "truth" not in rows and options.truth is None and "p" not in rows and ("estimate" in rows or "low" in rows):
        raise InputError(f"{origin} has no column 'truth'. Add one, or give truth=, or the exported samples=DIR.")
    has_truth = "truth" in rows or options.truth is not None
    rows = rows.assign(**{name: x for name, x in defaults.items() if name not in rows})
    if isinstance(options.truth, dict):
        for term in options.truth.keys() - set(rows.term):
            raise unknown("term in `truth`:", term, rows.term.dropna().unique())
        rows = rows[rows.term.isin(options.truth)].assign(truth=rows.term.map(options.truth))
    elif "truth" not in rows:
        rows = rows.assign(truth=np.nan if options.truth is None else options.truth)
    if options.side != "two":
        require_rows(rows.level > 0.5, rows, origin, "a one-sided limit needs a level over 0.5")
    require_rows((rows.level > 0) & (rows.level < 1), rows, origin, "the level must lie between 0 and 1, as 0.95 does")
    require_rows((rows[["n", "B"]].fillna(0) % 1 == 0).all(axis=1), rows, origin, "n and B must be whole numbers")
    require_rows(rows[list(TEXTS[:4])].notna().all(axis=1), rows, origin, "a label is missing")
    if has_truth:
        require_rows(np.isfinite(rows.truth.astype(float)), rows, origin, "the truth is missing")
    return rows


def _with_samples(rows: pd.DataFrame, design: Manifest, origin: str) -> pd.DataFrame:
    places = [(*key.rsplit("\t", 1), first, count) for key, (first, count) in design.config["samples"].items()]
    known = pd.DataFrame(places, columns=["population", "n", "first", "count"]).astype({"n": float})
    if "sample" not in rows:
        raise InputError(f"{origin} needs a column 'sample', with the numbers from the exported samples.")
    which = known.iloc[np.searchsorted(known["first"], rows["sample"], "right") - 1].set_axis(rows.index)
    rows = rows.assign(population=which.population, n=which.n, experiment=rows["sample"] - which["first"])
    counts = which["count"]
    exported = (rows.experiment >= 0) & (rows.experiment < counts) & (rows.experiment % 1 == 0)
    problem = (
        f"this is none of the exported samples, which are numbered from {known['first'].min()}. Each export has its "
        "own numbers: compute the limits from these samples, and keep their column `sample`"
    )
    require_rows(exported, rows, origin, problem)
    return rows.assign(count=counts)
