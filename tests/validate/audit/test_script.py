"""An audit's script fails, without covsim, until the function is mended."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import covsim

CODE = """
import numpy as np
from scipy.special import stdtrit

def percentile(sample, statistic, level, B, rng):
    rows = rng.integers(len(sample) - IS_FAULTY, size=(B, len(sample)))
    return np.quantile(statistic(sample[rows], axis=-1), [(1 - level) / 2, (1 + level) / 2])

def t(x, level):
    return x.mean() + x.std(ddof=1) / len(x) ** 0.5 * stdtrit(len(x) - 1, (1 + level) / 2) * np.array([-1, 1])

def narrow(x, level):
    return t(x, 2 * level - 1 if IS_FAULTY else level)

def without_last(x, level):
    return t(x[: len(x) - IS_FAULTY], level)

def filling(x, level):
    return t(np.nan_to_num(x, nan=-9) if IS_FAULTY else x, level)

def raising(x, level):
    return t(x, level) if x[0] < 3 or not IS_FAULTY else {}["oops"]
"""


@pytest.mark.ci
@pytest.mark.parametrize(
    ("name", "keys", "check"),
    [
        ("percentile", {"like": "percentile", "n": 10}, "limits"),
        ("narrow", {"like": "t"}, "limits"),
        ("narrow", {"population": "normal", "n": 9}, "coverage"),
        ("without_last", {"population": "normal", "n": 9}, "row order"),
        ("filling", {"like": "t"}, "missing value"),
        ("raising", {"like": "t"}, "failures"),
    ],
)
def test_a_script_fails_until_the_function_is_mended(name, keys, check, here):
    def exit_code(is_faulty):
        Path("mine.py").write_text(f"IS_FAULTY = {is_faulty}\n{CODE}")
        without_covsim = "import runpy, sys; sys.modules['covsim'] = None; sys.path.append('out/scripts'); "
        code = without_covsim + "runpy.run_path('out/scripts/fault_1.py')"
        return subprocess.run([sys.executable, "-B", "-c", code], capture_output=True).returncode

    Path("mine.py").write_text(f"IS_FAULTY = True\n{CODE}")
    verdict = covsim.audit(f"mine:{name}", **keys, out="out", workers=1)
    assert verdict.faults[0].check == check
    assert (exit_code(True), exit_code(False)) == (1, 0)
    written = json.loads(Path("out/audit.json").read_text())
    assert written["command"].startswith(f"covsim audit mine:{name}")
    assert {"seed", "B", "versions"} <= written.keys()
