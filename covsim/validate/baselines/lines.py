"""What a baseline keeps of each cell of a run."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from covsim.api.result import Result
from covsim.contracts import Columns, Floats
from covsim.contracts.outcomes import LIMITS
from covsim.results.measures import MEASURES
from covsim.results.reducers import weighted_quantile
from covsim.results.rows import extras_among
from covsim.results.scores import DECISION, Scores
from covsim.runner.piece import Piece
from covsim.study import privacy
from covsim.study.cell import PlannedCell
from covsim.study.labels import QUESTION, ROW, Labels
from covsim.usercode import RAISED, kind_of_failure
from covsim.validate.baselines.randomness import draws_of, samples_name
from covsim.validate.baselines.traces import EVENTS, MOST_MARKED, Marks, Trace, blocks_of

KEY = (*ROW, *QUESTION)
PERCENTILES = (10, 50, 90)
_PERCENTILE = re.compile(rf"(.+)_({'|'.join(map(str, PERCENTILES))})")
ZEROS = "_zeros"  # after one of a method's own numbers: the share of experiments in which it is 0, as a flag may be


class Raised(NamedTuple):
    """Exceptions of one kind in a cell."""

    cell: PlannedCell
    experiments: list[int]
    first: str  # its reason


class Line(NamedTuple):
    """One row of the summary."""

    experiments: int  # 0 for a cell that is enumerated, and so has no sampling error
    values: dict[str, float]  # shares, and percentiles such as `width_50`
    ordered: Mapping[str, Floats]  # what each percentile is taken from, sorted; a file keeps none
    trace: Trace | None = None  # format 1 has none
    outcomes: Mapping[str, Floats] = {}  # what the trace's blocks are taken from; a file keeps none
    raised: Mapping[str, Raised] = {}  # likewise for its exceptions


Key = tuple[str, ...]  # the texts of the labels
Lines = dict[Key, Line]


def shares() -> list[str]:
    """The measures that a baseline guards."""
    return [*(name for name, measure in MEASURES.items() if measure.in_baseline), "failed"]


def percentile_in(name: str) -> tuple[str, float] | None:
    """`("width", 0.5)` for the column `width_50`; None for a share."""
    match = _PERCENTILE.fullmatch(name)
    return (match[1], int(match[2]) / 100) if match and name not in shares() else None


def rank_of(share: float, count: int) -> int:
    """Of the quantile at that share, among so many values, counted from 1."""
    return max(int(np.ceil(share * count - 1e-9)), 1)


def lines_of(result: Result) -> Lines:
    """Of a finished run."""
    lines = {}
    has_null_values = len({cell.labels.null_value for cell in result.manifest.cells}) > 1
    planned = {cell.key: cell for cell in result.study.cells}
    names = {
        source: samples_name(source, result.study.settings.seed) for source in {one.source for one in planned.values()}
    }
    for row, (cell, k) in zip(result.summary.to_dict("records"), result.rows, strict=True):
        if k == 0:
            piece = result.store.whole(cell.key, cell.experiments)
            with np.errstate(all="ignore"):
                scores = Scores(piece, cell)
                outcomes, marks = _outcomes(piece, scores), _marks(scores)
            draws = draws_of(planned[cell.key], piece)
        values = {name: row[name] for name in shares() if name in row and name != "failed"}
        values["failed"] = row["failed"] / row["experiments"]
        ordered = {}
        for name, numbers in outcomes.items():
            ordered[name] = own = np.sort(numbers[:, k][~np.isnan(numbers[:, k])])
            for percent in PERCENTILES:
                if cell.weights is not None:
                    value = weighted_quantile(numbers[:, k], cell.weights, percent / 100)
                else:
                    value = own[rank_of(percent / 100, len(own)) - 1] if len(own) else np.nan
                values[f"{name}_{percent}"] = value
        for name in extras_among(outcomes.keys() - {"width"}):
            values[name + ZEROS] = np.average(outcomes[name][:, k] == 0, weights=cell.weights)
        labels = cell.labels._asdict() | {"term": cell.terms[k]}
        if not has_null_values:
            labels["null_value"] = None
        key = tuple(
            "" if labels[name] in (None, Labels._field_defaults.get(name)) else str(labels[name]) for name in KEY
        )
        traced = {name: piece[name][:, k] for name in (*LIMITS, *outcomes) if name in piece}
        raised = _raised(planned[cell.key], piece, k, result)
        blocks = {name: blocks_of(x) for name, x in traced.items()}
        trace = Trace(names[planned[cell.key].source], draws, tuple(sorted(raised)), marks[:, k], blocks)
        lines[key] = Line(0 if cell.is_exact else row["experiments"], values, ordered, trace, traced, raised)
    return lines


def _outcomes(piece: Piece, scores: Scores) -> Columns:
    """[R, K] the widths, NaN where it failed; and each other outcome, with one that is undefined as the largest."""
    names = (*(name for name in ("estimate", "se", "p") if name in piece), *extras_among(piece.outcomes))
    defined = (name for name in names if not np.isnan(piece[name]).all())
    return {"width": scores.width} | {name: np.where(np.isnan(piece[name]), np.inf, piece[name]) for name in defined}


def _marks(scores: Scores) -> Marks:
    """[R, K] of the first experiments."""
    events = [event for event in EVENTS if event != "rejected" or DECISION in scores.names]
    bits = sum(getattr(scores, event) << EVENTS.index(event) for event in events)
    return np.asarray(bits, dtype=np.uint8)[:MOST_MARKED]


def _raised(cell: PlannedCell, piece: Piece, term: int, result: Result) -> dict[str, Raised]:
    """By kind."""
    reasons = piece.messages("failure")[:, term]
    found: dict[str, Raised] = {}
    for at in np.flatnonzero(reasons).tolist():
        if RAISED in reasons[at]:
            reason = " ".join(privacy.scrubbed(reasons[at], result.study.secrets).split())
            found.setdefault(kind_of_failure(reason).replace("|", "/"), Raised(cell, [], reason)).experiments.append(at)
    return found
