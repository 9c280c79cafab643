"""The rows of the summary and of the table of experiments, with the columns that label them."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from covsim.bootstrap.rules import BACKGROUND, MESSAGES, OWN_ESTIMATE
from covsim.contracts import Column, Columns
from covsim.contracts.outcomes import STANDARD, meant_by
from covsim.results.manifest import Manifest
from covsim.results.measures import MEASURES, Measure, mean_of
from covsim.results.scores import Scores
from covsim.results.store import Store
from covsim.runner.piece import Piece
from covsim.study.cell import Cell
from covsim.study.labels import QUESTION, ROW, Labels
from covsim.wording import listed

LABEL_COLUMNS = list(ROW[1:])  # the scenario, where there is one, goes after the measures
USUAL_OUTCOMES = ("estimate", "low", "high", *MESSAGES)
_TAKEN = {*ROW, *QUESTION, *USUAL_OUTCOMES, "truth", "experiments", "failed", "exact", "experiment", "chance"}
_TAKEN |= {"coverage_low", "coverage_high", "truth_simulated", "verdict"}


def is_taken(name: str) -> bool:
    """Whether the summary or the table of experiments has a column of that name for itself."""
    return name.removesuffix("_mcse") in (*_TAKEN, *MEASURES)


def extras_among(outcomes: Iterable[str]) -> list[str]:
    """The numbers that are a method's own."""
    return [name for name in outcomes if name not in (*STANDARD, *BACKGROUND, *MESSAGES)]


def measures_for(manifest: Manifest, store: Store) -> dict[str, Measure]:
    """The built-in ones, and the mean of each number that some method gave of its own."""
    stored = dict.fromkeys(name for cell in manifest.cells for name in store.outcomes(cell.key, cell.experiments))
    measures = dict(MEASURES)
    for extra in extras_among(stored):
        name = _column_of(extra, manifest)
        measures[name] = mean_of(extra, name)
    return measures


def near_misses(manifest: Manifest, store: Store) -> list[str]:
    """A note for each method whose own numbers have names that it may have meant for standard outcomes."""
    notes = {}
    for cell in (cell for cell in manifest.cells if cell.user_code):
        names = store.outcomes(cell.key, cell.experiments)
        # Limits may be Wald's, and an estimate the statistic's, so it may have meant its own in their place.
        given = {"se", "p"}.intersection(names) | ({"estimate"} if OWN_ESTIMATE in names else set())
        meant = {name: outcome for name in extras_among(names) if (outcome := meant_by(name)) and outcome not in given}
        if meant:
            notes[cell.labels.method] = (
                f"{cell.labels.method}: covsim only averages {listed(list(map(repr, meant)))}, as it does any number "
                f"of a method's own. Did you mean {listed(list(map(repr, meant.values())))}?"
            )
    return list(notes.values())


def _column_of(outcome: str, manifest: Manifest) -> str:
    traits = (name for cell in manifest.cells for name in cell.traits)
    is_clear = not is_taken(outcome) and outcome not in (*swept_columns(manifest.cells).values(), *traits)
    return outcome if is_clear and not outcome.endswith("_mcse") else f"outcome.{outcome}"


def swept_columns(cells: Sequence[Cell]) -> dict[str, str]:
    """The column of each swept parameter: `sigma`, or `population.sigma` where that could be confused."""
    short = {name: name.partition(".")[2] for cell in cells for name in cell.swept}
    counts = Counter(short.values())
    columns = {}
    for name, own in short.items():
        is_clear = counts[own] == 1 and not is_taken(own)
        columns[name] = own if is_clear else name
    return columns


def rows_of(manifest: Manifest) -> tuple[pd.DataFrame, pd.DataFrame]:
    """One row for each cell and term: the columns that go before the measures, and those that go after."""
    cells = manifest.cells
    rows = [(cell, k) for cell in cells for k in range(len(cell.terms))]
    before = pd.DataFrame([{**cell.labels._asdict(), "term": cell.terms[k]} for cell, k in rows], columns=LABEL_COLUMNS)
    before = before.astype({"n": "Int64" if before.n.isna().any() else int, "B": "Int64"})
    after: dict[str, Sequence[object]] = {}
    if any(cell.labels.scenario is not None for cell in cells):
        after["scenario"] = [cell.labels.scenario for cell, _ in rows]
    for name in QUESTION:
        values = [getattr(cell.labels, name) for cell, _ in rows]
        if set(values) != {Labels._field_defaults[name]}:
            after[name] = values
    for name, column in swept_columns(cells).items():
        values = [cell.swept.get(name) for cell, _ in rows]
        after[column] = [str(value) if isinstance(value, list | dict) else value for value in values]
    for name in dict.fromkeys(name for cell in cells for name in cell.traits):
        after[name] = [cell.traits[name][k] if name in cell.traits else None for cell, k in rows]
    if any(cell.has_simulated_truth for cell in cells):
        after["truth_simulated"] = [cell.has_simulated_truth for cell, _ in rows]
    if manifest.config.get("exact"):
        after["exact"] = [cell.is_exact for cell, _ in rows]
    return before, pd.DataFrame(after, before.index)


def all_experiments(manifest: Manifest, store: Store) -> pd.DataFrame:
    """One row for each row of the summary and experiment, in that order."""
    blocks = {cell: list(store.blocks(cell.key, cell.experiments)) for cell in manifest.cells}
    stored = dict.fromkeys(name for pieces in blocks.values() for piece in pieces for name in piece.outcomes)
    labels = pd.concat(rows_of(manifest), axis=1)
    outcomes = {name: name for name in USUAL_OUTCOMES}  # by column
    for name in stored:
        if name not in (*USUAL_OUTCOMES, *BACKGROUND):
            outcomes[_column_of(name, manifest)] = name
    names = ["experiment", *outcomes]
    if any(cell.has_drawn_truth for cell in manifest.cells):
        names.append("truth")
    if manifest.config.get("exact"):
        names.append("chance")

    parts: dict[str, list[Column]] = {name: [] for name in names}
    lengths: list[int] = []
    for cell, pieces in blocks.items():
        lengths += [sum(piece.shape[0] for piece in pieces)] * len(cell.terms)
        by_block = [_columns(piece, cell, outcomes) for piece in pieces]
        for name in names if pieces else ():
            parts[name].append(np.concatenate([columns[name] for columns in by_block]).T.ravel())
    frame = labels.take(np.repeat(np.arange(len(labels)), lengths)).reset_index(drop=True)
    return frame.assign(**{name: np.concatenate(arrays or [np.empty(0)]) for name, arrays in parts.items()})


def _columns(piece: Piece, cell: Cell, outcomes: dict[str, str]) -> Columns:
    """[E, K] for each column that the table of experiments may have."""
    scores = Scores(piece, cell)
    columns = {
        column: piece.messages(name) if name in MESSAGES else piece.numbers(name) for column, name in outcomes.items()
    }
    columns["experiment"] = np.arange(piece.start, piece.stop)[:, None]
    columns["truth"] = scores.truth
    columns["chance"] = np.array(np.nan) if scores.weights is None else scores.weights
    return {name: np.broadcast_to(values, piece.shape) for name, values in columns.items()}
