"""`covsim.score`: the measures and the report, for limits that were computed elsewhere."""

import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import BeforeValidator

from covsim.api.result import Result
from covsim.errors import InputError
from covsim.files import Reading, read_table
from covsim.files.header import is_same_name
from covsim.results.disk import MANIFEST, claim, keep_earlier, own_folder, write_atomically
from covsim.results.folder import Folder
from covsim.results.manifest import Damaged, Manifest
from covsim.results.store import Store
from covsim.runner.piece import Piece
from covsim.streams import digest
from covsim.study.config import changes_of
from covsim.study.settings import MOST_CELLS, Checked, Level, as_axis, checked
from covsim.study.study import Series
from covsim.validate import factors
from covsim.validate.exporting import DESIGN

Names = Annotated[list[str], BeforeValidator(as_axis)]


class _Score(Checked):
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
CELL = ("population", "statistic", "n", "scheme", "B", "method", "level", "term")


def score(limits: Any, /, *, overrides: Iterable[str] = (), **keys: Any) -> Result:
    """Measure limits that were computed elsewhere, from a file or a DataFrame with `low` and `high`.

    With `samples`, the folder that `export` wrote, rows name their `sample`; else they hold their `truth`.
    A further column that may be a factor of the design must be named in `by`, or else in `pool`.
    """
    return score_into(None, limits, overrides, keys)


def score_into(default: Path | None, limits: object, overrides: Iterable[str], keys: Mapping[str, object]) -> Result:
    """`score`, with the folder to write to, or to number on from, if it is given no `out`."""
    options = checked(_Score, {change.path[0]: change.value for change in changes_of(overrides, keys)})
    rows, others, origin = _read(limits, options)
    design = None
    if options.samples:
        if not Path(options.samples, DESIGN).is_file():
            raise InputError(f"{options.samples} is not a folder that `covsim export` wrote: it has no {DESIGN}.")
        design = Manifest.read(Path(options.samples, DESIGN))
    rows, notes = _completed(rows, options, design, origin), list[str]()
    rows = factors.with_factors(rows, others, options.by, origin)
    cell = [*CELL, factors.LEVELS]
    if not design or rows.duplicated([*cell, "sample"]).any():  # exported samples are of one kind within a cell
        candidates = others.assign(truth=rows.truth)
        factors.refuse_pooling(
            rows.groupby(cell, dropna=False).ngroup(), candidates, [*options.by, *options.pool], origin
        )
    if options.null_value is not None and not design and (rows.groupby(cell, dropna=False).truth.nunique() > 1).any():
        raise InputError("null_value needs one truth for each cell, and here the truth differs from row to row.")
    notes += _unanswered(rows, design, origin) if design else []
    groups = rows.groupby(cell, dropna=False, sort=False)
    if groups.ngroups > MOST_CELLS:
        raise InputError(f"{origin} has {groups.ngroups:,} cells, over the limit of {MOST_CELLS:,}.")
    found = [_as_series(some, design, origin, notes) for _, some in groups]
    config = {"name": options.name, "scored": os.path.basename(origin), "null_value": options.null_value}
    manifest = Manifest(config, [series for series, _ in found], notes=list(dict.fromkeys(notes)))

    def holds_the_same(folder: Path) -> bool:
        return _is_within(Manifest.read(folder / MANIFEST), manifest)

    out = Path(options.out) if options.out else default and own_folder(default, holds_the_same)
    with ExitStack() as stack:
        if out:
            stack.enter_context(claim(out, "scores"))
            with suppress(Damaged, FileNotFoundError):
                if not holds_the_same(out):
                    keep_earlier(out, Manifest.read(out / MANIFEST))
        store = Folder(out) if out else Store()
        store.add(piece for series, piece in found if store.missing(series.key, series.experiments))
        store.flush()
        result = Result(manifest, store)
        if result.out:
            write_atomically(result.out / MANIFEST, manifest.to_json(result.out))
            result.report()
    return result


def _is_within(old: Manifest, new: Manifest) -> bool:
    """Whether the new scores have all of the old ones."""
    before, now = ({(series.key, *series.truth) for series in one.series} for one in (old, new))
    return before <= now and old.config["null_value"] in (None, new.config["null_value"])


def _unanswered(rows: pd.DataFrame, design: Manifest, origin: str) -> list[str]:
    """A note for each method that skipped a whole population and n, as when the other program died halfway."""
    for _, some in rows.groupby([name for name in CELL if name != "B"], dropna=False):
        if some.B.nunique(dropna=False) > 1 and not some.experiment.duplicated().any():
            raise InputError(
                f"In {origin}, B varies from sample to sample. It labels a cell: give the number asked for."
            )
    notes = []
    for method, some in rows.groupby("method", sort=False):
        answered = {f"{population}\t{n:.0f}" for population, n in zip(some.population, some.n, strict=True)}
        if left := [key.replace("\t", " at n=") for key in design.config["samples"] if key not in answered]:
            notes.append(f"{method} has no rows at all for {', '.join(left)}.")
    return notes


def _read(limits: Any, options: _Score) -> tuple[pd.DataFrame, pd.DataFrame, str]:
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


