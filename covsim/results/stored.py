"""A run's manifest and experiments together: all that a report may read."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import pandas as pd

from covsim.contracts import UserFunction
from covsim.results.compare import By, compare
from covsim.results.manifest import Manifest
from covsim.results.measures import Measure, mean_of
from covsim.results.own import columns_of, own_measures
from covsim.results.rows import all_experiments, near_misses, rows_of
from covsim.results.store import Store
from covsim.results.summary import Summary, summarise
from covsim.study.cell import Cell, simulation_notes
from covsim.study.entries import ConfigData
from covsim.study.own_measures import measures_of
from covsim.study.study import Skip
lazy from covsim.results.folder import Folder


class Stored:
    """With `is_earlier`, a later run has taken its place in its folder."""

    def __init__(self, manifest: Manifest, store: Store, is_earlier: bool = False) -> None:
        self.manifest = manifest
        self.store = store
        self.is_earlier = is_earlier
        store.stored_as = manifest.stored_as

    @property
    def config(self) -> ConfigData:
        """The resolved config. It runs again as a study."""
        return self.manifest.config

    @property
    def name(self) -> str:
        """The study's."""
        return self.config.get("name", "study")

    @property
    def out(self) -> Path | None:
        """The folder that holds it; None if it is in memory alone."""
        return self.store.path

    @cached_property
    def _summary(self) -> Summary:
        return summarise(self.manifest, self.store)

    @property
    def measured(self) -> pd.DataFrame:
        """The summary without its verdicts."""
        return self._summary.table

    @property
    def incidents(self) -> pd.DataFrame:
        """Failures and warnings by cell and message, with their `count` and the `first` experiment."""
        return self._summary.incidents

    @cached_property
    def experiments(self) -> pd.DataFrame:
        """One row for each cell and experiment."""
        return all_experiments(self.manifest, self.store)

    @property
    def skips(self) -> pd.DataFrame:
        """The combinations that make no sense, each with its reason. An empty column means all its values."""
        skips = pd.DataFrame(list(self.manifest.skips), columns=list(Skip._fields))
        return skips if skips.scenario.notna().any() else skips.drop(columns="scenario")

    @cached_property
    def progress(self) -> float:
        """The share of the study's experiments that are stored."""
        cells = self.manifest.cells
        return sum(self.store.count(cell.key, cell.experiments) for cell in cells) / sum(c.experiments for c in cells)

    @cached_property
    def versions(self) -> list[dict[str, str]]:
        """Each set of library versions under which some of these experiments were computed."""
        keys = self.manifest.stored_keys
        recorded = {name: one["versions"] for one in self.manifest.earlier_versions for name in one["files"]}
        found: list[dict[str, str]] = []
        for name, file in self.store.files.items() if isinstance(self.store, Folder) else ():
            versions = recorded.get(name) or file.versions or self.manifest.versions
            if versions not in found and any(key in keys for key, *_ in file.index):
                found.append(versions)
        return found or [self.manifest.versions]

    @property
    def notes(self) -> list[str]:
        """What a reader must know beside the numbers."""
        return [*simulation_notes(self.manifest.cells), *self.manifest.notes, *near_misses(self.manifest, self.store)]

    @property
    def finished(self) -> bool:
        """Whether all its experiments are stored."""
        return self.progress == 1

    @cached_property
    def rows(self) -> list[tuple[Cell, int]]:
        """For each row of the summary, its cell and the place of its term."""
        return [(cell, k) for cell in self.manifest.cells for k in range(len(cell.terms))]

    @property
    def measures(self) -> dict[str, Measure]:
        """Those that the summary has columns for, the user's own included."""
        measures = {name: one for name, one in self._summary.measures.items() if name in self.measured}
        for name, own in self.manifest.measured.items():
            measures[name] = replace(mean_of(name, name), description=own["description"], is_compared=False)
        return measures

    def compare(self, baseline: str | int = "percentile", by: By = "method") -> pd.DataFrame:
        """Each cell less the baseline's, experiment by experiment, with Holm-adjusted p-values.

        Parameters
        ----------
        baseline
            A method; or whatever `by` names.
        by
            What is compared: "method", "statistic", "scheme" or "B". Cells are paired where they agree in the rest.
        """
        return compare(
            self.manifest, self.store, baseline, by, [one for one in self.measures.values() if one.is_compared]
        )

    def measure(self, function: UserFunction | Mapping[str, UserFunction]) -> pd.DataFrame:
        """A measure of your own for each row of the summary, from the stored experiments. Nothing is run again.

        Parameters
        ----------
        function
            It names any outcomes, `truth` and `level`, and gets arrays over experiments. It returns a value for each,
            which are averaged, or one number. Several go in a mapping from their names.

        Returns
        -------
        pandas.DataFrame
            The rows' labels, with a column under the function's name and one for its Monte Carlo error.
        """
        before, after = rows_of(self.manifest)
        found = own_measures(measures_of(function), self.manifest, self.store)
        return pd.concat([before, pd.DataFrame(columns_of(found)), after], axis=1)
