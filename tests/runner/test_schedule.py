"""Estimating the time that is left."""

import pytest

from covsim.runner.evaluation import Cost
from covsim.runner.schedule import Schedule, segments
from covsim.study.building import build
from covsim.study.config import configure

pytestmark = pytest.mark.usefixtures("no_report", "here")


def test_neither_compiling_nor_one_stalled_task_passes_for_a_long_study():
    study = build(configure(None, ["population=normal", "statistic=mean", "method=bca", "n=10"]))
    schedule = Schedule(segments({cell: [range(10_000)] for cell in study.cells}))
    for _ in range(3):
        schedule.finish(schedule.next(3), Cost(5.0, is_cold=True))
    while schedule.untimed:
        task = schedule.next(3)
        schedule.finish(task, Cost(1e-3 * len(task.experiments), is_cold=False))
    assert 9 < schedule.seconds_left < 10
    for stall in (0, 0, 0, 0, 2):
        task = schedule.next(1)
        schedule.finish(task, Cost(1e-3 * len(task.experiments) + stall, is_cold=False))
    assert schedule.seconds_left < 10


@pytest.mark.parametrize(("overhead", "each"), [(0.03, 0.01), (0.05, 1e-4), (0.001, 0.001), (0.01, 0.3)])
def test_what_a_task_costs_however_small_does_not_pass_for_the_pace(overhead, each):
    study = build(configure(None, ["population=normal", "statistic=mean", "method=t", "n=10"]))
    schedule = Schedule(segments({cell: [range(100_000)] for cell in study.cells}))
    seconds = estimate = 0
    while task := schedule.next(1):
        cost = overhead + each * len(task.experiments)
        schedule.finish(task, Cost(cost, is_cold=False))
        seconds += cost
        if not schedule.untimed and not estimate:
            estimate = seconds + schedule.seconds_left
    assert estimate == pytest.approx(seconds, rel=0.25)
