"""User code that ends its process, fills the memory or hangs, in one experiment."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import command, run

import covsim

pytestmark = pytest.mark.usefixtures("here")
WORDS = ["population=normal", "statistic=mean", "method=mine:fragile", "n=10", "experiments=400", "out=out"]
FATAL = 300
FRAGILE = """
import ctypes, os, signal, time
import numpy as np

def fragile(sample):
    if sample[0] == {first!r} and not os.path.exists("mended"):
        {harm}
    return sample.mean() - 0.6, sample.mean() + 0.6
"""
UNINTERRUPTIBLE = "signal.signal(signal.SIGALRM, signal.SIG_IGN); time.sleep(1000)"


def write_code_that(harm):
    first = float(run(experiments=400).replay(FATAL).sample[0])
    Path("mine.py").write_text(FRAGILE.format(first=first, harm=harm))


@pytest.mark.ci
@pytest.mark.parametrize(
    ("harm", "how"),
    [
        ("ctypes.string_at(0)", "ended its process"),
        ("os._exit(0)", "called os._exit(0)"),
        ("np.empty(2**58)", "ran out of memory"),
    ],
)
def test_a_crash_is_named_and_finished_work_is_kept(harm, how, computed, no_report):
    write_code_that(harm)
    done = command("run", *WORDS)
    message = " ".join(done.stderr.split())
    assert done.returncode == 1
    assert f"The method fragile {how}" in message
    assert f"in experiment {FATAL}" in message
    Path("mended").touch()
    computed()
    assert covsim.run(overrides=WORDS, resume=True, workers=1).summary.failed[0] == 0
    assert computed() <= 400 - FATAL


@pytest.mark.ci
def test_in_python_a_crash_that_ends_the_program_is_still_named():
    write_code_that("ctypes.string_at(0)")
    script = f"import covsim; covsim.run(overrides={WORDS}, workers=1)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert f"within the method fragile, in experiment {FATAL}" in done.stderr


def test_in_python_os_exit_does_not_end_the_program():
    write_code_that("os._exit(0)")
    with pytest.raises(covsim.RunError, match=f"fragile called os._exit.0. in experiment {FATAL}"):
        covsim.run(overrides=WORDS, workers=1)


@pytest.mark.ci
@pytest.mark.parametrize("harm", ["while True: pass", UNINTERRUPTIBLE])
def test_a_timeout_makes_a_hang_a_failure(harm, no_report):
    write_code_that(harm)
    rows = covsim.run(overrides=WORDS, timeout=1).experiments
    assert np.flatnonzero(rows.failure.notna()).tolist() == [FATAL]
    assert rows.failure[FATAL] == "timed out after 1 s"
