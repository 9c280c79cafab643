"""A user's statistic on resamples through compiled code, which the plain call stands behind.

The plain call evaluates the first tile, on all of which the compiled code must agree and be quicker. From then on it
evaluates one resample in every thousand as a check, and each one on which the compiled code raised, would have
warned, or gave what is not finite.
"""

import math
import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import numpy as np

from covsim.compiling import workload
from covsim.compiling.programs import program_for, without_partial
from covsim.compiling.snapshot import snapshot
from covsim.contracts import Columns, Floats, Mask, Numbers, Resamples, Tile
from covsim.resamples import Drawn
from covsim.statistics.picks import Picks, picks_of

if TYPE_CHECKING:
    from covsim.statistics.function import Function

Plain = Callable[[Resamples, Iterable[Picks]], Floats]  # [E x B, K], with NaN for those that were not picked

CHECKED_EVERY = 3000  # values, of which the least, the greatest and one more are checked
PROBED_EVERY = 16  # checks, after which constant and heavily tied resamples are
FEW_ROWS = (1, 2, 3, 5)  # that such a resample repeats
NEVER = 1e-10  # the chance of a resample that need not be reckoned with
SAVED_ON_BATCHES = 0.25  # the share of its time that a function with an `axis` may expect to save
WRONG = "its compiled values differ from its own on some resamples, as where rounding decides them"


