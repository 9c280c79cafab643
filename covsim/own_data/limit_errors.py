"""How much an interval's limits would move if its bootstrap were run again."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from covsim.bootstrap.evidence import Evidence
from covsim.bootstrap.loop import Spread
from covsim.bootstrap.rules import judge
from covsim.contracts import Floats
from covsim.methods import Double, Function
from covsim.runner.evaluation import run_jobs
from covsim.runner.piece import Piece
from covsim.statistics.smooth import SmoothFit
from covsim.study.study import Job, Series, Source

REDRAWS, RERUNS, SHOWN_RERUNS = 100, 20, 5
Done = Mapping[str, tuple[Piece, Evidence]]


def _has_own_randomness(job: Job, evidence: Evidence) -> bool:
    """Then redrawing covsim's replicates would miss a part of the error."""
    if isinstance(job.method, Function):
        return "rng" in job.method.names or not job.method.uses_replicates
    return isinstance(job.method, Double) and isinstance(evidence.fit, SmoothFit)  # its inner counts are shared


def limits_from(job: Job, evidence: Evidence) -> Floats:
    """[2, K]"""
    verdict = judge(job.method, evidence, np.array([job.level]))
    return np.array([verdict.low[0, 0], verdict.high[0, 0]])


def limit_errors(source: Source, done: Done) -> dict[str, Floats]:
    """[2, K] for each job: the sd of its limits when the replicates are themselves resampled, or over reruns."""
    again: dict[str, list[Floats]] = defaultdict(list)
    redrawn: dict[Evidence, list[Job]] = defaultdict(list)
    for key, job in source.jobs.items():
        piece, evidence = done[key]
        if _has_own_randomness(job, evidence):
            for rerun in range(RERUNS):
                ((other, _, _),) = run_jobs([job], source.samples(range(rerun, rerun + 1)), rerun)
                again[key].append(np.array([other.low[0], other.high[0]]))
        elif job.method.uses_replicates:
            redrawn[evidence].append(job)
        else:
            again[key] = [np.where(np.isnan(piece.low), np.nan, 0).repeat(2, axis=0)] * 2
    for evidence, jobs in redrawn.items():
        rng = next(evidence.bootstrap.streams.child("redraws").generators())
        for _ in range(REDRAWS):
            other_evidence = evidence.of_resamples(rng.integers(evidence.B, size=evidence.B))
            for job in jobs:
                again[job.key].append(limits_from(job, other_evidence))
    masked = {key: np.ma.masked_array(limits, np.isnan(limits)) for key, limits in again.items()}
    return {key: (x - x[:1].filled(0)).std(axis=0, ddof=1).filled(np.nan) for key, x in masked.items()}


def settling(source: Source, series: list[Series], done: Done, spread: Spread, is_slow: bool) -> pd.DataFrame:
    """The limits from ever more resamples, in five reruns; a slow bootstrap is cut in five instead."""
    shown = [
        s for s in series if (method := source.jobs[s.key].method).uses_replicates and not isinstance(method, Double)
    ]
    same = ("statistic", "scheme", "level")
    shown = [s for s in shown if all(s.labels[name] == shown[0].labels[name] for name in same)]
    shown = [s for s in shown if s.labels["B"] == max(other.labels["B"] for other in shown)]
    jobs, rows = [source.jobs[one.key] for one in shown], list[dict[str, Any]]()
    for rerun in range(SHOWN_RERUNS if jobs else 0):
        evidence = done[jobs[0].key][1]
        drawn = np.arange(evidence.B)
        if is_slow:
            drawn = np.array_split(drawn, SHOWN_RERUNS)[rerun]
        elif rerun:
            evidence = run_jobs(jobs, source.samples(range(rerun, rerun + 1)), rerun, spread)[0][1]
        for B in (
            np.unique(np.geomspace(min(50, max(len(drawn) // 4, 1)), len(drawn), 14).round().astype(int))
            if len(drawn)
            else ()
        ):
            fewer = evidence.of_resamples(drawn[:B])
            for one, job in zip(shown, jobs, strict=True):
                low, high = limits_from(job, fewer)[:, 0]
                rows.append({**one.labels, "term": one.terms[0], "B": B, "rerun": rerun, "low": low, "high": high})
    return pd.DataFrame(rows)
