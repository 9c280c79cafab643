"""How much an interval's limits would move if its bootstrap were run again."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from covsim.bootstrap.evidence import LazyEvidence
from covsim.bootstrap.loop import Sharing, in_turn
from covsim.bootstrap.rules import judge
from covsim.contracts import Floats
from covsim.contracts.outcomes import LIMITS
from covsim.runner.evaluation import Evaluated, evaluate
from covsim.study.cell import PlannedCell

REDRAWS = 100
RERUNS = 20
SHOWN_RERUNS = 5


def limits_from(cell: PlannedCell, evidence: LazyEvidence) -> Floats:
    """[2, K] the cell's limits, from other evidence about the same sample."""
    outcomes = judge(cell.method, evidence, cell.question(evidence.samples))
    none = np.full((1, *evidence.estimate.shape), np.nan)
    return np.array([outcomes.arrays.get(name, none)[0, 0] for name in LIMITS])


def _rerun(cells: Sequence[PlannedCell], number: int, sharing: Sharing = in_turn) -> Evaluated:
    """The first of the cells on the same sample, with other random numbers."""
    return evaluate(cells, cells[0].source.samples(range(number, number + 1)), number, sharing)[0]


def limit_errors(done: Sequence[Evaluated]) -> list[Floats]:
    """[2, K] for each cell: the sd of its limits when the replicates are themselves resampled, or over reruns."""
    again: dict[PlannedCell, list[Floats]] = defaultdict(list)
    redrawn: dict[LazyEvidence, list[PlannedCell]] = defaultdict(list)
    for one in done:
        cell = one.cell
        if cell.method.has_own_randomness(one.evidence.fit):
            pieces = [_rerun([cell], number).piece for number in range(RERUNS)]
            again[cell] = [np.concatenate([piece.numbers("low"), piece.numbers("high")]) for piece in pieces]
        elif cell.method.uses_replicates:
            redrawn[one.evidence].append(cell)
    for evidence, cells in redrawn.items():
        rng = next(evidence.bootstrap.streams.child("redraws").generators())
        for _ in range(REDRAWS):
            other = evidence.of_resamples(rng.integers(evidence.B, size=evidence.B))
            for cell in cells:
                again[cell].append(limits_from(cell, other))
    return [_sd(again[one.cell]) if one.cell in again else np.zeros((2, len(one.cell.terms))) for one in done]


def _sd(limits: list[Floats]) -> Floats:
    """Without the NaNs. It is taken about the first, so that limits which never move give exactly 0."""
    values = np.array(limits)
    values[:, np.isinf(values[0]) & (values == values[0]).all(axis=0)] = 0  # the open end of a one-sided interval
    defined = np.ma.masked_array(values, np.isnan(values))
    return (defined - defined[:1].filled(0)).std(axis=0, ddof=1).filled(np.nan)


def settling(done: Sequence[Evaluated], sharing: Sharing, is_slow: bool) -> pd.DataFrame:
    """The limits from ever more resamples, in five reruns; a slow bootstrap is cut in five instead."""
    shown = [one for one in done if one.cell.method.uses_replicates and not one.cell.method.needs_whole_B]
    if not shown:
        return pd.DataFrame()
    same = ("statistic", "scheme", "level", "side")
    shown = [one for one in shown if one.cell.labels.pick(*same) == shown[0].cell.labels.pick(*same)]
    widest = max((one.evidence for one in shown), key=lambda evidence: evidence.B)
    cells = [one.cell for one in shown if one.evidence is widest]
    rows = []
    for rerun in range(SHOWN_RERUNS):
        evidence, drawn = widest, np.arange(widest.B)
        if is_slow:
            drawn = np.array_split(drawn, SHOWN_RERUNS)[rerun]
        elif rerun:
            evidence = _rerun(cells, rerun, sharing).evidence
        for B in _steps_up_to(len(drawn)):
            fewer = evidence.of_resamples(drawn[:B])
            for cell in cells:
                low, high = limits_from(cell, fewer)[:, 0]
                rows.append(
                    {**cell.labels._asdict(), "term": cell.terms[0], "B": B, "rerun": rerun, "low": low, "high": high}
                )
    return pd.DataFrame(rows)


def _steps_up_to(B: int) -> list[int]:
    if not B:
        return []
    return np.unique(np.geomspace(min(50, max(B // 4, 1)), B, 14).round().astype(int)).tolist()
