"""Samples on which the function has been run: the battery's, and changed copies of some."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from covsim.api.result import Result
from covsim.contracts import Floats, Messages, Samples, Side
from covsim.contracts.outcomes import LIMITS
from covsim.runner.evaluation import evaluate
from covsim.runner.piece import Piece
from covsim.study.cell import PlannedCell
from covsim.study.labels import phrase
from covsim.study.study import Study
from covsim.validate.audit import battery

ORDINARY = "limits"  # the check that a batch without a trait of its own serves


@dataclass(frozen=True, eq=False)
class Batch:
    """Samples of one population and n, with the function's outcomes at each level."""

    samples: Samples
    cells: Sequence[PlannedCell]  # the function's, one for each level
    pieces: Sequence[Piece]
    reference: PlannedCell  # for the same samples
    check: str = ORDINARY  # what a fault is called that shows here and not in ordinary batches
    change: str = ""  # how a probe's samples differ from the battery's

    @property
    def levels(self) -> list[float]:
        """Of its cells."""
        return [cell.labels.level for cell in self.cells]

    @property
    def side(self) -> Side:
        """That it was asked about."""
        return self.cells[0].labels.side

    def name(self, at: int, k: int = 0) -> str:
        """For a level and a term, by their places; as in "tied, n=10, 95%"."""
        cell = self.cells[at]
        labels = cell.labels.pick("population", "n", *(["level"] if "low" in self.pieces[at] else []))
        place = phrase(labels | {"term": cell.terms[k] if len(cell.terms) > 1 else "value"})
        return f"{place}, {self.change}" if self.change else place

    def numbers(self, name: str) -> Floats:
        """[L, R, K] one of the function's outcomes."""
        return np.array([piece.numbers(name) for piece in self.pieces])

    def messages(self, name: str) -> Messages:
        """[L, R, K] its failures or its warnings."""
        return np.array([piece.messages(name) for piece in self.pieces])

    @cached_property
    def has_ties(self) -> bool:
        """Whether a column of data mostly repeats its values."""
        ordered = (np.sort(self.samples.columns[name], axis=1) for name in self.samples.measured)
        return any(np.mean(np.diff(x, axis=1) == 0) > 0.2 for x in ordered)

    @property
    def open_end(self) -> tuple[str, float] | None:
        """The limit, with its value, that is the same for every sample while the other is not."""
        values = {name: self.numbers(name)[~np.isnan(self.numbers(name))] for name in LIMITS}
        fixed = [(name, float(x[0])) for name, x in values.items() if len(np.unique(x)) == 1]
        return fixed[0] if len(fixed) == 1 and self.side == "two" else None

    def on(self, samples: Samples, check: str = "", change: str = "", levels: Sequence[float] = ()) -> Batch:
        """The function on other samples; at its first level, unless others are given."""
        first = self.cells[0]
        cells = [replace(first, labels=first.labels._replace(level=level)) for level in levels or self.levels[:1]]
        pieces = {done.cell: done.piece for done in evaluate(cells, samples)}
        return Batch(samples, cells, [pieces[cell] for cell in cells], self.reference, check or self.check, change)


def batches_of(result: Result, references: Study, is_own_battery: bool) -> list[Batch]:
    """Of a run of the function, wherever the reference applies too."""
    theirs = {(cell.labels.population, cell.labels.n): cell for cell in references.cells}
    groups: dict[tuple[str, int | None], list[PlannedCell]] = {}
    for cell in result.study.cells:
        groups.setdefault((cell.labels.population, cell.labels.n), []).append(cell)
    batches = []
    for (population, n), cells in groups.items():
        if (population, n) in theirs:
            pieces = [result.store.whole(cell.key, cell.experiments) for cell in cells]
            check = battery.CHECKS.get(population, ORDINARY) if is_own_battery else ORDINARY
            samples = cells[0].source.samples(range(cells[0].experiments))
            batches.append(Batch(samples, cells, pieces, theirs[population, n], check))
    return batches
