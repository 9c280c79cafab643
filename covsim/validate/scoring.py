"""`covsim.score`: the measures and the report, for outcomes that were computed elsewhere."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal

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
from covsim.contracts import Side
from covsim.errors import InputError
from covsim.results.disk import MANIFEST, claim, keep_earlier, own_folder, write_manifest
from covsim.results.folder import Folder
from covsim.results.manifest import Damaged, Manifest
from covsim.results.store import Store
from covsim.runner.piece import Piece
from covsim.study.config import changes_of, set_in
from covsim.study.entries import ConfigData
from covsim.study.labels import ROW
from covsim.study.overrides import Words
from covsim.study.settings import MOST_CELLS, checked
from covsim.validate import factors
from covsim.validate.exporting import DESIGN
from covsim.validate.scored_cells import OF_A_CELL, cells_of
from covsim.validate.scored_rows import ScoreOptions, completed, read_rows, unread


@keywords_as_overrides
def score(
    limits: PathLike | pd.DataFrame | Mapping[str, ArrayLike],
    *,
    samples: PathLike | None = None,
    level: float | None = None,
    truth: float | Mapping[str, float] | None = None,
    null_value: float | Literal["truth"] | None = None,
    side: Side | None = None,
    column: Mapping[str, str] | None = None,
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
    """Measure estimates, limits or p-values that were computed elsewhere.

    Parameters
    ----------
    limits
        A file or a DataFrame with a row for each experiment, and any of the columns `estimate`, `se`, `df`, `low`,
        `high` and `p`. It may also have `truth`, `level`, `experiment`, `sample`, and labels such as `method` and `n`.
    samples
        The folder that `export` wrote, if the limits are for its samples. Each row must then name its `sample`.
    level
        For a table without that column. The default is 0.95.
    truth
        For a table without that column, and without `samples`: a number, or a mapping by term. Tests need none.
    null_value, side
        As for `run`, with one value each. Limits and p-values are taken to be for that side already.
    column
        For each of those roles, the column that has it under another name. Any further key names a number of the
        methods' own.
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
    keys: ConfigData = {}
    for change in changes_of(words):
        set_in(keys, change, change.path)
    options = checked(ScoreOptions, keys)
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
    return before <= now and old.config.get("null_value") in (None, new.config.get("null_value"))


def _scored(limits: object, options: ScoreOptions) -> tuple[Manifest, list[Piece]]:
    rows, others, origin = read_rows(limits, options)
    roles = {name: role for role, name in options.column.items()}
    by = [roles.get(name, name) for name in options.by]
    design = None
    if options.samples:
        if not Path(options.samples, DESIGN).is_file():
            raise InputError(f"{options.samples} is not a folder that `covsim export` wrote: it has no {DESIGN}.")
        design = Manifest.read(Path(options.samples, DESIGN))
    rows = completed(rows, options, design, origin)
    others = others.loc[rows.index]  # a truth by term keeps only the rows of those terms
    rows = factors.with_factors(rows, others, by, origin)
    groups = rows.groupby(OF_A_CELL, dropna=False, sort=False)
    if not design or rows.duplicated([*OF_A_CELL, "sample"]).any():  # exported samples are of one kind within a cell
        factors.refuse_pooling(
            groups.ngroup(),
            others.assign(truth=rows.truth),
            [*by, *(roles.get(name, name) for name in options.pool)],
            origin,
        )
    notes = [*(_unanswered(rows, design, origin) if design else []), *unread(rows, others, options)]
    rows = factors.numbered(rows, others, groups.ngroup(), options.pool)
    if groups.ngroups > MOST_CELLS:
        raise InputError(f"{origin} has {groups.ngroups:,} cells, over the limit of {MOST_CELLS:,}.")
    cells, pieces = zip(*cells_of(rows, options, design, origin), strict=True)
    counts = {(cell.labels.setting, *cell.terms, cell.experiments) for cell in cells}
    if rows.columns.intersection(["experiment", "sample"]).empty and len(counts) > len({one[:-1] for one in counts}):
        notes.append(
            "The methods have different numbers of rows, and `compare` pairs them by their order. If a column "
            "numbers the experiments, name it, as in column.experiment=id."
        )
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
