"""Times each contestant over at least two seconds, and prints the ratios at the end."""

import math
import os
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import suppress
from functools import partial

import psutil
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


def _python(*words, **environment):
    """Seconds, and the most memory in MB that any one of its processes held."""
    started, most = time.perf_counter(), 0
    process = psutil.Popen([sys.executable, *map(str, words)], stdout=subprocess.DEVNULL, env=os.environ | environment)
    while process.poll() is None:
        with suppress(psutil.Error):
            most = max(most, *(one.memory_info().rss for one in (process, *process.children())))
        time.sleep(0.01 if time.perf_counter() - started < 1 else 0.2)
    assert process.returncode == 0
    return time.perf_counter() - started, most / 1e6


@pytest.fixture
def python():
    return _python


@pytest.fixture
def command():
    return partial(_python, "-m", "covsim")


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pytest_terminal_summary(terminalreporter):
    terminalreporter.section("microseconds each, and how many times faster covsim is")
    for workload, times in TIMES.items():
        ours = times.get("covsim", float("nan"))
        peers = [f"{who} {1e6 * each:,.1f} ({each / ours:.1f}x)" for who, each in times.items() if who != "covsim"]
        terminalreporter.line(f"{workload}: covsim {1e6 * ours:,.2f}; {'; '.join(peers)}")
    for line in FIGURES:
        terminalreporter.line(line)
