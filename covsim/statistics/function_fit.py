"""A user's function on samples and their resamples."""

import time
import warnings
from collections import Counter
from collections.abc import Iterable
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from covsim import usercode
from covsim.compiling import workload
from covsim.contracts import Columns, Fit, Floats, Incidents, Reasons, Resamples, Samples
from covsim.contracts.fit import by_term
from covsim.errors import describe
from covsim.statistics.compiled import Compiled
from covsim.statistics.picks import Picks, picks_of
from covsim.usercode import watch

if TYPE_CHECKING:
    from covsim.statistics.function import Caller, Function


def _unless_negative(se: Floats) -> Floats:
    return np.where(se < 0, np.nan, se)


class FunctionFit(Fit):
    """Calls the function on each resample, or on whole batches where it can take them, or through compiled code."""

    statistic: Function

    def __init__(self, statistic: Function, samples: Samples, title: str = "") -> None:
        super().__init__(statistic, samples)
        self.title = title or statistic.title  # in the workload, where a standard error goes with its statistic

    @cached_property
    def estimate(self) -> Floats:
        values, self.incidents = self.statistic.on_samples(self.samples)
        return values

    @cached_property
    def _of_error(self) -> FunctionFit:
        assert self.statistic.error, "the statistic has no `se`"
        return FunctionFit(self.statistic.error, self.samples, self.title)

    @cached_property
    def se(self) -> Floats:
        return _unless_negative(self._of_error.estimate)

    @property
    def why_no_se(self) -> Reasons:
        se = self._of_error.estimate
        reasons = {"the statistic's se is negative": se < 0}
        for experiment, reason in self._of_error.incidents.failures.items():
            reasons.setdefault(f"the statistic's se {reason}", np.zeros(se.shape, dtype=bool))[experiment] = True
        return reasons

    def evaluate_se(self, resamples: Resamples) -> Floats:
        return _unless_negative(self._of_error.evaluate(resamples))

    def _compiled(self) -> Compiled | None:
        """None unless the job allows it."""
        is_allowed = self.title in workload.expected()
        return Compiled(self.statistic, self.title, self.samples.columns) if is_allowed else None

    def _compute(self, samples: Samples) -> Floats:
        """For `rounding`, whose nudged samples would otherwise take a good part of the time."""
        compiled = self._compiled()
        if not (compiled and compiled.is_trusted):
            return super()._compute(samples)
        values = compiled.values(len(samples), [Picks(np.arange(len(samples)), samples.for_user(), None)])
        is_left = ~np.isfinite(values).all(axis=1)
        if is_left.any():
            values[is_left] = super()._compute(samples[is_left])
        return values

    def evaluate(self, resamples: Resamples) -> Floats:
        plain, aside = partial(self._plainly, self.incidents), partial(self._plainly, Incidents())
        compiled = self._compiled()
        if compiled is None:
            return by_term(plain(resamples, picks_of(resamples)), resamples)
        if compiled.is_trusted:
            return by_term(compiled.evaluate(resamples, plain, aside), resamples)
        started = time.perf_counter()
        values = plain(resamples, picks_of(resamples))
        compiled.try_against(resamples, values, time.perf_counter() - started, aside)
        return by_term(values, resamples)

    def _plainly(self, record: Incidents, resamples: Resamples, every: Iterable[Picks]) -> Floats:
        """[E x B, K] for the resamples that are picked, and NaN for the others."""
        statistic, (experiments, count) = self.statistic, resamples.shape
        values = np.full((experiments * count, len(statistic.terms)), np.nan)
        streams = resamples.samples.streams
        first = resamples.tile.experiments.start or 0
        seeds = np.array(streams.child(f"global {resamples.tile.span.start}").small_seeds())
        for picks in (picks for picks in every if len(picks.places)):
            batch = _Batch(statistic, picks, count)
            fill = partial(self._fill, values, batch, first, record)
            numbers = streams.experiments[batch.owners].tolist()
            _, incidents = usercode.call_each(fill, seeds[batch.owners].tolist(), statistic.title, numbers)
            for at, message in incidents.warnings.items():
                record.warnings.setdefault(first + batch.owners[at], message)
            for at, reason in incidents.failures.items():
                record.unfinished.setdefault(first + batch.owners[at], reason)
        return values

    def _fill(self, values: Floats, batch: _Batch, first: int, record: Incidents, at: int) -> None:
        """Evaluate the resamples that the batch has of one of its `owners`."""
        experiment = first + batch.owners[at]
        if experiment in record.unfinished:
            return
        rows = slice(batch.edges[at], batch.edges[at + 1])
        takes_batches = self.statistic.takes_batches(batch.picks.columns)
        at_once = self._on_batch(experiment, batch.columns, rows) if takes_batches else None
        values[batch.picks.places[rows]] = self._row_by_row(batch.caller, rows) if at_once is None else at_once

    def _on_batch(self, experiment: int, columns: Columns, rows: slice) -> Floats | None:
        """Batches are checked against a single call until two of their shape have passed in this experiment."""
        count = rows.stop - rows.start
        n = next(iter(columns.values())).shape[-1]
        if count <= 1:
            return None
        passed = self.remember("batches passed", Counter[tuple[int, int, int]])
        batch = self.statistic.on_batch(columns, rows, verify=passed[experiment, count, n] < 2)
        if batch is not None:
            passed[experiment, count, n] += 1
        return batch

    def _row_by_row(self, one: Caller, rows: slice) -> Floats:
        values = np.full((rows.stop - rows.start, len(self.statistic.terms)), np.nan)
        as_values = self.statistic.values
        clock = watch.current()
        for place, row in enumerate(range(rows.start, rows.stop)):
            if clock and (clock.timeout or place % 16 == 0):  # without a timeout, it need only show signs of life
                clock.begin_again()
            try:
                result = one(row)
                values[place] = result if isinstance(result, float) else as_values(result)
            except MemoryError:
                raise
            except (Exception, SystemExit) as error:
                warnings.warn(f"a replicate is undefined: {describe(error)}", RuntimeWarning, stacklevel=1)
        return values


class _Batch:
    """Resamples of one size, in the order of their experiments."""

    def __init__(self, statistic: Function, picks: Picks, count: int) -> None:
        self.statistic = statistic
        self.picks = picks
        experiments = picks.places // count
        starts = np.flatnonzero(np.diff(experiments, prepend=-1))
        self.owners: list[int] = experiments[starts].tolist()  # those of the tile's experiments that have any
        self.edges: list[int] = [*starts.tolist(), len(experiments)]

    @cached_property
    def columns(self) -> Columns:
        """[R, m]"""
        return self.picks.gathered()

    @cached_property
    def caller(self) -> Caller:
        """Made only if it is needed: for wide samples it builds a DataFrame."""
        statistic, picks = self.statistic, self.picks
        if picks.indices is None or statistic.arguments or (len(picks.columns) == 1 and not statistic.takes_rows):
            return statistic.caller(self.columns)
        if not statistic.takes_rows:
            resample = usercode.as_user_resamples(picks.columns, statistic.levels, picks.indices)
            return lambda row: statistic.call(resample(row), **statistic.parameters)
        # As R's boot does: the original sample, and the rows that were drawn.
        sample = usercode.as_user_samples(picks.columns, statistic.levels)
        each, rows = picks.each, picks.rows.astype(np.intp)
        return lambda row: statistic.call(sample(row // each), rows[row], **statistic.parameters)
