"""One experiment, rebuilt."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from covsim import usercode
from covsim.contracts import Column, Floats
from covsim.report.formats import as_csv
from covsim.report.output import write
from covsim.results.disk import claim
from covsim.results.rows import NOT_SHOWN, USUAL_OUTCOMES
from covsim.results.scores import Scores
from covsim.runner.evaluation import evaluate
from covsim.runner.piece import Piece
from covsim.study.cell import PlannedCell, simulation_notes
from covsim.study.labels import phrase
from covsim.wording import printable

type ByTerm = float | pd.Series


@dataclass(frozen=True)
class Replay:
    """With one term, the numbers are floats and `replicates` is an array; with more, Series and a DataFrame."""

    cell: dict[str, object]
    experiment: int
    sample: Column | pd.DataFrame
    replicates: Floats | pd.DataFrame | None
    estimate: ByTerm
    low: ByTerm
    high: ByTerm
    truth: ByTerm
    covered: bool | pd.Series
    failure: str | None
    warning: str | None
    traceback: str
    notes: tuple[str, ...]
    piece: Piece  # all its outcomes

    def __str__(self) -> str:
        numbers = {name: np.ravel(getattr(self, name)) for name in ("estimate", "low", "high", "truth", "covered")}
        if "low" not in self.piece:
            numbers = {name: numbers[name] for name in ("estimate", "truth")}
        further = [name for name in self.piece.outcomes if name not in (*USUAL_OUTCOMES, *NOT_SHOWN)]
        numbers |= {name: self.piece[name][0] for name in further if name not in numbers}
        table = pd.DataFrame(numbers, index=getattr(self.low, "index", [""]))
        parts = [
            f"Experiment {self.experiment} of {phrase(self.cell)}",
            table.to_string(max_rows=40, float_format="{:.10g}".format),
        ]
        with np.printoptions(threshold=250, edgeitems=10, linewidth=110, precision=8):
            parts.append(f"Sample:\n{self.sample}")
            if self.replicates is not None:
                parts.append(f"Replicates:\n{self.replicates}")
        parts += [f"{name.title()}: {text}" for name in ("failure", "warning") if (text := getattr(self, name))]
        return printable("\n\n".join(filter(None, [*parts, *self.notes, self.traceback.rstrip()])))

    def save(self, out: str | Path) -> None:
        """Write `sample.csv` and `replicates.csv`, with every digit."""
        with claim(Path(out), "replay"):
            for name, values in (("sample", self.sample), ("replicates", self.replicates)):
                if not isinstance(values, pd.DataFrame):
                    values = pd.DataFrame({"x": [] if values is None else values})
                write(Path(out, f"{name}.csv"), as_csv(values))


def rebuild(cell: PlannedCell, experiment: int) -> Replay:
    """Draw that experiment's sample again, and apply the cell's method to it."""
    samples = cell.source.samples(range(experiment, experiment + 1))
    (done,) = evaluate([cell], samples, experiment)
    piece, is_single = done.piece, len(cell.terms) == 1
    scores = Scores(piece, cell)

    def by_term(values: Column) -> ByTerm:
        return values.item() if is_single else pd.Series(values[0], cell.terms)

    replicates = None
    if cell.method.uses_replicates:
        (drawn,) = done.evidence.replicates
        replicates = drawn[0] if is_single else pd.DataFrame(drawn.T, columns=cell.terms)
    return Replay(
        cell={name: value for name, value in cell.labels._asdict().items() if value is not None},
        experiment=experiment,
        sample=usercode.as_user_samples(samples.for_user())(0),
        replicates=replicates,
        estimate=by_term(piece["estimate"]),
        low=by_term(piece.numbers("low")),
        high=by_term(piece.numbers("high")),
        truth=by_term(scores.truth),
        covered=by_term(scores.covered),
        failure=next(filter(None, piece.messages("failure")[0]), None),
        warning=next(filter(None, piece.messages("warning")[0]), None),
        traceback=done.traceback,
        notes=tuple(simulation_notes([cell])),
        piece=piece,
    )
