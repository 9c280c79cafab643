"""Times each contestant over at least two seconds, and prints the ratios at the end."""

import math
import time
from collections import defaultdict

import pytest

SECONDS = 2.0
TIMES = defaultdict(dict)
FIGURES = []


@pytest.fixture
def race(benchmark):
    """`race(workload, who, run)`, where `run(count)` does that many of whatever the workload counts."""

    def timed(workload, who, run, least=1):
        run(least)  # warm
        count, seconds = least, 0
        while seconds < SECONDS / 8:
            started = time.perf_counter()
            run(count := count * 4 if seconds else count)
            seconds = time.perf_counter() - started
        count = math.ceil(count * 1.3 * SECONDS / seconds / least) * least
        benchmark.group, benchmark.name = workload, who
        benchmark.pedantic(run, (count,), rounds=1)
        TIMES[workload][who] = benchmark.stats["mean"] / count

    return timed


@pytest.fixture
def times():
    """For a peer that keeps its own clock."""
    return TIMES


@pytest.fixture
def record():
    """For a figure that is not a race."""
    return lambda what, figure: FIGURES.append(f"{what}: {figure}")


def pytest_terminal_summary(terminalreporter):
    terminalreporter.section("microseconds each, and how many times faster covsim is")
    for workload, times in TIMES.items():
        ours = times.get("covsim", float("nan"))
        peers = [f"{who} {1e6 * each:,.1f} ({each / ours:.1f}x)" for who, each in times.items() if who != "covsim"]
        terminalreporter.line(f"{workload}: covsim {1e6 * ours:,.2f}; {'; '.join(peers)}")
    for line in FIGURES:
        terminalreporter.line(line)
