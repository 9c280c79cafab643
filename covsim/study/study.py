"""A checked study: what the runner computes and what the summary's rows are."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from covsim.contracts import Columns, Floats, Method, Population, Samples, Scheme, Setting, Statistic
from covsim.errors import RunError
from covsim.populations.finite import Finite
from covsim.streams import Streams, digest
from covsim.study.importing import importable
from covsim.study.settings import Settings
from covsim.usercode import seeded_globals, watch

# Raise this with a change that moves every stored number. For one component's, raise its `revision`.
ALGORITHM = 1


@dataclass(frozen=True)
class Job:
    """One method at one level, on one statistic's samples. `key` hashes all that its numbers depend on."""

    key: str
    statistic: Statistic
    method: Method
    level: float
    scheme: Scheme | None = None
    B: int | None = None
    true_se: float | None = None
    truth_of: Callable[[Samples], Floats] | None = None  # where each experiment has a truth of its own


@dataclass(eq=False)
class Source:
    """One population at one n: its samples, and the jobs that see them."""

    population: Population
    n: int
    stream: str
    jobs: dict[str, Job] = field(default_factory=dict)

    def samples(self, experiments: range) -> Samples:
        """Drawn in whole blocks and cut, since many generators change their draws with the batch size."""
        size = self.population.block(self.n)
        blocks = range(experiments.start // size, (experiments.stop - 1) // size + 1)
        generators = Streams.named(self.stream, blocks).child("samples").generators()
        parts = [self._block(rng, block * size, size) for block, rng in zip(blocks, generators, strict=True)]
        cut = slice(experiments.start - blocks.start * size, experiments.stop - blocks.start * size)
        columns = {name: _joined([part[name] for part in parts])[cut] for name in parts[0]}
        return Samples.of(columns, Streams.named(self.stream, experiments), self.population.design)

    def check(self, setting: Setting) -> None:
        self.population.check(setting)

    def _block(self, rng: np.random.Generator, first: int, size: int) -> Columns:
        with ExitStack() as stack:
            if self.population.is_user_code:
                stack.enter_context(watch.working_on(self.stream, first))
            if self.population.built_in_class is not type(self.population):  # it may use the global generators
                stack.enter_context(seeded_globals(int(digest(self.stream, first)[:8], 16)))
            columns = self.population.draw(rng, size, self.n)
        if not isinstance(columns, dict) or any(
            np.shape(x) != (size, self.population.rows_in(self.n)) for x in columns.values()
        ):
            raise RunError(f"{type(self.population).__name__}.draw must return a dict of [experiments, n] arrays.")
        return columns


def _joined(parts: list[Any]) -> Any:
    if len(parts) == 1 and parts[0].strides[0] == 0:
        return parts[0]
    if all(part.strides[0] == 0 and np.array_equal(part[0], parts[0][0]) for part in parts):
        return np.broadcast_to(parts[0][0], (sum(map(len, parts)), parts[0].shape[1]))
    return np.concatenate(parts)


@dataclass(eq=False)
class Enumeration(Source):
    """Instead of drawn samples, one for each number of ones from `first` on."""

    column: str = "x"
    first: int = 0

    def samples(self, experiments: range) -> Samples:
        ones = self.first + np.array(experiments)[:, None]
        return Samples({self.column: (np.arange(self.n) < ones).astype(float)}, Streams.named(self.stream, experiments))


@dataclass(eq=False)
class Given(Source):
    """The population's rows as the one sample. Experiments are then reruns of its bootstrap."""

    def samples(self, experiments: range) -> Samples:
        assert isinstance(self.population, Finite)
        rows = self.population.rows
        columns = {
            name: x.repeat(len(experiments), 0) if len(experiments) > 1 else x for name, x in rows.columns.items()
        }
        return replace(rows, columns=columns, streams=Streams.named(self.stream, experiments))

    def check(self, setting: Setting) -> None:
        """Nothing is drawn from the population, so its limits on drawing do not apply."""


@dataclass
class Series:
    """A job as the summary shows it: one cell for each term. This is data, and is stored as JSON."""

    key: str
    labels: dict[str, Any]  # scenario, population, statistic, n, scheme, B, method, level
    swept: dict[str, Any]
    terms: list[str]
    truth: list[float]
    truth_mcse: list[float]
    bounds: list[list[float | None]]  # the least and the greatest legal value of each term
    experiments: int
    user_code: list[str]  # the components that are the user's own
    chances: list[float] | None = None  # of each outcome, where they are enumerated
    traits: dict[str, list[Any]] = field(default_factory=dict)  # further facts about each term
    is_yardstick: bool = False  # its method is one that nobody could use on real data

    @property
    def has_simulated_truth(self) -> bool:
        return any(self.truth_mcse)

    @cached_property
    def weights(self) -> Floats | None:
        return None if self.chances is None else np.array(self.chances)


def simulation_notes(series: Iterable[Series]) -> list[str]:
    """The sentence that every output carries if some of its truths were simulated."""
    simulated = (one.labels for one in series if one.has_simulated_truth)
    named = list(dict.fromkeys(f"{labels['statistic']} for {labels['population']}" for labels in simulated))
    if not named:
        return []
    shown = ", ".join(named if len(named) <= 4 else [*named[:3], f"{len(named) - 3:,} more"])
    return [f"The truth of {shown} was simulated, as the statistic's own value in very large samples."]


@dataclass
class Study:
    settings: Settings
    config: dict[str, Any]  # resolved: it runs again as a study
    sources: list[Source]
    series: list[Series]
    skips: list[dict[str, Any]]
    notes: list[str]
    descriptions: dict[str, dict[str, str]]  # for each group, what each label is
    folders: list[str]  # that its user code was imported from
    secrets: dict[str, str]  # parameters that came from the environment, with what to show for each

    @contextmanager
    def running(self) -> Iterator[watch.Watch]:
        """Within this block its user code can import its neighbours, and is watched for crashes and hangs."""
        with importable(self.folders), watch.watching(self.settings.timeout) as watched:
            yield watched

    @property
    def has_user_code(self) -> bool:
        return any(series.user_code for series in self.series)

    def sources_by_key(self) -> dict[str, Source]:
        return {key: source for source in self.sources for key in source.jobs}

    @property
    def cells(self) -> int:
        return sum(len(series.terms) for series in self.series)
