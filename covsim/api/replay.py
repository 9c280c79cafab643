"""One experiment, rebuilt."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from covsim import usercode
from covsim.bootstrap.rules import BACKGROUND, MESSAGES
from covsim.contracts import Column, Floats
from covsim.contracts.outcomes import LIMITS
from covsim.report.formats import as_csv
from covsim.report.output import write
from covsim.results.disk import claim
from covsim.results.filling import filled
from covsim.results.scores import Scores
from covsim.runner.evaluation import evaluate, for_samples, too_small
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
    sample: Column | pd.DataFrame | dict[str, Column]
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

    @property
    def outcomes(self) -> dict[str, ByTerm]:
        """All that the method gave, by name."""
        terms = getattr(self.low, "index", None)
        given = {name: x for name, x in self.piece.outcomes.items() if name not in (*BACKGROUND, *MESSAGES)}
        return {name: x.item() if terms is None else pd.Series(x[0], terms) for name, x in given.items()}

    def __repr__(self) -> str:
        numbers = {name: np.ravel(value) for name, value in (self.outcomes | {"truth": self.truth}).items()}
        numbers = {name: x for name, x in numbers.items() if name in LIMITS or not np.isnan(x).all()}
        if {"low", "truth"} <= numbers.keys():
            numbers["covered"] = np.ravel(self.covered)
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
                if isinstance(values, dict):
                    values = pd.DataFrame({column: pd.Series(x) for column, x in values.items()})
                elif not isinstance(values, pd.DataFrame):
                    values = pd.DataFrame({"x": [] if values is None else values})
                write(Path(out, f"{name}.csv"), as_csv(values))


def rebuild(cell: PlannedCell, experiment: int, outcomes: Collection[str] = ()) -> Replay:
    """Draw that experiment's sample again, and apply the cell's method to it. The cell has these `outcomes`."""
    samples = cell.source.samples(range(experiment, experiment + 1))
    able = for_samples(cell, samples)
    done = evaluate([able], samples, experiment)[0] if able else None
    piece = filled(done.piece if done else too_small(cell, samples, experiment), outcomes)
    is_single = len(cell.terms) == 1
    scores = Scores(piece, cell)

    def by_term(values: Column) -> ByTerm:
        return values.item() if is_single else pd.Series(values[0], cell.terms)

    replicates = None
    if done and cell.method.uses_replicates:
        drawn = done.evidence.replicates[0, cell.places]
        replicates = drawn[0] if is_single else pd.DataFrame(drawn.T, columns=cell.terms)
    return Replay(
        cell={name: value for name, value in cell.labels._asdict().items() if value not in (None, "two")},
        experiment=experiment,
        sample=usercode.as_user_samples(samples.for_user(), samples.levels)(0),
        replicates=replicates,
        estimate=by_term(piece["estimate"]),
        low=by_term(piece.numbers("low")),
        high=by_term(piece.numbers("high")),
        truth=by_term(scores.truth),
        covered=by_term(scores.covered),
        failure=next(filter(None, piece.messages("failure")[0]), None),
        warning=next(filter(None, piece.messages("warning")[0]), None),
        traceback=done.traceback if done else "",
        notes=tuple(simulation_notes([cell])),
        piece=piece,
    )
