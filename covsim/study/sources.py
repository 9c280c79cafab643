"""Where a cell's samples come from: drawn, enumerated, or given."""

from contextlib import ExitStack
from dataclasses import dataclass, replace

import numpy as np

from covsim.contracts import Column, Columns, Population, Samples, Setting
from covsim.errors import RunError
from covsim.populations import Function
from covsim.populations.finite import Finite
from covsim.streams import Streams, digest
from covsim.usercode import seeded_globals, watch

LEAST_ROWS = 2


def suits_a_statistic(samples: Samples) -> bool:
    """Whether they have one size, and that is enough to compute and resample anything."""
    return not samples.is_ragged and samples.n >= LEAST_ROWS


@dataclass(frozen=True, eq=False)
class Source:
    """One population at one n."""

    population: Population
    n: int
    stream: str  # the name of its random numbers

    def samples(self, experiments: range) -> Samples:
        """Drawn in whole blocks and cut, since many generators change their draws with the batch size."""
        population, size = self.population, self.population.block(self.n)
        blocks = range(experiments.start // size, (experiments.stop - 1) // size + 1)
        generators = Streams.named(self.stream, blocks).child("samples").generators()
        cut = slice(experiments.start - blocks.start * size, experiments.stop - blocks.start * size)
        if isinstance(population, Function) and not population.is_users_class:
            with watch.working_on(self.stream, blocks.start * size):
                columns = population.draw_blocks(list(generators), size, self.n)
        else:
            parts = [self._block(rng, block * size, size) for block, rng in zip(blocks, generators, strict=True)]
            columns = {name: _joined([part[name] for part in parts]) for name in parts[0]}
        columns = {name: column[cut] for name, column in columns.items()}
        streams = Streams.named(self.stream, experiments)
        return Samples.of(columns, streams, population.design, population.drawn_truth(columns))

    def check(self, setting: Setting) -> None:
        """Raise `Unsuitable` where such samples cannot be had."""
        self.population.check(setting)

    def _block(self, rng: np.random.Generator, first: int, size: int) -> Columns:
        with ExitStack() as stack:
            if self.population.is_user_code:
                stack.enter_context(watch.working_on(self.stream, first))
            if self.population.is_users_class:  # it may use the global generators
                stack.enter_context(seeded_globals(int(digest(self.stream, first)[:8], 16)))
            columns = self.population.draw(rng, size, self.n)
        shape = (size, self.population.rows_in(self.n))
        if not isinstance(columns, dict) or any(np.shape(column) != shape for column in columns.values()):
            raise RunError(f"{type(self.population).__name__}.draw must return a dict of [experiments, n] arrays.")
        return columns


def _joined(parts: list[Column]) -> Column:
    """A column that is one row broadcast to all experiments stays so, which saves schemes from comparing them."""
    first = parts[0][0]
    if all(part.strides[0] == 0 and np.array_equal(part[0], first) for part in parts):
        return np.broadcast_to(first, (sum(map(len, parts)), len(first)))
    return np.concatenate(parts)


@dataclass(frozen=True, eq=False)
class Enumeration(Source):
    """Instead of drawn samples, one for each number of ones from `first` on, with its chance."""

    column: str
    first: int
    chances: list[float]

    def samples(self, experiments: range) -> Samples:
        ones = self.first + np.array(experiments)[:, None]
        return Samples({self.column: (np.arange(self.n) < ones).astype(float)}, Streams.named(self.stream, experiments))


@dataclass(frozen=True, eq=False)
class Given(Source):
    """The population's rows as the one sample. Experiments are then reruns of its bootstrap."""

    population: Finite

    def samples(self, experiments: range) -> Samples:
        rows = self.population.rows
        columns = rows.columns
        if len(experiments) > 1:
            columns = {name: column.repeat(len(experiments), axis=0) for name, column in columns.items()}
        return replace(rows, columns=dict(columns), streams=Streams.named(self.stream, experiments))

    def check(self, setting: Setting) -> None:
        """Nothing is drawn from the population, so its limits on drawing do not apply."""
