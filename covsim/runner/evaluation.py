"""Running a range of experiments of one population and n."""

import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from covsim import kernels
from covsim.bootstrap.evidence import Evidence
from covsim.bootstrap.loop import Bootstrap, Spread, compatible_batches, in_turn
from covsim.bootstrap.rules import Verdict, judge
from covsim.contracts import Floats, Samples
from covsim.contracts.fit import Fit
from covsim.runner.piece import Piece
from covsim.study.study import Job, Source
from covsim.usercode import watch

CHUNK = 2**18  # replicates, or values of samples, held at once


@cache
def keep_freed_memory() -> None:
    """Fetching fresh pages for every chunk would cost a third of the time.

    glibc keeps freed blocks of up to the largest size that it has yet been given back, so give it one of nearly
    its cap of 32 MB. No setting changes, and no page is touched.
    """
    np.empty(2**25 - 2**16, dtype=np.uint8)


class Cost(NamedTuple):
    seconds: float
    is_cold: bool  # it imported or compiled something, so it says little about the next task


def run_task(source: Source, keys: Sequence[str], experiments: range) -> tuple[list[Piece], Cost]:
    """A piece for each key, and what it all took."""
    started, jobs = time.perf_counter(), [source.jobs[key] for key in keys]
    loaded = (len(sys.modules), kernels.loaded())
    rows = source.population.rows_in(source.n)
    widest = max(max(job.B or 1, rows) * len(job.statistic.terms) for job in jobs)
    step, block = max(1, CHUNK // widest), source.population.block(source.n)
    drawn = max(1, max(step, 2**16 // rows) // block) * block
    parts: dict[str, list[Piece]] = {key: [] for key in keys}
    for first in range(experiments.start - experiments.start % block, experiments.stop, drawn):
        some = range(max(first, experiments.start), min(first + drawn, experiments.stop))
        samples = source.samples(some)
        for at in range(0, len(some), step):
            for piece, _, _ in run_jobs(jobs, samples[at : at + step], some.start + at):
                parts[piece.key].append(piece)
    cost = Cost(time.perf_counter() - started, loaded != (len(sys.modules), kernels.loaded()))
    return [Piece.join(pieces) for pieces in parts.values()], cost


def _by(jobs: Iterable[Job], attribute: str) -> list[list[Job]]:
    groups: dict[Any, list[Job]] = {}
    for job in jobs:
        value = getattr(job, attribute)
        groups.setdefault(value if attribute == "B" else id(value), []).append(job)
    return list(groups.values())


def run_jobs(
    jobs: Sequence[Job], samples: Samples, start: int, spread: Spread = in_turn
) -> list[tuple[Piece, Evidence, Verdict]]:
    """Each job on the same samples, sharing the fit, the replicates and their order wherever they can."""
    keep_freed_memory()
    with np.errstate(all="ignore"):
        done: list[tuple[Piece, Evidence, Verdict]] = []
        for same in _by(jobs, "statistic"):
            with watch.working_on(same[0].key):
                done += _for_statistic(same, samples, start, spread)
        return done


def _for_statistic(jobs: list[Job], samples: Samples, start: int, spread: Spread) -> Iterator[Any]:
    statistic = jobs[0].statistic
    whole = statistic.bind(samples)
    # Cells without a scheme go first, so that no warning from a resample is laid at their door.
    for same in sorted(_by(jobs, "scheme"), key=lambda same: same[0].scheme is not None):
        scheme = same[0].scheme
        for part in compatible_batches(scheme, samples) if scheme else [slice(0, len(samples))]:
            fit = whole if part.stop - part.start == len(samples) else statistic.bind(samples[part])
            yield from _for_scheme(same, fit, start + part.start, spread)


def _for_scheme(jobs: list[Job], fit: Fit, start: int, spread: Spread) -> Iterator[Any]:
    bootstrap = Bootstrap(fit, jobs[0].scheme, spread) if jobs[0].scheme else None
    shared: dict[Any, Floats] = {}
    for same_B in sorted(_by(jobs, "B"), key=lambda same: -(same[0].B or 0)):
        evidence = Evidence(fit, bootstrap, same_B[0].B, same_B[0].true_se, shared)
        for same in _by(same_B, "method"):
            method = same[0].method
            with watch.working_on(same[0].key):
                verdict = judge(method, evidence, np.array([job.level for job in same]))
            estimate = evidence.estimate if method.uses_statistic else np.full(evidence.estimate.shape, np.nan)
            for at, job in enumerate(same):
                own = verdict.at_level(at)
                piece = Piece(job.key, start, estimate, own.low, own.high, evidence.rounding)
                piece.failure, piece.warning = own.failure, own.warning
                piece.truth = job.truth_of(fit.samples) if job.truth_of else None
                if job.method.uses_replicates:
                    piece.bootstrap_bias, piece.bootstrap_se = evidence.bootstrap_bias, evidence.bootstrap_se
                    undefined = evidence.B - evidence.defined
                    piece.undefined = undefined if undefined.any() else None
                yield piece, evidence, own