def _require(good: Any, rows: pd.DataFrame, origin: str, problem: str) -> None:
    if not np.all(good):
        raise InputError(f"{origin}, row {rows.index[np.argmin(np.asarray(good))]}: {problem}.")


def _completed(rows: pd.DataFrame, options: _Score, design: Manifest | None, origin: str) -> pd.DataFrame:
    """With every column of a cell filled in."""
    if rows.empty:
        raise InputError(f"{origin} has no rows.")
    for name, value in (("level", options.level), ("truth", options.truth)):
        if value is not None and name in rows:
            raise InputError(f"{origin} has a column {name!r}, so leave out {name}=.")
    defaults: dict[str, Any] = {"method": "yours", "population": "unknown", "statistic": "unknown", "term": "value"}
    defaults |= {"level": options.level or 0.95, "n": np.nan, "B": np.nan, "scheme": None, "estimate": np.nan}
    if design and (options.truth is not None or "truth" in rows):
        raise InputError(f"The exported samples have their own truths. Leave out samples=, or the truth for {origin}.")
    if design:
        rows = _with_samples(rows, design, origin)
        for name in ("statistic", "level"):
            values = {series.labels[name] for series in design.series}
            if len(values) > 1 and name not in rows and not (name == "level" and options.level):
                raise InputError(f"The study has several values of {name}, so {origin} needs a column {name!r}.")
            defaults[name] = options.level if name == "level" and options.level else values.pop()
    elif "truth" not in rows and options.truth is None:
        raise InputError(f"{origin} has no column 'truth'. Add one, or give truth=, or the exported samples=DIR.")
    rows = rows.assign(**{name: x for name, x in (defaults | {"truth": options.truth}).items() if name not in rows})
    _require((rows.level > 0) & (rows.level < 1), rows, origin, "the level must lie between 0 and 1, as 0.95 does")
    _require((rows[["n", "B"]].fillna(0) % 1 == 0).all(axis=1), rows, origin, "n and B must be whole numbers")
    _require(rows[list(TEXTS[:4])].notna().all(axis=1), rows, origin, "a label is missing")
    if not design:
        _require(np.isfinite(rows.truth.astype(float)), rows, origin, "the truth is missing")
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
    _require(exported, rows, origin, problem)
    return rows.assign(count=counts)


def _as_series(rows: pd.DataFrame, design: Manifest | None, origin: str, notes: list[str]) -> tuple[Series, Piece]:
    first = rows.iloc[0]
    labels: dict[str, Any] = {name: None if pd.isna(first[name]) else first[name] for name in CELL[:-1]}
    labels |= {name: labels[name] and int(labels[name]) for name in ("n", "B")} | {
        "level": float(first.level),
        "scenario": None,
    }
    key = next((name for name in ("experiment", "sample") if name in rows), None)
    if key:
        _require(~rows[key].duplicated(), rows, origin, f"this {key} has come before, for the same method and level")
        rows = rows.sort_values(key)
    mcse = 0.0
    values, bounds = rows[["estimate", "low", "high"]].to_numpy(float), [[None], [None]]
    given = np.ones(len(rows), dtype=bool)
    if design:
        same = [
            s
            for s in design.series
            if all(s.labels[name] == labels[name] for name in CELL[:3]) and first.term in s.terms
        ]
        _require(bool(same), rows, origin, f"the study has no statistic {first.statistic!r} with a term {first.term!r}")
        k = same[0].terms.index(first.term)
        truth, bounds = same[0].truth[k], [side[k : k + 1] for side in same[0].bounds]  # type: ignore[misc]
        mcse = same[0].truth_mcse[k]
        # An experiment that the other program left out is a failure, not one fewer.
        given = np.isin(np.arange(int(first["count"])), rows.experiment)
        values = np.full((len(given), 3), np.nan)
        values[given] = rows[["estimate", "low", "high"]].to_numpy(float)
    else:
        truth = float(first.truth)
    # Other programs write 15 digits, so that is what "equal up to rounding" can mean here.
    rounding = 1e-14 * np.abs(np.nan_to_num(values[:, 1:], posinf=0, neginf=0)).max(axis=1, keepdims=True)
    if not design and rows.truth.nunique() > 1:
        values, truth = values - rows[["truth"]].to_numpy(float), 0.0
        notes.append("Where the truth differs from row to row, estimates and limits are taken relative to it.")
    estimate, low, high = (values[:, [column]] for column in range(3))
    failure = np.full(low.shape, None)
    failure[low - high > rounding], failure[np.isnan(low) | np.isnan(high)] = (
        "the limits are reversed",
        "a limit is NaN",
    )
    failure[~given] = "the file has no row for it"
    low[failure.astype(bool)] = high[failure.astype(bool)] = np.nan
    swept = {f"population.{factor}": value for factor, value in first[factors.LEVELS]}
    labels["population"] = factors.label(labels["population"], first[factors.LEVELS])
    name = digest(labels, first.term, values.tobytes().hex(), given.tobytes().hex(), rounding.sum())
    series = Series(name, labels, swept, [first.term], [truth], [mcse], bounds, len(low), [])  # type: ignore[arg-type]
    return series, Piece(name, 0, estimate, low, high, rounding, failure=failure if failure.any() else None)
