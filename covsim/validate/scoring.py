"""`covsim.score`: the measures and the report, for limits that were computed elsewhere."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from covsim.api.keywords import (
    DecimalMark,
    Names,
    PathLike,
    Totals,
    keywords_as_overrides,
)
from covsim.api.result import Result
from covsim.bootstrap.rules import first_reasons, limit_faults
from covsim.contracts import Columns, Floats, Mask
from covsim.errors import InputError
from covsim.results.disk import MANIFEST, claim, keep_earlier, own_folder, write_manifest
from covsim.results.folder import Folder
from covsim.results.manifest import Damaged, Manifest
from covsim.results.store import Store
from covsim.runner.piece import Piece
from covsim.streams import digest
from covsim.study.cell import Cell
from covsim.study.config import changes_of
from covsim.study.labels import ROW, Labels
from covsim.study.overrides import Words
from covsim.study.settings import MOST_CELLS, checked
from covsim.validate import factors
from covsim.validate.exporting import DESIGN
from covsim.validate.scored_rows import ScoreOptions, completed, read_rows, require_rows

OF_A_CELL = [*ROW[1:], factors.LEVELS]  # the columns in which the rows of one cell agree


@keywords_as_overrides
def score(
    limits: PathLike | pd.DataFrame | Mapping[str, ArrayLike],
    *,
    samples: PathLike | None = None,
    level: float | None = None,
    truth: float | None = None,
    null_value: float | None = None,
    by: Names | None = None,
    pool: Names | None = None,
    name: str | None = None,
    out: PathLike | None = None,
    encoding: str | None = None,
    decimal: DecimalMark | None = None,
    sheet: str | None = None,
    totals: Totals | None = None,
    overrides: Iterable[str] = (),
) -> Result:
    """Measure limits that were computed elsewhere.

    Parameters
    ----------
    limits
        A file or a DataFrame with a row for each experiment, and the columns `low` and `high`. It may also have
        `truth`, `estimate`, `level`, `sample`, and a cell's labels, such as `method` and `n`.
    samples
        The folder that `export` wrote, if the limits are for its samples. Each row must then name its `sample`.
    level
        For a table without that column. The default is 0.95.
    truth
        For a table without that column, and without `samples`.
    null_value
        Adds `rejection`, the share of intervals that exclude it.
    by, pool
        Further columns that tell cells apart, and that do not. One that may be a factor must be in either.
    name, out, overrides
        As for `run`.
    encoding, decimal, sheet, totals
        How to read a file that leaves them open.

    Returns
    -------
    Result

    Examples
    --------
    >>> import covsim
    >>> limits = {"low": [-1.0, 0.5, -0.2, -2.0], "high": [1.0, 2.0, 0.7, 0.1]}
    >>> covsim.score(limits, truth=0).summary.coverage.tolist()
    [0.75]
    """
    return score_into(None, limits, overrides)


def score_into(default: Path | None, limits: object, words: Words) -> Result:
    """`score`, with the folder to write to, or to number on from, if it is given no `out`."""
    options = checked(ScoreOptions, {change.path[0]: change.value for change in changes_of(words)})
    manifest, pieces = _scored(limits, options)

    def holds_the_same(folder: Path) -> bool:
        return _is_within(Manifest.read(folder / MANIFEST), manifest)

    out = Path(options.out) if options.out else None
    if default and not out:
        out = own_folder(default, holds_the_same)
    if not out:
        return _stored(manifest, pieces, Store())
    with claim(out, "scores"):
        with suppress(Damaged, FileNotFoundError):
            if not holds_the_same(out):
                keep_earlier(out, Manifest.read(out / MANIFEST))
        result = _stored(manifest, pieces, Folder(out))
        write_manifest(out, manifest)
        result.report()
        return result


def _stored(manifest: Manifest, pieces: list[Piece], store: Store) -> Result:
    store.add(piece for piece in pieces if store.missing(piece.key, piece.stop))
    store.flush()
    return Result(manifest, store)


def _is_within(old: Manifest, new: Manifest) -> bool:
    """Whether the new scores have all of the old ones."""
    before, now = ({(cell.key, *cell.truth) for cell in one.cells} for one in (old, new))
    return before <= now and old.null_value in (None, new.null_value)


def _scored(limits: object, options: ScoreOptions) -> tuple[Manifest, list[Piece]]:
    rows, others, origin = read_rows(limits, options)
    design = None
    if options.samples:
        if not Path(options.samples, DESIGN).is_file():
            raise InputError(f"{options.samples} is not a folder that `covsim export` wrote: it has no {DESIGN}.")
        design = Manifest.read(Path(options.samples, DESIGN))
    rows = factors.with_factors(completed(rows, options, design, origin), others, options.by, origin)
    groups = rows.groupby(OF_A_CELL, dropna=False, sort=False)
    if not design or rows.duplicated([*OF_A_CELL, "sample"]).any():  # exported samples are of one kind within a cell
        factors.refuse_pooling(groups.ngroup(), others.assign(truth=rows.truth), [*options.by, *options.pool], origin)
    notes = _unanswered(rows, design, origin) if design else []
    if groups.ngroups > MOST_CELLS:
        raise InputError(f"{origin} has {groups.ngroups:,} cells, over the limit of {MOST_CELLS:,}.")
    cells, pieces = zip(*(_as_cell(some, design, origin) for _, some in groups), strict=True)
    if any(cell.has_drawn_truth for cell in cells):
        notes.append("Where the truth differs from row to row, each row has its own, and `truth` is their mean.")
    config = {"name": options.name, "scored": os.path.basename(origin), "null_value": options.null_value}
    return Manifest(config, cells, notes=notes), list(pieces)


def _unanswered(rows: pd.DataFrame, design: Manifest, origin: str) -> list[str]:
    """A note for each method that skipped a whole population and n, as when the other program died halfway."""
    for _, some in rows.groupby([name for name in ROW[1:] if name != "B"], dropna=False):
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


def _labels(first: pd.Series) -> Labels:
    n, B = (None if pd.isna(first[name]) else int(first[name]) for name in ("n", "B"))
    scheme = None if pd.isna(first.scheme) else first.scheme
    return Labels(None, first.population, first.statistic, n, scheme, B, first.method, float(first.level))


def _as_cell(rows: pd.DataFrame, design: Manifest | None, origin: str) -> tuple[Cell, Piece]:
    """From the rows of one cell and term."""
    first, labels = rows.iloc[0], _labels(rows.iloc[0])
    if numbering := next((name for name in ("experiment", "sample") if name in rows), None):
        problem = f"this {numbering} has come before, for the same method and level"
        require_rows(~rows[numbering].duplicated(), rows, origin, problem)
        rows = rows.sort_values(numbering)
    # An exported experiment that the other program left out is a failure, not one fewer.
    is_given = np.isin(np.arange(int(first["count"])), rows.experiment) if design else np.ones(len(rows), dtype=bool)
    values = np.full((len(is_given), 3), np.nan)
    values[is_given] = rows[["estimate", "low", "high"]].to_numpy(float)
    outcomes = _outcomes(values, is_given)

    bounds: list[Sequence[float | None]] = [[None], [None]]
    truth_mcse = 0.0
    if design:
        exported = _exported_cell(design, labels, rows, origin)
        k = exported.terms.index(first.term)
        truth, truth_mcse = exported.truth[k], exported.truth_mcse[k]
        bounds = [side[k : k + 1] for side in exported.bounds]
    elif rows.truth.nunique() > 1:
        outcomes["truth"] = rows[["truth"]].to_numpy(float)
        truth = float(outcomes["truth"].mean())
    else:
        truth = float(first.truth)

    labels = labels._replace(population=factors.label(labels.population, first[factors.LEVELS]))
    content = [array.tobytes().hex() for array in (values, is_given)]
    key = digest(labels._asdict(), first.term, *content, outcomes["rounding"].sum())
    if "truth" in outcomes:
        key = digest(key, outcomes["truth"].tobytes().hex())
    cell = Cell(
        key=key,
        labels=labels,
        swept={f"population.{factor}": value for factor, value in first[factors.LEVELS]},
        terms=[first.term],
        truth=[truth],
        truth_mcse=[truth_mcse],
        has_drawn_truth="truth" in outcomes,
        bounds=bounds,
        experiments=len(values),
    )
    return cell, Piece(key, 0, outcomes)


def _exported_cell(design: Manifest, labels: Labels, rows: pd.DataFrame, origin: str) -> Cell:
    term, same = rows.term.iloc[0], ("population", "statistic", "n")
    found = [cell for cell in design.cells if cell.labels.pick(*same) == labels.pick(*same) and term in cell.terms]
    require_rows(bool(found), rows, origin, f"the study has no statistic {labels.statistic!r} with a term {term!r}")
    return found[0]


def _outcomes(values: Floats, is_given: Mask) -> Columns:
    """From [E, 3] estimates and limits, which fail by the same rules as a method's."""
    estimate, low, high = (values[:, [column]] for column in range(3))
    # Other programs write 15 digits, so that is what "equal up to rounding" can mean here.
    rounding = 1e-14 * np.abs(np.nan_to_num(values[:, 1:], posinf=0, neginf=0)).max(axis=1, keepdims=True)
    outcomes: Columns = {"estimate": estimate, "low": low, "high": high, "rounding": rounding}
    with np.errstate(invalid="ignore"):
        faults = [("the file has no row for it", ~is_given[:, None]), *limit_faults(low, high, rounding)]
    failure = first_reasons(faults, low.shape)
    if failure is not None:
        low[failure.astype(bool)] = high[failure.astype(bool)] = np.nan
        outcomes["failure"] = failure
    return outcomes
