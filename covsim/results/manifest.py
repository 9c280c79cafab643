"""The description of a run that is stored beside its experiments. It is data: reading it runs nothing."""

import json
import platform
from dataclasses import dataclass, field, fields
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import covsim
from covsim.errors import InputError
from covsim.study import compose, privacy
from covsim.study.study import ALGORITHM, Series, Study

FORMAT = 2


@cache
def library_versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("numpy", "scipy", "numba", "pandas", "pyarrow")}
    return {"covsim": covsim.__version__, "python": platform.python_version(), **libraries}


def check_format(found: Any, path: Path) -> None:
    if not isinstance(found, int) or found > FORMAT:
        raise InputError(
            f"{path} has format version {found}, and covsim {covsim.__version__} reads up to {FORMAT}. Upgrade covsim."
        )


@dataclass
class Manifest:
    config: dict[str, Any]
    series: list[Series]
    skips: list[dict[str, Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    descriptions: dict[str, dict[str, str]] = field(default_factory=dict)
    portraits: dict[str, Any] = field(default_factory=dict)  # histograms for the report
    editions: dict[str, str] = field(default_factory=dict)  # for user code: the key that its last run stored under
    versions: dict[str, str] = field(default_factory=library_versions)
    algorithm: int = ALGORITHM
    code: str = ""  # a hash of the user's modules, as they were when the run began
    # For files of experiments that were written under other versions than this run's: their names and versions.
    earlier_versions: list[dict[str, Any]] = field(default_factory=list)

    @classmethod
    def of(cls, study: Study) -> Self:
        return cls(study.config, study.series, study.skips, study.notes, study.descriptions)

    def to_json(self, folder: Path) -> str:
        """As it is stored in `folder`."""
        names = [part.name for part in fields(Series)]
        series = [{name: getattr(one, name) for name in names} for one in self.series]
        values = {"format": FORMAT, **vars(self), "series": series, "config": privacy.portable(self.config, folder)}
        return json.dumps(values, allow_nan=False, ensure_ascii=False)

    def entry(self, series: Series, group: str) -> dict[str, Any]:
        """The config's entry for one of a series' components, without the parameters that it sweeps."""
        grid = self.config.get("scenarios", {}).get(series.labels["scenario"], self.config)
        label, entries = str(series.labels[group]), grid.get(group, {})
        name = label if label in entries else next((name for name in entries if label.startswith(f"{name}(")), None)
        swept = {key.split(".")[1] for key in series.swept if key.startswith(f"{group}.")}
        return {key: value for key, value in entries.get(name, {}).items() if key not in swept}

    @classmethod
    def read(cls, path: Path) -> Self:
        """From a file in a result's folder, or in its `earlier/`."""
        folder = path.resolve().parents[int(path.parent.name == "earlier" and path.name != "study.json")]
        try:
            values = json.loads(path.read_bytes())
            found = values.pop("format")
            check_format(found, path)
            config = compose.anchored(values["config"], lambda _: folder)
            manifest = cls(**values | {"config": config, "series": [Series(**one) for one in values["series"]]})
            for series in manifest.series if found == 1 else ():
                series.is_yardstick = manifest.entry(series, "method").get("_target_") == "covsim.methods.Oracle"
            return manifest
        except InputError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError):
            raise Damaged(
                f"{path} is damaged. Run the study again: experiments without your own code will be reused."
            ) from None


class Damaged(InputError):
    pass
