"""Turning the rows of a scored table into cells and their experiments."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from covsim.bootstrap.completing import complete
from covsim.bootstrap.rules import OWN_ESTIMATE, failing, warn_of_lost_estimates
from covsim.contracts import Columns, Floats, Mask, Question
from covsim.contracts.outcomes import LIMITS, STANDARD
from covsim.results.manifest import Manifest
from covsim.runner.piece import Piece
from covsim.streams import digest
from covsim.study.cell import Cell
from covsim.study.labels import PROCEDURE, QUESTION, ROW, Labels
from covsim.study.targets import or_none
from covsim.validate import factors
from covsim.validate.scored_rows import ScoreOptions, extras_of, require_rows

OF_A_CELL = [*ROW[1:], factors.LEVELS]  # the columns in which the rows of one cell agree


def cells_of(
    rows: pd.DataFrame, options: ScoreOptions, design: Manifest | None, origin: str
) -> Iterator[tuple[Cell, Piece]]:
    """One for each term of each method in each setting, in the table's order."""
    numbering = next((name for name in ("experiment", "sample") if name in rows), None)
    groups = [some for _, some in rows.groupby(OF_A_CELL, dropna=False, sort=False)]
    settings = rows.groupby([name for name in OF_A_CELL if name not in PROCEDURE], dropna=False, sort=False).ngroup()
    fullest: dict[int, pd.DataFrame] = {}
    for some in sorted(groups, key=len):
        fullest[settings[some.index[0]]] = some
    for some in groups:
        is_given = np.ones(len(some), dtype=bool)
        if numbering:
            problem = f"this {numbering} has come before, for the same method and level"
            require_rows(~some[numbering].duplicated(), some, origin, problem)
            every = (
                np.arange(some["count"].iloc[0]) if design else fullest[settings[some.index[0]]][numbering].to_numpy()
            )
            some = some.sort_values(numbering)
            is_given = _among(some[numbering].to_numpy(), np.sort(every), may_stop_early=not design)
        yield _as_cell(some, is_given, options, design, origin)


def _among(own: Floats, every: Floats, may_stop_early: bool) -> Mask:
    """Which of its setting's experiments a method has. One that it skipped is a failure, and keeps the rest paired."""
    if not np.isin(own, every).all():
        return np.ones(len(own), dtype=bool)
    return np.isin(every[every <= own[-1]] if may_stop_early else every, own)


def _labels(first: pd.Series, options: ScoreOptions) -> Labels:
    n, B = (None if pd.isna(first[name]) else int(first[name]) for name in ("n", "B"))
    scheme = None if pd.isna(first.scheme) else first.scheme
    question = (float(first.level), options.side, options.null_value)
    return Labels(None, first.population, first.statistic, n, scheme, B, first.method, *question)


def _as_cell(
    rows: pd.DataFrame, is_given: Mask, options: ScoreOptions, design: Manifest | None, origin: str
) -> tuple[Cell, Piece]:
    first = rows.iloc[0]
    labels = _labels(first, options)

    def column(name: str) -> Floats:
        values = np.full((len(is_given), 1), np.nan)
        values[is_given, 0] = rows.get(name, np.nan)
        return values

    given = {name: column(name) for name in _outcome_names(rows, extras_of(options))}
    content: list[object] = [
        np.hstack([column(name) for name in ("estimate", *LIMITS)]).tobytes().hex(),
        is_given.tobytes().hex(),
    ]
    further = {name: values.tobytes().hex() for name, values in given.items() if name not in ("estimate", *LIMITS)}
    outcomes = _outcomes(given, is_given, Question.at(labels.level, side=labels.side))

    bounds: list[Sequence[float | None]] = [[None], [None]]
    truth_mcse = 0.0
    if design:
        exported = _exported_cell(design, labels, rows, origin)
        k = exported.terms.index(first.term)
        truth, truth_mcse = exported.truth[k], exported.truth_mcse[k]
        bounds = [side[k : k + 1] for side in exported.bounds]
    elif rows.truth.nunique() > 1:
        outcomes["truth"] = column("truth")
        truth = float(rows.truth.mean())
    else:
        (truth,) = or_none([float(first.truth)])

    labels = labels._replace(population=factors.label(labels.population, first[factors.LEVELS]))
    place = {name: value for name, value in labels._asdict().items() if name not in QUESTION}
    key = digest(place, first.term, *content, outcomes["rounding"].sum())
    if "truth" in outcomes:
        key = digest(key, outcomes["truth"].tobytes().hex())
    if further or labels.side != "two":
        key = digest(key, further, labels.side)
    cell = Cell(
        key=key,
        labels=labels,
        swept={f"population.{factor}": value for factor, value in first[factors.LEVELS]},
        terms=[first.term],
        truth=[truth],
        truth_mcse=[truth_mcse],
        has_drawn_truth="truth" in outcomes,
        bounds=bounds,
        experiments=len(is_given),
    )
    return cell, Piece(key, 0, outcomes)


def _outcome_names(rows: pd.DataFrame, extras: Sequence[str]) -> list[str]:
    """In a table of several methods, a column that is empty for one of them is not among its outcomes."""
    filled = [name for name in (*STANDARD, *extras) if name in rows and rows[name].notna().any()]
    has_limits = "low" in rows and (not set(filled).isdisjoint(LIMITS) or {"se", "p"}.isdisjoint(filled))
    names = [name for name in filled if name not in LIMITS] + (list(LIMITS) if has_limits else [])
    return names or [name for name in STANDARD if name in rows]


def _exported_cell(design: Manifest, labels: Labels, rows: pd.DataFrame, origin: str) -> Cell:
    term, same = rows.term.iloc[0], ("population", "statistic", "n")
    found = [cell for cell in design.cells if cell.labels.pick(*same) == labels.pick(*same) and term in cell.terms]
    require_rows(bool(found), rows, origin, f"the study has no statistic {labels.statistic!r} with a term {term!r}")
    return found[0]


def _outcomes(given: Columns, is_given: Mask, question: Question) -> Columns:
    """They fail by the same rules as a method's. Beside limits of its own, an estimate stands as a statistic's does."""
    shape = (len(is_given), 1)
    arrays = {name: values[None] for name, values in given.items()}
    beside = {"estimate": arrays.pop("estimate")[0] if {"estimate", "low"} <= given.keys() else np.full(shape, np.nan)}
    # Other programs write 15 digits, so that is what "equal up to rounding" can mean here.
    limits = np.hstack([given.get(name, np.zeros(shape)) for name in LIMITS])
    beside["rounding"] = 1e-14 * np.abs(np.nan_to_num(limits, posinf=0, neginf=0)).max(axis=1, keepdims=True)
    with np.errstate(invalid="ignore"):
        faults = complete(arrays, {}, question, beside["rounding"])
    if "estimate" in arrays:
        arrays[OWN_ESTIMATE] = np.ones((1, *shape))
    failing(arrays, [("the file has no row for it", ~is_given[:, None]), *faults], (1, *shape))
    warn_of_lost_estimates(arrays)
    return beside | {name: values[0] for name, values in arrays.items()}
