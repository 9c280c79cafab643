"""One experiment, rebuilt."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from covsim import usercode
from covsim.results.measures import Scores
from covsim.runner.task import run_jobs
from covsim.study.plan import Series, Source


@dataclass(frozen=True)
class Replay:
    """With one term, the numbers are floats and `replicates` is an array; with more, Series and a DataFrame."""

    cell: dict[str, Any]
    experiment: int
    sample: Any
    replicates: Any
    estimate: Any
    low: Any
    high: Any
    truth: Any
    covered: Any
    failure: str | None
    warning: str | None
    traceback: str


def rebuild(source: Source, series: Series, experiment: int) -> Replay:
    job, samples = source.jobs[series.key], source.samples(range(experiment, experiment + 1))
    ((piece, evidence, verdict),) = run_jobs([job], samples, experiment)
    single = len(series.terms) == 1

    def by_term(values: Any) -> Any:
        return np.ravel(values)[0].item() if single else pd.Series(np.ravel(values), series.terms)

    def first(notes: Any) -> str | None:
        return None if notes is None else next(filter(None, notes[0]), None)

    replicates = None
    if job.method.uses_replicates:
        replicates = evidence.replicates[0, 0] if single else pd.DataFrame(evidence.replicates[0].T, columns=series.terms)
    numbers = (piece.estimate, piece.low, piece.high, series.truth, Scores(piece, series).covered)
    cell = {name: value for name, value in series.labels.items() if value is not None}
    sample = usercode.as_user_samples(samples.columns)(0)
    estimate, low, high, truth, covered = map(by_term, numbers)
    notes = (first(piece.failure), first(piece.warning), verdict.traceback)
    return Replay(cell, experiment, sample, replicates, estimate, low, high, truth, covered, *notes)
