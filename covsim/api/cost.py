"""What a study would do, and what it would cost."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from covsim.compiling import workload
from covsim.runner.driver import Driver
from covsim.runner.engines import LocalEngine, usable_cores
from covsim.runner.schedule import Schedule, segments
from covsim.study.calls import calls_of, paths_of
from covsim.study.study import Study
lazy from covsim.report.plan import plan_text

PATIENCE = 15.0  # seconds of measuring, after which the rest is estimated from its size


@dataclass(frozen=True)
class Plan:
    """A checked study, with what it will take."""

    study: Study
    seconds: float  # on `workers` cores, without start-up and report
    bytes: int
    workers: int
    paths: Sequence[str]  # a sentence for each of the user's statistics: compiled, or why not

    def __repr__(self) -> str:
        return plan_text(self.study, self.seconds, self.bytes, self.workers, self.paths)


def plan_of(study: Study) -> Plan:
    """Time each part of the study briefly, in this process."""
    return workload.never_miscompiled(lambda: _plan_of(study))


def _plan_of(study: Study) -> Plan:
    distinct = {cell.key: cell for cell in study.cells}.values()
    work = segments({cell: [range(cell.experiments)] for cell in distinct})
    schedule = Schedule(work)
    started = time.monotonic()
    with study.running(), Driver(LocalEngine(1)) as driver, workload.expecting(calls_of(study)):
        for _ in driver.run(schedule):
            if not schedule.untimed or (time.monotonic() - started > PATIENCE and schedule.seconds_left):
                break
        paths = paths_of(study)
    workers = study.settings.workers or usable_cores()
    floats = sum((6 if cell.scheme else 4) * len(cell.terms) * cell.experiments for cell in distinct)
    tried = sum(segment.seconds_each * segment.rest.start for segment in work)
    return Plan(study, (tried + schedule.seconds_left) / workers, 8 * floats, workers, paths)
