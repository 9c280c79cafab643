"""Comparing two runs on the same samples, experiment by experiment."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import stats

from covsim.contracts import Floats, Mask
from covsim.results.inference import mcnemar
from covsim.validate.baselines.lines import Line
from covsim.validate.baselines.traces import EVENTS, Trace
from covsim.wording import counted

ROUNDING = 1e-5  # in a block's mean; an optimiser's last digits may differ by that between machines
NAMES = {"low": "lower limit", "high": "upper limit", "p": "p-value"}


@dataclass(frozen=True)
class Pairing:
    """Of the baseline's experiments with as many of this run's."""

    old: Trace
    new: Trace
    outcomes: dict[str, Floats]  # this run's

    @property
    def is_settled(self) -> bool:
        """Whether nothing is left to chance, so that any difference is a change."""
        return self.old.draws == self.new.draws == "none"

    @property
    def can_be_tested(self) -> bool:
        """The errors of code with one fixed seed recur in every experiment, so no paired test holds for it."""
        return "fixed" not in (self.old.draws, self.new.draws)

    @cached_property
    def events(self) -> dict[str, tuple[int, int]]:
        """For each, the experiments that have it only now, and those that had it only before."""

        def has(trace: Trace, bit: int) -> Mask:
            return trace.marks[: len(self.old.marks)] >> bit & 1 == 1

        pairs = {event: (has(self.old, bit), has(self.new, bit)) for bit, event in enumerate(EVENTS)}
        return {event: (int((now & ~was).sum()), int((was & ~now).sum())) for event, (was, now) in pairs.items()}

    @cached_property
    def moves(self) -> dict[str, Floats]:
        """Of each outcome's blocks, but for those that have not moved."""
        moves = {}
        for name, was in self.old.blocks.items():
            move = was.of(self.outcomes[name]).means - was.means if name in self.outcomes else np.full(1, np.nan)
            moves[name] = move[~(np.abs(move) <= ROUNDING)]
        return moves

    @property
    def is_identical(self) -> bool:
        """But for rounding."""
        return not any(map(len, self.moves.values())) and not any(map(sum, self.events.values()))

    @property
    def tests(self) -> int:
        """How many p-values it may give."""
        return 0 if self.is_settled or not self.can_be_tested else len(EVENTS) + len(self.old.blocks)

    def changes(self, alpha: float) -> Iterator[str]:
        """By McNemar's test for the events, and by Wilcoxon's signed ranks for the blocks. Both are exact."""
        if not self.can_be_tested:
            return
        for event, (gained, lost) in self.events.items():
            if gained + lost and (self.is_settled or mcnemar(gained, lost) <= alpha):
                yield f"{counted(gained, 'experiment')} newly {event.replace('_', ' ')}, and {lost:,} no longer"
        for name, moves in self.moves.items():
            if len(moves) and not np.isnan(moves).any() and (self.is_settled or _signed_rank_p(moves) <= alpha):
                # An experiment that has failed stands at a value of its own, which would pass for a rise.
                is_one_way = abs(np.sign(moves).mean()) > 0.5 and not any(self.events["failed"])
                how = ("rose" if np.sign(moves).mean() > 0 else "fell") if is_one_way else "moved"
                yield f"the {NAMES.get(name, name)} {how}"


def _signed_rank_p(moves: Floats) -> float:
    """Ties are broken by the order of the blocks, which keeps the test exact."""
    ranks = stats.rankdata(np.abs(moves), "ordinal")
    return float(stats.wilcoxon(np.sign(moves) * ranks, method="exact").pvalue)


def pairing(before: Line, now: Line) -> Pairing | None:
    """None unless this run has seen all of the baseline's samples."""
    old, new = before.trace, now.trace
    if not (old and new and old.samples == new.samples and before.experiments <= now.experiments):
        return None
    return Pairing(old, new, {name: x[: before.experiments or None] for name, x in now.outcomes.items()})
