"""Reading a table of limits, and filling in every label that its rows need."""

import os
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import BeforeValidator

from covsim.errors import InputError
from covsim.files import Reading, read_table
from covsim.files.header import is_same_name
from covsim.results.manifest import Manifest
from covsim.study.settings import Checked, Level, as_axis

Names = Annotated[list[str], BeforeValidator(as_axis)]


class ScoreOptions(Checked):
    """The keys of `score`."""

    samples: str | None = None
    level: Level | None = None
    truth: float | None = None
    null_value: float | None = None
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


def read_rows(limits: object, options: ScoreOptions) -> tuple[pd.DataFrame, pd.DataFrame, str]:
    """The columns that have a role, the others, and what to call the table."""
    if isinstance(limits, str | os.PathLike):
        reading = Reading(options.encoding, options.decimal, options.sheet, options.totals)
        table = read_table(Path(limits), NUMBERS, TEXTS, (), reading, (*NUMBERS[2:], *TEXTS), others="labels")
        frame = pd.DataFrame(table.columns, table.rows).replace("", None)
        roles = [name for name in frame if name in (*NUMBERS, *TEXTS)]
        return frame[roles], frame.drop(columns=roles), os.fspath(limits)
    rows = pd.DataFrame(limits).reset_index(drop=True).rename(columns=str)
    for role in (*NUMBERS, *TEXTS):
        alike = [name for name in rows if is_same_name(name, role, is_guess=True)]
        if role not in rows and len(alike) > 1:
            raise InputError(f"The limits have {len(alike)} columns called {role!r}. Rename all but one.")
        if role not in rows:
            rows = rows.rename(columns=dict.fromkeys(alike, role))
    for name in ("low", "high"):
        if name not in rows:
            raise InputError(f"The limits need a column {name!r}; they have {', '.join(map(str, rows.columns))}.")
    try:
        numbers = {name: rows[name].to_numpy(float, na_value=np.nan) for name in NUMBERS if name in rows}
    except (TypeError, ValueError) as error:
        raise InputError(f"The limits hold something that is not a number: {error}.") from None
    texts = {name: rows[name].map(str, na_action="ignore") for name in TEXTS if name in rows}
    return pd.DataFrame(numbers | texts), rows.drop(columns=[*numbers, *texts]), "the table"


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
    defaults |= {"level": options.level or 0.95, "n": np.nan, "B": np.nan, "scheme": None, "estimate": np.nan}
    if design and (options.truth is not None or "truth" in rows):
        raise InputError(f"The exported samples have their own truths. Leave out samples=, or the truth for {origin}.")
    if design:
        rows = _with_samples(rows, design, origin)
        for name in ("statistic", "level"):
            values = {getattr(cell.labels, name) for cell in design.cells}
            if len(values) > 1 and name not in rows and not (name == "level" and options.level):
                raise InputError(f"The study has several values of {name}, so {origin} needs a column {name!r}.")
            defaults[name] = options.level if name == "level" and options.level else values.pop()
    elif "truth" not in rows and options.truth is None:
        raise InputError(f"{origin} has no column 'truth'. Add one, or give truth=, or the exported samples=DIR.")
    rows = rows.assign(**{name: x for name, x in (defaults | {"truth": options.truth}).items() if name not in rows})
    require_rows((rows.level > 0) & (rows.level < 1), rows, origin, "the level must lie between 0 and 1, as 0.95 does")
    require_rows((rows[["n", "B"]].fillna(0) % 1 == 0).all(axis=1), rows, origin, "n and B must be whole numbers")
    require_rows(rows[list(TEXTS[:4])].notna().all(axis=1), rows, origin, "a label is missing")
    if not design:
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
