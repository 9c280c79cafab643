"""Keeping the workers busy, handing back what they finish, and finding out what kills them."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from covsim.compiling import workload
from covsim.errors import RunError
from covsim.runner.engines import Engine, Pending, Work, WorkerLost
from covsim.runner.evaluation import run_task
from covsim.runner.piece import Piece
from covsim.runner.schedule import Schedule, Task
from covsim.usercode import watcher
from covsim.usercode.watch import Crashed, Watch, on_trail
from covsim.usercode.watcher import Call

MOST_LOSSES = 4  # of the same work, before it is taken to be what kills the workers
PARTS = 16  # that a lost task is cut into, when nothing says where it went wrong


class KillsWorkers(RunError):
    """An experiment that no worker survives, though no call of a user's function was under way."""

    def __init__(self, task: Task) -> None:
        super().__init__(f"Experiment {task.experiments.start} kills its worker, by a crash or for lack of memory.")
        self.cells = task.segment.cells


class _Sent(NamedTuple):
    asked: Any  # a task, or the number of one of `map`'s calls
    trail: Path | None
    is_alone: bool


class Driver:
    """Use it in a `with` block, which stops whatever is still running at its end.

    With a `watch`, each call leaves a trail, from which the user code that killed a worker is named.
    """

    def __init__(self, engine: Engine, watch: Watch | None = None) -> None:
        self.engine = engine
        self.watch = watch
        self.pending: dict[Pending, _Sent] = {}
        self._losses: Counter[Task | int] = Counter()
        self._suspects: set[Call] = set()
        self._numbers = itertools.count()

    def __enter__(self) -> Driver:
        return self

    def __exit__(self, *_: object) -> None:
        self.engine.close(self.pending)

    def _submit(self, asked: Task | int, is_alone: bool, function: Work, *arguments: object) -> None:
        trail = None
        if self.watch and not self.engine.is_in_this_process:
            trail = self.watch.folder / f"{id(self)}-{next(self._numbers)}.trail"
            function = partial(on_trail, function, trail, self.watch.timeout)
        if (calls := workload.expected()) and not self.engine.is_in_this_process:
            shares = {title: count / self.engine.workers for title, count in calls.items()}
            function = partial(workload.on_worker, function, shares)
        self.pending[self.engine.submit(function, *arguments)] = _Sent(asked, trail, is_alone)

    def _finished[A: (Task, int)](
        self, lost: list[A], cut: Callable[[A, Call | None, bool], list[A]]
    ) -> Iterator[tuple[A, Any]]:
        """What was asked and its answer, for each call that ends in the next moment. The others go to `lost`."""
        for future in self.engine.wait(self.pending):
            sent = self.pending.pop(future)
            try:
                yield sent.asked, self.engine.result(future)
            except (WorkerLost, Crashed) as error:
                if sent.trail and any(sent.trail.parent.glob(f"{sent.trail.stem}-*.hung")):
                    lost.append(sent.asked)  # the watcher killed it, and that call will not be made again
                else:
                    lost += cut(sent.asked, self._last_call(sent, error), sent.is_alone)
            if sent.trail:
                with suppress(OSError):
                    sent.trail.unlink()

    def _last_call(self, sent: _Sent, error: WorkerLost | Crashed) -> Call | None:
        """One death takes other workers with it, so a call is blamed only if it dies a second time, on its own."""
        if isinstance(error, WorkerLost):
            trace = watcher.read(sent.trail) if sent.trail else None
            if trace is None:
                return None
            error = Crashed(trace.call, "ended its process, by a crash or for lack of memory,")
        if sent.is_alone and error.call in self._suspects:
            raise error from None
        self._suspects.add(error.call)
        return error.call

    def _cut_task(self, task: Task, call: Call | None, was_alone: bool) -> list[Task]:
        """In parts that close in on the fatal experiment, last first, so that the work before it is kept."""
        experiments = task.experiments
        if was_alone:
            self._losses[task] += 1
        if call is None and len(experiments) == 1 and self._losses[task] >= MOST_LOSSES:
            raise KillsWorkers(task)
        if call and call.experiment in experiments:
            edges = [experiments.start, call.experiment, call.experiment + 1]
        elif was_alone:
            edges = list(experiments[:: math.ceil(len(experiments) / PARTS)])
        else:
            edges = [experiments.start]
        spans = [range(start, stop) for start, stop in itertools.pairwise([*edges, experiments.stop]) if start < stop]
        parts = [Task(task.segment, span) for span in reversed(spans)]
        for part in parts:
            self._losses[part] = self._losses[task]
        return parts

    def _again(self, number: int, call: Call | None, was_alone: bool) -> list[int]:
        if was_alone:
            self._losses[number] += 1
        if self._losses[number] >= MOST_LOSSES:
            raise RunError("Workers keep dying, by a crash or for lack of memory.")
        return [number]

    def _room(self, lost: Sequence[object]) -> int:
        """Work that was lost runs on its own."""
        is_careful = lost or any(sent.is_alone for sent in self.pending.values())
        return (1 if is_careful else self.engine.capacity) - len(self.pending)

    def run(self, schedule: Schedule) -> Iterator[list[Piece]]:
        """Pieces in no fixed order; an empty list now and then, while nothing finishes."""
        lost: list[Task] = []
        task: Task | None
        while True:
            self.engine.expect(schedule.seconds_left)
            while self._room(lost) > 0:
                is_alone = bool(lost)
                if not (task := lost.pop() if lost else schedule.next(self.engine.workers)):
                    break
                self._submit(task, is_alone, run_task, task.segment.cells, task.experiments)
            if not self.pending:
                return
            is_idle = True
            for task, (pieces, cost) in self._finished(lost, self._cut_task):
                schedule.finish(task, cost)
                is_idle = False
                yield pieces
            if is_idle:
                yield []

    def map[T](self, function: Callable[..., T], shared: object, calls: Sequence[tuple[object, ...]]) -> list[T]:
        """`function(shared, *call)` for each call, in order."""
        waiting = list(reversed(range(len(calls))))
        lost: list[int] = []
        answers: dict[int, T] = {}
        self._losses.clear()
        while waiting or lost or self.pending:
            while (lost or waiting) and self._room(lost) > 0:
                is_alone = bool(lost)
                number = (lost or waiting).pop()
                self._submit(number, is_alone, function, shared, *calls[number])
            answers.update(self._finished(lost, self._again))
        return [answers[number] for number in range(len(calls))]
