"""Cutting missing work into tasks of about a second, by measuring as it goes."""

from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from covsim.runner.evaluation import Cost
from covsim.study.study import Source

TASK_SECONDS = 1.0
PILOT_SECONDS = 0.03  # long enough to time


@dataclass(eq=False)
class Segment:
    """Experiments of one source that all lack the same jobs."""

    source: Source
    keys: tuple[str, ...]
    rest: range  # not yet handed out
    unfinished: int
    seconds_each: float = 0.0
    last_size: int = 0
    measured: bool = False
    seconds: float = 0.0  # of the tasks since it was measured
    done: int = 0

    def __post_init__(self) -> None:
        # Only a guess at relative cost, for segments that have not been timed yet.
        resamples = {(id(job.statistic), job.B or 1) for job in map(self.source.jobs.__getitem__, self.keys)}
        self.weight = sum(B * (self.source.n + 50) for _, B in resamples) + 2000


class Task(NamedTuple):
    segment: Segment
    experiments: range


def segments(sources: Iterable[Source], missing: Mapping[str, list[range]]) -> list[Segment]:
    found = []
    for source in sources:
        gaps = {key: missing[key] for key in source.jobs if missing.get(key)}
        edges = sorted({edge for ranges in gaps.values() for gap in ranges for edge in (gap.start, gap.stop)})
        for start, stop in pairwise(edges):
            if keys := tuple(key for key, ranges in gaps.items() if any(start in gap for gap in ranges)):
                found.append(Segment(source, keys, range(start, stop), stop - start))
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
        # A lost task comes back in parts, each of which may have put its segment here.
        while self.to_time and (self.to_time[0].measured or not self.to_time[0].rest):
            self.to_time.popleft()
        if self.to_time:
            segment = self.to_time.popleft()
            size = PILOT_SECONDS * 1.5 / segment.seconds_each if segment.last_size else 1
            # A first task may have paid for tables that are kept, so the second is never smaller.
            return self._take(segment, min(max(size, segment.last_size), 100 * segment.last_size or 1))
        while self.timed and not self.timed[0].rest:
            self.timed.popleft()
        if not self.timed:
            return None
        segment = self.timed[0]
        # Smaller tasks toward the end let the workers finish together.
        seconds = TASK_SECONDS if workers == 1 else min(TASK_SECONDS, max(self.seconds_left / (4 * workers), 0.05))
        most = 2**20 // sum(len(segment.source.jobs[key].statistic.terms) for key in segment.keys)
        return self._take(segment, min(seconds / segment.seconds_each, 30 * segment.last_size, most))

    def _take(self, segment: Segment, size: float) -> Task:
        count = max(int(size), 1)
        task, segment.rest = Task(segment, segment.rest[:count]), segment.rest[count:]
        return task

    def finish(self, task: Task, cost: Cost) -> None:
        segment, size, seconds = task.segment, len(task.experiments), cost.seconds
        self.spent += seconds
        if segment.measured:
            self._known_seconds -= segment.seconds_each * segment.unfinished
        else:
            self._untimed_weight -= segment.weight * size
        segment.unfinished -= size
        first = not segment.last_size
        if first or (not cost.is_cold and (size >= segment.last_size or seconds > PILOT_SECONDS)):
            segment.seconds_each, segment.last_size = max(seconds, 1e-6) / size, size
        if segment.measured and not cost.is_cold:  # over all of them, so that one stalled task misleads little
            segment.seconds, segment.done = segment.seconds + seconds, segment.done + size
            segment.seconds_each = max(segment.seconds, 1e-6) / segment.done
        if not segment.measured:
            if segment.rest and (first or cost.is_cold or seconds < PILOT_SECONDS):
                self.to_time.appendleft(segment)
                return
            segment.measured, self.untimed = True, self.untimed - 1
            self._untimed_weight -= segment.weight * segment.unfinished
            if not (first or cost.is_cold):
                self._timed_seconds += segment.seconds_each
                self._timed_weight += segment.weight
            self.timed.append(segment)
        self._known_seconds += segment.seconds_each * segment.unfinished
