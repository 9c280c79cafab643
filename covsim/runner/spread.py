"""Sharing the resamples of a single large bootstrap among workers. The numbers stay the same."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from covsim.bootstrap.loop import Bootstrap, Request
from covsim.contracts import Floats, Incidents, Samples, Scheme, Statistic, Tile
from covsim.runner.driver import Driver
from covsim.runner.evaluation import keep_freed_memory
from covsim.runner.schedule import TASK_SECONDS


@dataclass
class _Recipe:
    """Smaller to send than a fit, which each worker makes once for itself."""

    statistic: Statistic
    scheme: Scheme
    samples: Samples

    @cached_property
    def bootstrap(self) -> Bootstrap:
        return Bootstrap(self.statistic.bind(self.samples), self.scheme)


def _on_tiles(recipe: _Recipe, request: Request, tiles: list[Tile]) -> tuple[list[Floats], Incidents]:
    keep_freed_memory()
    with np.errstate(all="ignore"):
        return [recipe.bootstrap.on_tile(request, tile) for tile in tiles], recipe.bootstrap.fit.incidents


class AmongWorkers:
    """The `Sharing` that hands tiles to workers, once the first ones show that to be worth it."""

    def __init__(self, driver: Driver) -> None:
        self.driver = driver

    def __call__(self, bootstrap: Bootstrap, request: Request, tiles: list[Tile]) -> Iterator[Floats]:
        seconds = 0.0
        for tile in tiles[:2]:  # the second is the one to time: the first may have loaded a kernel
            started = time.perf_counter()
            yield bootstrap.on_tile(request, tile)
            seconds = max(time.perf_counter() - started, 1e-6)
        rest, engine = tiles[2:], self.driver.engine
        engine.expect(seconds * len(rest))
        if engine.capacity == 1:
            yield from (bootstrap.on_tile(request, tile) for tile in rest)
            return
        step = max(1, min(int(TASK_SECONDS / seconds), len(rest) // (4 * engine.workers)))
        recipe = _Recipe(bootstrap.fit.statistic, bootstrap.scheme, bootstrap.fit.samples)
        calls = [(request, rest[at : at + step]) for at in range(0, len(rest), step)]
        incidents = bootstrap.fit.incidents
        for parts, theirs in self.driver.map(_on_tiles, recipe, calls):
            incidents.warnings = theirs.warnings | incidents.warnings
            incidents.unfinished = theirs.unfinished | incidents.unfinished
            yield from parts
