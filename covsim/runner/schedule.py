"""Cutting missing work into tasks of about a second, by measuring as it goes."""

import math
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from covsim.runner.evaluation import Cost
from covsim.study.cell import PlannedCell
from covsim.study.sources import Source

TASK_SECONDS = 1.0
PILOT_SECONDS = 0.03  # long enough to time
PILOT_MULTIPLE = 5  # of a segment's quickest task, which may be nearly all overhead


@dataclass(eq=False)
class Segment:
    """Experiments of one source that all lack the same cells."""

    cells: Sequence[PlannedCell]
    rest: range  # not yet handed out
    unfinished: int
    seconds_each: float = 0.0
    last_size: int = 0
    quickest: float = math.inf  # seconds, of any of its tasks
    is_timed: bool = False
    seconds: float = 0.0  # of the tasks since it was timed
    done: int = 0  # by those tasks

    def go_on_from(self, earlier: Segment) -> None:
        """Start at the pace that was found for the same cells, and not with a single experiment."""
        self.seconds_each = earlier.seconds_each
        self.last_size = earlier.last_size
        self.quickest = earlier.quickest

    @property
    def pilot_seconds(self) -> float:
        """How long a task must take to show the pace. Each cell costs something, however few the experiments."""
        return min(max(PILOT_MULTIPLE * self.quickest, PILOT_SECONDS), TASK_SECONDS / 2)

    @cached_property
    def weight(self) -> int:
        """Only a guess at relative cost, for as long as it has not been timed."""
        bootstraps = {(id(cell.statistic), cell.labels.B or 1) for cell in self.cells}
        return sum(B * (self.cells[0].source.n + 50) for _, B in bootstraps) + 2000


class Task(NamedTuple):
    """What a worker is asked to do."""

    segment: Segment
    experiments: range


def segments(missing: Mapping[PlannedCell, list[range]]) -> list[Segment]:
    """From the experiments that each cell lacks."""
    by_source: dict[Source, list[PlannedCell]] = defaultdict(list)
    for cell in missing:
        by_source[cell.source].append(cell)
    found = []
    for cells in by_source.values():
        edges = sorted({edge for cell in cells for gap in missing[cell] for edge in (gap.start, gap.stop)})
        for start, stop in pairwise(edges):
            if lacking := [cell for cell in cells if any(start in gap for gap in missing[cell])]:
                found.append(Segment(lacking, range(start, stop), stop - start))
    return found


class Schedule:
    """Times every segment briefly, so that the time left is known early; then works through them."""

    def __init__(self, work: list[Segment]) -> None:
        self.to_time = deque(work)
        self.timed: deque[Segment] = deque()
        self.untimed = len(work)
        self.spent = 0.0
        self._known_seconds = 0.0  # left in the segments that have been timed
        self._untimed_weight = sum(segment.weight * segment.unfinished for segment in work)
        self._timed_seconds = self._timed_weight = 0.0

    @property
    def seconds_left(self) -> float:
        """On one core."""
        rate = self._timed_seconds / self._timed_weight if self._timed_weight else 0
        return max(self._known_seconds + rate * self._untimed_weight, 0)

    def next(self, workers: int) -> Task | None:
        """The task to hand out next; None if there is none for now."""
        # A lost task comes back in parts, each of which may have put its segment here.
        while self.to_time and (self.to_time[0].is_timed or not self.to_time[0].rest):
            self.to_time.popleft()
        if self.to_time:
            segment = self.to_time.popleft()
            size = segment.pilot_seconds * 1.5 / segment.seconds_each if segment.last_size else 1
            # A first task may have paid for tables that are kept, so the second is never smaller.
            return self._take(segment, min(max(size, segment.last_size), 100 * segment.last_size or 1))
        while self.timed and not self.timed[0].rest:
            self.timed.popleft()
        if not self.timed:
            return None
        segment = self.timed[0]
        # Smaller tasks toward the end let the workers finish together.
        seconds = TASK_SECONDS if workers == 1 else min(TASK_SECONDS, max(self.seconds_left / (4 * workers), 0.05))
        most = 2**20 // sum(len(cell.terms) for cell in segment.cells)
        return self._take(segment, min(seconds / segment.seconds_each, 30 * segment.last_size, most))

    def _take(self, segment: Segment, size: float) -> Task:
        count = max(int(size), 1)
        task = Task(segment, segment.rest[:count])
        segment.rest = segment.rest[count:]
        return task

    def finish(self, task: Task, cost: Cost) -> None:
        """Learn from what a task took."""
        segment, size = task.segment, len(task.experiments)
        self.spent += cost.seconds
        if segment.is_timed:
            self._known_seconds -= segment.seconds_each * segment.unfinished
        else:
            self._untimed_weight -= segment.weight * size
        segment.unfinished -= size
        segment.quickest = min(segment.quickest, cost.seconds)
        is_telling = segment.last_size > 0 and not cost.is_cold  # a first task may pay for tables that are kept
        if not segment.last_size or (is_telling and (size >= segment.last_size or cost.seconds > PILOT_SECONDS)):
            segment.seconds_each = max(cost.seconds, 1e-6) / size
            segment.last_size = size
        if not segment.is_timed:
            if segment.rest and (not is_telling or cost.seconds < segment.pilot_seconds):
                self.to_time.appendleft(segment)
                return
            self._end_pilot(segment, is_telling)
        elif is_telling:  # over all of its tasks, so that one that stalled misleads little
            segment.seconds += cost.seconds
            segment.done += size
            segment.seconds_each = max(segment.seconds, 1e-6) / segment.done
        self._known_seconds += segment.seconds_each * segment.unfinished

    def _end_pilot(self, segment: Segment, is_telling: bool) -> None:
        segment.is_timed = True
        self.untimed -= 1
        self._untimed_weight -= segment.weight * segment.unfinished
        if is_telling:
            self._timed_seconds += segment.seconds_each
            self._timed_weight += segment.weight
        self.timed.append(segment)
