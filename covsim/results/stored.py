"""A run's manifest and experiments together: all that a report may read."""

from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from covsim.results import tables
from covsim.results.compare import compare
from covsim.results.manifest import Manifest
from covsim.results.store import Store
from covsim.study.study import Series, simulation_notes


class Stored:
    def __init__(self, manifest: Manifest, store: Store) -> None:
        self.manifest, self.store = manifest, store
        self.is_earlier = False  # a later run has taken its place in its folder

    @property
    def config(self) -> dict[str, Any]:
        """The resolved config. It runs again as a study."""
        return self.manifest.config

    @property
    def name(self) -> str:
        return self.config.get("name", "study")

    @property
    def out(self) -> Path | None:
        return getattr(self.store, "path", None)

    @cached_property
    def _tables(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        return tables.summarise(self.manifest, self.store)

    @property
    def summary(self) -> pd.DataFrame:
        """One row for each cell."""
        return self._tables[0]

    @property
    def incidents(self) -> pd.DataFrame:
        """Failures and warnings by cell and message, with their `count` and the `first` experiment."""
        return self._tables[1]

    @cached_property
    def experiments(self) -> pd.DataFrame:
        """One row for each cell and experiment."""
        return tables.all_experiments(self.manifest, self.store)

    @property
    def skips(self) -> pd.DataFrame:
        """The combinations that make no sense, each with its reason. An empty column means all its values."""
        names = ["population", "statistic", "n", "scheme", "method", "reason", "scenario"]
        skips = pd.DataFrame(self.manifest.skips, columns=names)
        return skips if skips.scenario.notna().any() else skips.drop(columns="scenario")

    @cached_property
    def progress(self) -> float:
        """The share of the study's experiments that are stored."""
        done = sum(self.store.count(series.key, series.experiments) for series in self.manifest.series)
        return done / sum(series.experiments for series in self.manifest.series)

    @cached_property
    def versions(self) -> list[dict[str, str]]:
        """Each set of library versions under which some of these experiments were computed."""
        keys = {series.key for series in self.manifest.series}
        recorded = {name: one["versions"] for one in self.manifest.earlier_versions for name in one["files"]}
        found: list[dict[str, str]] = []
        for name, file in getattr(self.store, "files", {}).items():
            versions = recorded.get(name) or file.versions or self.manifest.versions
            if versions not in found and any(key in keys for key, *_ in file.index):
                found.append(versions)
        return found or [self.manifest.versions]

    @property
    def notes(self) -> list[str]:
        """What a reader must know beside the numbers."""
        return [*simulation_notes(self.manifest.series), *self.manifest.notes]

    @property
    def finished(self) -> bool:
        return self.progress == 1

    @cached_property
    def cell_series(self) -> list[tuple[Series, int]]:
        """For each row of the summary, its series and the number of its term."""
        return [(series, k) for series in self.manifest.series for k in range(len(series.terms))]

    def compare(self, baseline: str = "percentile") -> pd.DataFrame:
        """Each method less the baseline, experiment by experiment, with Holm-adjusted p-values."""
        return compare(self.manifest, self.store, baseline)
