"""Keeping the workers busy, and handing back what they finish."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from covsim.errors import RunError
from covsim.runner.engines import Engine, WorkerLost
from covsim.runner.piece import Piece
from covsim.runner.schedule import Schedule, Task
from covsim.runner.task import run_task

MOST_LOSSES = 4  # of the same task, before it is taken to be what kills the workers


class Driver:
    """Use it in a `with` block, which stops whatever is still running at its end."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.pending: dict[Any, Any] = {}
        self.losses: dict[Any, int] = {}

    def __enter__(self) -> "Driver":
        return self

    def __exit__(self, *_: object) -> None:
        self.engine.close(self.pending)

    def _finished(self, lost: list[Any]) -> Iterator[tuple[Any, Any]]:
        """What was asked and its answer, for each call that ends in the next moment."""
        for future in self.engine.wait(self.pending):
            asked = self.pending.pop(future)
            try:
                yield asked, self.engine.result(future)
            except WorkerLost as error:
                self.losses[asked] = self.losses.get(asked, 0) + 1
                if self.losses[asked] >= MOST_LOSSES:
                    raise RunError(f"Workers keep dying, perhaps of a crash or lack of memory: {error}") from None
                lost.append(asked)

    def run(self, schedule: Schedule) -> Iterator[list[Piece]]:
        """Pieces in no fixed order; an empty list now and then, while nothing finishes."""
        task: Task | None
        while True:
            self.engine.expect(schedule.seconds_left)
            while len(self.pending) < self.engine.capacity and (task := schedule.next(self.engine.workers)):
                source, keys = task.segment.source, task.segment.keys
                self.pending[self.engine.submit(run_task, source, keys, task.experiments)] = task
            if not self.pending:
                return
            done: list[Piece] = []
            for task, (pieces, cost) in self._finished(schedule.lost):
                schedule.finish(task, cost)
                done += pieces
            yield done

    def map(self, function: Callable[..., Any], shared: Any, calls: Sequence[tuple[Any, ...]]) -> list[Any]:
        """`function(shared, *call)` for each call, in order."""
        waiting, answers = list(reversed(range(len(calls)))), dict[int, Any]()
        while waiting or self.pending:
            while waiting and len(self.pending) < self.engine.capacity:
                number = waiting.pop()
                self.pending[self.engine.submit(function, shared, *calls[number])] = number
            answers.update(self._finished(waiting))
        return [answers[number] for number in range(len(calls))]