class Compiled:
    """For one tile, since the function's globals may change between two. `title` is its name in the workload."""

    def __init__(self, statistic: Function, title: str, columns: Columns) -> None:
        self.statistic = statistic
        self.title = title
        self.takes_batches = statistic.takes_batches(columns)
        self.names = statistic.arguments or list(columns)
        function, self.parameters = without_partial(statistic.call, statistic.keywords_for(columns))
        self.program = program_for(function, self.parameters, statistic.takes_rows, statistic.terms)
        self.obstacle = self.program.obstacle
        if len(columns) > 1 and not statistic.arguments:
            self.obstacle = "a DataFrame is not compiled; name the columns as arguments, as in f(x, y)"
        # Sizes within a factor of two share a trial.
        size = next(iter(columns.values())).shape[-1]
        self.trial = (size.bit_length(), snapshot(list(self.parameters.values())))

    @property
    def is_trusted(self) -> bool:
        """Whether it has passed the trial for these parameters and about this size."""
        if self.program.is_wrong:  # as this process has seen before; another may not have
            raise workload.Miscompiled(self.title)
        return not self.obstacle and self.program.is_quicker.get(self.trial, False)

    def values(self, count: int, every: Iterable[Picks]) -> Floats:
        """[count, K], unchecked; a row that is not finite is for the plain call."""
        values = np.full((count, len(self.statistic.terms)), np.nan)
        for picks in every:
            columns = [picks.columns[name] for name in self.names]
            if loop := self.program.loop_for(columns, self.parameters):
                values[picks.places] = loop(columns, self.parameters, picks.rows, picks.each)
        return values

    def try_against(self, resamples: Resamples, plain_values: Floats, seconds: float, aside: Plain) -> None:
        """Hear what the plain path gave, and took. If the work ahead repays it, compile and hold the trial.

        `aside` is the plain path without a record of its warnings.
        """
        program = self.program
        saved = seconds * (SAVED_ON_BATCHES if self.takes_batches else 1)
        program.plain_seconds += saved
        ahead = workload.expected()[self.title] * saved / len(plain_values)
        if self.obstacle or self.trial in program.is_quicker or not program.is_worth_compiling(ahead):
            return
        self.values(len(plain_values), picks_of(resamples))  # this compiles it
        started = time.perf_counter()
        values = self.values(len(plain_values), picks_of(resamples))
        its_seconds = time.perf_counter() - started
        is_given = np.isfinite(values).all(axis=1)
        spread = _spread(values, resamples)
        self._compare(values[is_given], plain_values[is_given], spread[is_given])
        self._probe(resamples, spread[0], aside)
        program.is_quicker[self.trial] = its_seconds < 0.9 * seconds * float(is_given.mean())

    def evaluate(self, resamples: Resamples, plain: Plain, aside: Plain) -> Floats:
        """[E x B, K], once it `is_trusted`."""
        every = list(picks_of(resamples))
        values = self.values(math.prod(resamples.shape), every)
        is_left = ~np.isfinite(values).all(axis=1)
        probes_before = self.program.checks // PROBED_EVERY
        is_checked = self._to_check(values) & ~is_left
        is_wanted = is_left | is_checked
        if not is_wanted.any():
            return values
        theirs = plain(resamples, [picks.only(is_wanted) for picks in every])
        is_probed = self.program.checks // PROBED_EVERY > probes_before
        if is_probed or (values[is_checked] != theirs[is_checked]).any():
            spread = _spread(values, resamples)
            self._compare(values[is_checked], theirs[is_checked], spread[is_checked])
            if is_probed:
                self._probe(resamples, spread[0], aside)
        values[is_left] = theirs[is_left]
        return values

    def _to_check(self, values: Floats) -> Mask:
        """A rare branch of the function most often shows in an extreme value."""
        program = self.program
        due, program.unchecked = divmod(program.unchecked + len(values), CHECKED_EVERY)
        is_checked = np.zeros(len(values), dtype=bool)
        for number in range(due):
            program.checks += 1
            first, last = (edge * len(values) // due for edge in (number, number + 1))
            some = values[first:last, program.checks % values.shape[1]]
            least, most = (np.where(np.isfinite(some), sign * some, np.inf).argmin() for sign in (1, -1))
            is_checked[first + np.array([least, most, program.checks * 7919 % len(some)])] = True
        return is_checked

    def _probe(self, resamples: Resamples, spread: Floats, aside: Plain) -> None:
        """On resamples of the tile's first sample that repeat one, two, three and five of its rows.

        Only where resamples may be so tied: a regression on two points turns on rounding, but few studies draw one.
        """
        n = resamples.samples.n
        distinct = _possible_ties(resamples)
        if not len(distinct):
            return
        rows = (self.program.checks + np.arange(n) % distinct[:, None] * (n // 5 + 1)) % n
        probes = Drawn(resamples.samples, Tile(slice(0, 1), range(len(rows))), rows[None].astype(np.int32))
        (picks,) = picks_of(probes)
        values = self.values(len(rows), [picks])
        is_given = np.isfinite(values).all(axis=1)
        self._compare(values[is_given], aside(probes, [picks.only(is_given)])[is_given], spread)

    def _compare(self, values: Floats, plain_values: Floats, spread: Floats) -> None:
        if not (np.abs(values - plain_values) <= 1e-12 * np.abs(values) + 1e-10 * spread).all():
            self.program.is_wrong = True
            raise workload.Miscompiled(self.title)

    def path(self, columns: Columns) -> str:
        """In words, for a plan that has run its first tiles."""
        program = self.program
        was_compiled = bool(program.loops)
        if not self.obstacle:
            program.loop_for([columns[name] for name in self.names], self.parameters)
        if obstacle := WRONG if program.is_wrong else self.obstacle or program.obstacle:
            return f"runs as plain Python: {obstacle}"
        if not was_compiled:
            return "runs as plain Python: it would compile, but too little work is planned to repay that"
        if not program.is_quicker.get(self.trial, True):
            return "runs as plain Python: compiled, it is no quicker, or leaves most resamples to the plain call"
        return "is compiled"


def _possible_ties(resamples: Resamples) -> Numbers:
    """Those of the `FEW_ROWS` that may be all the distinct rows in a resample of the first sample."""
    columns = [np.unique(x[0], return_inverse=True)[1] for x in resamples.samples.for_user().values()]
    counts = np.sort(np.unique(columns, axis=1, return_counts=True)[1])[::-1]
    size = next(picks_of(resamples)).rows.shape[-1]
    # A bound on that chance: the ways to choose so many rows, times the chance of drawing only the commonest.
    chances = [
        math.comb(len(counts), min(k, len(counts))) * (counts[:k].sum() / counts.sum()) ** size for k in FEW_ROWS
    ]
    return np.array(FEW_ROWS)[np.array(chances) > NEVER]


def _spread(values: Floats, resamples: Resamples) -> Floats:
    """[E x B, K] the interquartile range in each value's experiment, against which a rounding error is small."""
    ordered = np.sort(np.where(np.isfinite(values), values, np.nan).reshape(*resamples.shape, -1), axis=1)
    counts = (~np.isnan(ordered)).sum(axis=1, keepdims=True)
    low, high = (np.take_along_axis(ordered, counts * quarter // 4, axis=1) for quarter in (1, 3))
    return np.repeat(np.nan_to_num(high - low)[:, 0], resamples.shape[1], axis=0)
