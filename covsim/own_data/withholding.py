"""Limits that `interval` computes but does not give, each with the reason."""

from dataclasses import replace

import numpy as np

from covsim.contracts import Mask
from covsim.contracts.terms import family_of
from covsim.own_data.tails import resamples_needed
from covsim.runner.evaluation import Evaluated
from covsim.study.settings import MOST_B


def without_unsound_limits(done: Evaluated, was_named: bool) -> Evaluated:
    """A method that `was_named` by the user gives limits even for a term that it is known not to cover."""
    reasons = _beyond_reach(done) if was_named else _beyond_reach(done) | _uncovered(done)
    piece = done.piece
    for reason, terms in reasons.items():
        if terms.any():
            changed = {side: np.where(terms, np.nan, piece.numbers(side)) for side in ("low", "high")}
            changed["failure"] = np.where(terms, reason, piece.messages("failure"))
            piece = replace(piece, outcomes=piece.outcomes | changed)
    return done._replace(piece=piece)


def _beyond_reach(done: Evaluated) -> dict[str, Mask]:
    """The extreme replicate is no limit at the level that was asked for."""
    needed, reasons = resamples_needed(done), dict[str, Mask]()
    for B in np.unique(needed[needed > 0]):
        fix = f"it needs B={B:.0f} or more" if B <= MOST_B else "no B that covsim allows would"
        reason = f"B={done.cell.labels.B} cannot reach the tail; {fix}"
        reasons[reason] = reasons.get(reason, False) | (needed == B)
    return reasons


def _uncovered(done: Evaluated) -> dict[str, Mask]:
    cell, sample = done.cell, done.evidence.samples
    reasons: dict[str, Mask] = {}
    if cell.scheme:
        reasons |= cell.statistic.uncovered(cell.scheme, sample)
        usual = cell.statistic.usual_methods(cell.scheme, sample)
        if usual and cell.method.kind not in usual:  # it is here for another statistic, or another scheme
            reasons[f"for this statistic and scheme, use {usual[0]}"] = np.ones(len(cell.terms), dtype=bool)
    if not cell.method.knows_ranks:
        reasons["for a rank, use simultaneous"] = np.array([family_of(term) == "rank" for term in cell.terms])
    return reasons
