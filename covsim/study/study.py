"""A checked study: its cells, and what was left out or should be said."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from covsim.contracts import UserFunction
from covsim.study.cell import PlannedCell
from covsim.study.entries import ConfigData
from covsim.study.importing import importable
from covsim.study.settings import Settings
from covsim.usercode import watch

# Raise this with a change that moves every stored number. For one component's, raise its `revision`.
ALGORITHM = 1


class Skip(NamedTuple):
    """A combination that makes no sense. A label that is None stands for all its values."""

    population: str
    statistic: str | None = None
    n: int | None = None
    scheme: str | None = None
    method: str | None = None
    reason: str = ""
    scenario: str | None = None


class Remark(NamedTuple):
    """Something that the user should know about a population, a statistic of it, or neither."""

    text: str
    population: str
    statistic: str | None = None

    def __str__(self) -> str:
        about = f"{self.statistic} of {self.population}" if self.statistic else self.population
        return f"{about}: {self.text}." if about else f"{self.text}."


@dataclass(frozen=True)
class Study:
    """Made by `covsim.study.building`, from a config or from objects."""

    settings: Settings
    config: ConfigData  # resolved: it runs again as a study
    cells: Sequence[PlannedCell]
    skips: Sequence[Skip]
    remarks: Sequence[Remark]
    descriptions: Mapping[str, Mapping[str, str]]  # for each group, what each label is
    defaults: Mapping[str, Mapping[str, ConfigData]]  # likewise, the numbers that the user's functions default to
    folders: Sequence[str]  # that its user code was imported from
    secrets: Mapping[str, str]  # parameters that came from the environment, with what to show for each
    measures: Mapping[str, UserFunction]  # the user's own

    @contextmanager
    def running(self) -> Iterator[watch.Watch]:
        """Within this block its user code can import its neighbours, and is watched for crashes and hangs."""
        with importable(self.folders), watch.watching(self.settings.timeout) as watched:
            yield watched

    @property
    def has_user_code(self) -> bool:
        """Whether any cell runs code that is not covsim's."""
        return any(cell.user_code for cell in self.cells)
