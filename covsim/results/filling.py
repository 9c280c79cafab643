"""Giving each of a cell's pieces the outcomes that any of them has.

A function may return some outcomes in one experiment and others in the next, or raise in all of a batch. What an
experiment then counts as must not depend on the batch that it fell in.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from covsim.bootstrap.rules import BACKGROUND, MESSAGES, OWN_ESTIMATE
from covsim.contracts.outcomes import LIMITS
from covsim.runner.piece import Piece

_OF_ANY_METHOD = frozenset({*MESSAGES, *BACKGROUND, "estimate"}) - {OWN_ESTIMATE}
_LACKS = {
    "low": "it gave no limits, as it does in other experiments",
    "p": "it gave no p, as it does in other experiments",
    OWN_ESTIMATE: "it gave no estimate, as it does in other experiments",
}


def outcome_names(stored: Collection[str]) -> list[str]:
    """From those in a cell's pieces. A method that never returned anything is taken for an interval that failed."""
    names = [name for name in stored if name not in MESSAGES]
    return [*names, *LIMITS] if _OF_ANY_METHOD.issuperset(names) else names


def filled(piece: Piece, names: Collection[str]) -> Piece:
    """With NaN for the `names` that it lacks. An experiment without what the cell is judged by has failed."""
    outcomes = piece.outcomes | {name: piece.numbers(name) for name in names if name not in piece}
    if OWN_ESTIMATE in names:
        outcomes["estimate"] = np.where(outcomes[OWN_ESTIMATE] == 1, outcomes["estimate"], np.nan)
    needed = [name for name in ("low", "p") if name in names] or [name for name in _LACKS if name in names]
    for name in needed:
        lacks = np.isnan(outcomes[name])
        if not lacks.any():
            continue
        failure = outcomes.get("failure", np.full(piece.shape, None))
        lacks[lacks] = ~failure[lacks].astype(bool)
        if lacks.any():
            own = [other for other in names if other not in _OF_ANY_METHOD]
            if OWN_ESTIMATE in names:
                own.append("estimate")
            outcomes |= {other: np.where(lacks, np.nan, outcomes[other]) for other in own}
            outcomes["failure"] = np.where(lacks, _LACKS[name], failure)
    return replace(piece, outcomes=outcomes)
