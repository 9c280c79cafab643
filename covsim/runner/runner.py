"""The one thing that the layers above ask of this one: that cells have so many experiments."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Protocol

from covsim.bootstrap.rules import MESSAGES
from covsim.errors import RunError
from covsim.runner.driver import Driver
from covsim.runner.engines import open_engine
from covsim.runner.piece import Piece
from covsim.runner.progress import Progress
from covsim.runner.schedule import Schedule, Segment, segments
from covsim.study import privacy
from covsim.study.cell import PlannedCell
from covsim.study.study import Study


class Keeper(Protocol):
    """Wherever pieces are kept."""

    def missing(self, key: str, stop: int) -> list[range]:
        """The experiments before `stop` that it lacks."""

    def add(self, pieces: Iterable[Piece]) -> None:
        """Take more."""

    def flush(self) -> None:
        """Make what has been added safe, and readable."""


@contextmanager
def driver_for(study: Study, isolate: bool = False, may_fork: bool = False) -> Iterator[Driver]:
    """On the study's engine, with its user code importable and watched. `open_engine` explains the rest."""
    with study.running() as watch:
        engine = open_engine(study.settings, study.has_user_code, isolate, may_fork)
        with Driver(engine, watch if study.has_user_code else None) as driver:
            yield driver


def scrub(piece: Piece, secrets: Mapping[str, str]) -> None:
    """An exception or a warning may quote a parameter or a path."""
    for messages in (piece[name] for name in MESSAGES if name in piece):
        for message in set(messages.flat) - {None}:
            clean = privacy.scrubbed(message, secrets)
            if clean != message:
                messages[messages == message] = clean


class Runner:
    """Computes what the `keeper` lacks. How many experiments are enough is for its callers to say."""

    def __init__(self, study: Study, keeper: Keeper, driver: Driver, progress: Progress | None = None) -> None:
        self.study = study
        self.keeper = keeper
        self.driver = driver
        self.progress = progress
        self._last: dict[tuple[PlannedCell, ...], Segment] = {}  # for the same cells, in an earlier round

    def ensure(self, wanted: Mapping[PlannedCell, int]) -> None:
        """Make sure that each of these cells has its first so many experiments. What is done is kept, come what may."""
        most: dict[str, PlannedCell] = {}  # two labels may stand for the same numbers
        for cell, count in wanted.items():
            if cell.key not in most or count > wanted[most[cell.key]]:
                most[cell.key] = cell
        work = segments({cell: self.keeper.missing(key, wanted[cell]) for key, cell in most.items()})
        for segment in work:
            cells = tuple(segment.cells)
            if cells in self._last:
                segment.go_on_from(self._last[cells])
            self._last[cells] = segment
        schedule = Schedule(work)
        may_leak = self.study.has_user_code
        try:
            for pieces in self.driver.run(schedule):
                for piece in pieces if may_leak else ():
                    scrub(piece, self.study.secrets)
                self.keeper.add(pieces)
                if self.progress:
                    self.progress.update(schedule, self.driver.engine.workers)
        except BaseException:
            with suppress(RunError):  # the first error is the one to tell
                self.keeper.flush()
            raise
        self.keeper.flush()
