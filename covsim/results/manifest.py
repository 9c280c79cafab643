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
from covsim.study.plan import ALGORITHM, Series, Study

FORMAT = 1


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

    @classmethod
    def of(cls, study: Study) -> Self:
        return cls(study.config, study.series, study.skips, study.notes, study.descriptions)

    def to_json(self) -> str:
        names = [part.name for part in fields(Series)]
        series = [{name: getattr(one, name) for name in names} for one in self.series]
        return json.dumps({"format": FORMAT, **vars(self), "series": series}, allow_nan=False, ensure_ascii=False)

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            values = json.loads(path.read_bytes())
            check_format(values.pop("format"), path)
            return cls(**values | {"series": [Series(**one) for one in values["series"]]})
        except InputError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError):
            raise Damaged(
                f"{path} is damaged. Run the study again: experiments without your own code will be reused."
            ) from None


class Damaged(InputError):
    pass
