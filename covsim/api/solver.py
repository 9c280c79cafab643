"""`solve` as a rule for how many experiments to run: a search for each cell, in rounds that the runner serves."""

from collections import defaultdict
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from covsim.api.resuming import with_keys_for
from covsim.api.search import Goal, Reading, Scale, Search, Solution
from covsim.api.varying import Varying
from covsim.errors import unknown
from covsim.results.disk import write_manifest
from covsim.results.manifest import Manifest, Solved
from covsim.results.measures import Measure
from covsim.results.own import measured
from covsim.results.rows import measures_for, rows_of
from covsim.results.store import Store
from covsim.results.summary import Measuring
from covsim.runner.runner import Runner
from covsim.streams import digest
from covsim.study import privacy
from covsim.study.cell import PlannedCell
from covsim.study.entries import ConfigData
from covsim.study.identity import plain
from covsim.study.labels import Labels
from covsim.study.study import Study

Line = tuple[Labels, str]  # a curve, and one of its terms
SIZE_IS_UNCHECKED = "Power counts only if the test holds its size. Check that with a run at the solution."


class Solver:
    """Each search looks only at the experiments that it asked for, so it depends on the seed and its own cell alone."""

    def __init__(self, varying: Varying, scale: Scale, goal: Goal) -> None:
        self.varying = varying
        self.goal = goal
        self.study = varying.first_study(scale.first_values)
        self.cells: dict[Labels, dict[float, PlannedCell]] = defaultdict(dict)  # by curve and value
        self.skipped: dict[float, str] = {}  # why some curve has no cell at a value
        self.examples: dict[Line, PlannedCell] = {}
        self.searches: dict[Line, Search] = {}
        self._take(self.study, scale.first_values)
        for cell in self.study.cells:
            curve, value = varying.place_of(cell)
            for line in ((curve, term) for term in cell.terms if (curve, term) not in self.searches):
                shares_samples = len({one.source.stream for one in self.cells[curve].values()}) == 1
                self.examples[line] = cell
                self.searches[line] = Search(scale, goal, shares_samples)
                if value is None:
                    self.searches[line].wanted = {}
                    self.searches[line].solution = Solution(reason="it does not resample")
        self._first_searches = deepcopy(self.searches)
        config = privacy.portable(self.study.config, Path.cwd())
        self.question = digest(config, goal.varied, goal.measure, goal.target, scale.low, scale.high)

    def _take(self, study: Study | str, values: list[float]) -> None:
        for cell in () if isinstance(study, str) else study.cells:
            curve, value = self.varying.place_of(cell)
            if value is not None:
                self.cells[curve].setdefault(value, cell)
        reasons = study if isinstance(study, str) else "; ".join(dict.fromkeys(skip.reason for skip in study.skips))
        self.skipped |= dict.fromkeys(values if reasons else (), reasons)

    def fill(self, runner: Runner, manifest: Manifest, store: Store) -> Manifest:
        """Returns the manifest of all that was run, with the solutions."""
        self.searches = deepcopy(self._first_searches)  # a run may have to start again
        if not self.study.settings.resume:  # the values that an earlier run went on to must start afresh too
            first = {cell.key for cell in manifest.cells}
            manifest = replace(manifest, stored_as={key: to for key, to in manifest.stored_as.items() if key in first})
        counts: dict[PlannedCell, int] = {}
        while going := self._going():
            for (curve, _), search in going.items():
                for value, count in search.wanted.items():
                    cell = self.cells[curve][value]
                    counts[cell] = max(counts.get(cell, 0), count)
            manifest = self._described(manifest, counts, store)
            runner.ensure(counts)
            for line, search in going.items():
                search.learn({value: self._reading(line, value, manifest, store) for value in search.wanted})
        rows = plain(self.table().astype(object).where(lambda table: table.notna(), None).to_dict("records"))
        notes = [*manifest.notes, SIZE_IS_UNCHECKED] if self.goal.measure == "rejection" else manifest.notes
        return replace(manifest, solved=self._solved(rows), notes=notes)

    def _solved(self, rows: list[ConfigData]) -> Solved:
        varied, measure, target, *_ = self.goal
        return Solved(question=self.question, varied=varied, measure=measure, target=target, rows=rows)

    def _going(self) -> dict[Line, Search]:
        """Those without a solution, once they have a cell for each value that they want."""
        lacking: dict[tuple[str | None, str], dict[float, Labels]] = defaultdict(dict)
        for (curve, _), search in self.searches.items():
            for value in () if search.solution else search.wanted.keys() - self.cells[curve].keys():
                lacking[curve.scenario, curve.population][value] = curve
        for curves in lacking.values():
            self._take(self.varying.study(next(iter(curves.values())), sorted(curves)), list(curves))
        for (curve, _), search in self.searches.items():
            if not search.solution and (lost := search.wanted.keys() - self.cells[curve].keys()):
                why = self.skipped.get(min(lost), "another scenario has it")
                search.solution = Solution(reason=f"it was skipped at {self.goal.varied}={min(lost):g}: {why}")
                search.wanted = {}
        return {line: search for line, search in self.searches.items() if not search.solution}

    def _described(self, manifest: Manifest, counts: dict[PlannedCell, int], store: Store) -> Manifest:
        """Before each round, so that what it computes can be found again if it is cut short."""
        by_curve = (cells[value] for cells in self.cells.values() for value in sorted(cells))
        cells = [replace(cell, experiments=counts[cell]) for cell in by_curve if cell in counts]
        values = {value for cells in self.cells.values() for value, cell in cells.items() if cell in counts}
        manifest = replace(manifest, cells=cells, config=self.varying.whole_config(values), solved=self._solved([]))
        if store.path:
            manifest = with_keys_for(manifest)
            store.stored_as = manifest.stored_as
            write_manifest(store.path, manifest)
        return manifest

    def _reading(self, line: Line, value: float, manifest: Manifest, store: Store) -> Reading:
        (curve, term), name = line, self.goal.measure
        cell = replace(self.cells[curve][value], experiments=self.searches[line].wanted[value])
        if name in self.study.measures:
            values, errors = measured(name, self.study.measures[name], cell, store)
        else:
            measures = measures_for(replace(manifest, cells=[cell]), store)
            if name not in measures and name not in (known := measures_for(manifest, store)):
                raise unknown("measure in target:", name, [*known, *self.study.measures])
            numbers = Measuring(cell, store, _needed(name, measures)).numbers()
            values, errors = (np.full(len(cell.terms), numbers.get(name + end, np.nan)) for end in ("", "_mcse"))
        if term not in cell.terms:
            return Reading(np.nan, np.nan)
        return Reading(values[cell.terms.index(term)], errors[cell.terms.index(term)])

    def table(self) -> pd.DataFrame:
        """A row for each curve and term."""
        varied = f"population.{self.varying.name}"
        cells = [
            replace(
                cell, labels=curve, terms=[term], traits={}, swept={k: x for k, x in cell.swept.items() if k != varied}
            )
            for (curve, term), cell in self.examples.items()
        ]
        before, after = rows_of(Manifest({}, cells))
        if self.varying.is_axis:
            before = before.drop(columns=self.varying.name)
        found = pd.DataFrame([search.solution or Solution() for search in self.searches.values()])
        found.insert(3, "experiments", [search.spent for search in self.searches.values()])
        return pd.concat([before, found, after], axis=1)


def _needed(name: str, measures: Mapping[str, Measure]) -> list[Measure]:
    """That measure, and those that it reads."""
    if name not in measures:
        return []
    others = [one.removeprefix("summary.") for one in measures[name].inputs if one.startswith("summary.")]
    needed = [measures[name], *(one for other in others for one in _needed(other, measures))]
    return list({one.name: one for one in needed}.values())
