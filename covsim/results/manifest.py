"""The description of a run that is stored beside its experiments. It is data: reading it runs nothing."""

import json
import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Self, TypedDict

from covsim.errors import InputError
from covsim.study import compose, privacy
from covsim.study.cell import Cell
from covsim.study.entries import ConfigData
from covsim.study.labels import Labels
from covsim.study.study import ALGORITHM, Skip, Study
from covsim.version import __version__

FORMAT = 2


@cache
def library_versions() -> dict[str, str]:
    """Of all that a stored number may depend on."""
    libraries = {name: version(name) for name in ("numpy", "scipy", "numba", "pandas", "pyarrow")}
    return {"covsim": __version__, "python": platform.python_version(), **libraries}


def check_format(found: object, path: Path) -> None:
    """Refuse a file that a later covsim wrote."""
    if not isinstance(found, int) or found > FORMAT:
        raise InputError(
            f"{path} has format version {found}, and covsim {__version__} reads up to {FORMAT}. Upgrade covsim."
        )


class EarlierVersions(TypedDict):
    """Files of experiments that were written under other versions than the last run's."""

    versions: dict[str, str]
    files: list[str]


class Shape(TypedDict):
    """The histogram of a population's column."""

    title: str
    edges: list[float]
    shares: list[float]


class BootstrapErrors(TypedDict):
    """For the first experiments of the cell `key`: quantiles of the replicates less the estimate."""

    title: str
    key: str
    errors: list[list[float]]


class Histograms(TypedDict, total=False):
    """What the report's figures need beyond the experiments, since a report may run nothing."""

    populations: list[Shape]
    bootstraps: list[BootstrapErrors]


class OwnMeasure(TypedDict):
    """One of the user's, for each row of the summary. It is kept, since opening a result runs no code."""

    description: str
    values: list[float | str]  # as text if it is not finite
    errors: list[float | str]


class Solved(TypedDict):
    """What `solve` was asked, and the rows of its answer; none until it is done."""

    question: str  # a hash of it all
    varied: str
    measure: str
    target: float
    rows: list[ConfigData]


# The names that format 1 gave these fields, and that the file keeps.
_IN_FILE = {"cells": "series", "histograms": "portraits", "stored_as": "editions"}


@dataclass(frozen=True)
class Manifest:
    """A study without its components."""

    config: ConfigData
    cells: Sequence[Cell]
    skips: Sequence[Skip] = ()
    notes: Sequence[str] = ()
    descriptions: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    histograms: Histograms = field(default_factory=Histograms)
    # User code can change unseen, so each fresh run of it stores its cells under new keys. These are the latest.
    stored_as: Mapping[str, str] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=library_versions)
    algorithm: int = ALGORITHM
    code: str = ""  # a hash of the user's modules, as they were when the run began
    earlier_versions: Sequence[EarlierVersions] = ()
    measured: Mapping[str, OwnMeasure] = field(default_factory=dict)
    solved: Solved | None = None
    miscompiled: Sequence[str] = ()  # statistics, by title, that a resumed run must not compile again
    defaults: Mapping[str, Mapping[str, ConfigData]] = field(default_factory=dict)  # `Study.defaults`

    @classmethod
    def of(cls, study: Study) -> Self:
        """Before it is run."""
        notes = [str(remark) for remark in study.remarks]
        return cls(study.config, study.cells, study.skips, notes, study.descriptions, defaults=study.defaults)

    @property
    def stored_keys(self) -> set[str]:
        """Those under which its cells' experiments are kept."""
        return {self.stored_as.get(cell.key, cell.key) for cell in self.cells}

    def entry(self, cell: Cell, group: str) -> ConfigData:
        """The config's entry for one of a cell's components, without the parameters that it sweeps."""
        scenario = self.config.get("scenarios", {}).get(cell.labels.scenario, self.config)
        label = str(getattr(cell.labels, group))
        entries = scenario.get(group, {})
        name = label if label in entries else next((name for name in entries if label.startswith(f"{name}(")), None)
        swept = {key.split(".")[1] for key in cell.swept if key.startswith(f"{group}.")} | {"together"}
        return {key: value for key, value in entries.get(name, {}).items() if key not in swept}

    def to_json(self, folder: Path) -> str:
        """As it is stored in `folder`. There, a cell has the key that its experiments are kept under."""
        names = [part.name for part in fields(Cell)]
        cells = [
            {name: getattr(cell, name) for name in names}
            | {"key": self.stored_as.get(cell.key, cell.key), "labels": cell.labels._asdict()}
            for cell in self.cells
        ]
        values = vars(self) | {
            "config": privacy.portable(self.config, folder),
            "cells": cells,
            "skips": [skip._asdict() for skip in self.skips],
        }
        in_file = {_IN_FILE.get(name, name): value for name, value in values.items()}
        return json.dumps({"format": FORMAT, **in_file}, allow_nan=False, ensure_ascii=False)

    @classmethod
    def read(cls, path: Path) -> Self:
        """From a file in a result's folder, or in its `earlier/`."""
        is_earlier = path.parent.name == "earlier" and path.name != "study.json"
        folder = path.resolve().parents[1 if is_earlier else 0]
        try:
            values = json.loads(path.read_bytes())
            found = values.pop("format")
            check_format(found, path)
            manifest = cls._from_file(values, folder)
            return manifest._from_format_1() if found == 1 else manifest
        except InputError:
            raise
        except ValueError, KeyError, TypeError, AttributeError:
            raise Damaged(
                f"{path} is damaged. Run the study again: experiments without your own code will be reused."
            ) from None

    @classmethod
    def _from_file(cls, in_file: ConfigData, folder: Path) -> Self:
        names = {theirs: ours for ours, theirs in _IN_FILE.items()}
        values = {names.get(name, name): value for name, value in in_file.items()}
        own_keys = {stored: key for key, stored in values.get("stored_as", {}).items()}
        values["config"] = compose.anchored(values["config"], lambda _: folder)
        values["skips"] = [Skip(**skip) for skip in values.get("skips", ())]
        of_all = {"null_value": values["config"].get("null_value")}  # for format 1, in which it was no label
        values["cells"] = [
            Cell(**cell | {"key": own_keys.get(cell["key"], cell["key"]), "labels": Labels(**of_all | cell["labels"])})
            for cell in values["cells"]
        ]
        return cls(**values)

    def _from_format_1(self) -> Self:
        """That format did not say which cells are yardsticks. Only the oracle's were."""
        cells = [
            replace(cell, is_yardstick=self.entry(cell, "method").get("_target_") == "covsim.methods.Oracle")
            for cell in self.cells
        ]
        return replace(self, cells=cells)


class Damaged(InputError):
    """A manifest that cannot be read."""
