"""One experiment, rebuilt."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from covsim import usercode
from covsim.report.formats import as_csv
from covsim.report.output import write
from covsim.report.view import phrase
from covsim.results.disk import claim
from covsim.results.measures import Scores
from covsim.runner.evaluation import run_jobs
from covsim.study.study import Series, Source, simulation_notes
from covsim.wording import printable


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
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        numbers = {name: np.ravel(getattr(self, name)) for name in ("estimate", "low", "high", "truth", "covered")}
        table = pd.DataFrame(numbers, index=getattr(self.low, "index", [""]))
        parts = [
            f"Experiment {self.experiment} of {phrase(self.cell)}",
            table.to_string(max_rows=40, float_format="{:.10g}".format),
        ]
        with np.printoptions(threshold=250, edgeitems=10, linewidth=110, precision=8):
            parts.append(f"Sample:\n{self.sample}")
            parts += [f"Replicates:\n{self.replicates}"] * (self.replicates is not None)
        parts += [f"{name.title()}: {text}" for name in ("failure", "warning") if (text := getattr(self, name))]
        return printable("\n\n".join(filter(None, [*parts, *self.notes, self.traceback.rstrip()])))

    def save(self, out: str | Path) -> None:
        """Write `sample.csv` and `replicates.csv`, with every digit."""
        with claim(Path(out), "replay"):
            for name, values in (("sample", self.sample), ("replicates", self.replicates)):
                frame = (
                    values
                    if isinstance(values, pd.DataFrame)
                    else pd.DataFrame({"x": [] if values is None else values})
                )
                write(Path(out, f"{name}.csv"), as_csv(frame))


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
        replicates = (
            evidence.replicates[0, 0] if single else pd.DataFrame(evidence.replicates[0].T, columns=series.terms)
        )
    scores = Scores(piece, series)
    numbers = (piece.estimate, piece.low, piece.high, scores.truth, scores.covered)
    cell = {name: value for name, value in series.labels.items() if value is not None}
    sample = usercode.as_user_samples(samples.for_user())(0)
    estimate, low, high, truth, covered = map(by_term, numbers)
    remarks = tuple(simulation_notes([series]))
    notes = (first(piece.failure), first(piece.warning), verdict.traceback)
    return Replay(cell, experiment, sample, replicates, estimate, low, high, truth, covered, *notes, remarks)
