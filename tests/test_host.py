"""A program that calls covsim is left as it was found, and a broken cache does not stop it."""

import os
import py_compile
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest
import threadpoolctl
from helpers import run

import covsim
from covsim import adapters

pytestmark = pytest.mark.usefixtures("here", "no_report")
MINE = "def mine(sample):\n    import neighbour\n    return sample.mean() - neighbour.HALF, sample.mean() + 1\n"


def test_its_path_and_compiled_files_stay(here):
    Path("study").mkdir()
    Path("study/mine.py").write_text(MINE)
    Path("study/neighbour.py").write_text("HALF = 1")
    Path("study/a.yaml").write_text("{population: normal, statistic: mean, method: 'mine:mine', n: 5, experiments: 9}")
    compiled, before = Path(py_compile.compile("study/mine.py")), list(sys.path)
    assert run("study/a.yaml").summary.width[0] == pytest.approx(2)
    Path("study/mine.py").write_text(MINE.replace("+ 1", "+ 2"))
    assert run("study/a.yaml").summary.width[0] == pytest.approx(3)
    assert (sys.path, compiled.exists()) == (before, True)


@pytest.mark.ci
def test_runs_in_threads_leave_blas_warnings_and_output_as_they_were():
    def state():
        threads = [pool["num_threads"] for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "blas"]
        return threads, list(warnings.filters), sys.stdout, os._exit, dict(os.environ)

    def one(seed):
        return run(method=["bca", lambda x: (x.min(), x.max())], experiments=300 * seed, seed=seed).summary.width[0]

    alone = [one(seed) for seed in range(1, 5)]
    with threadpoolctl.threadpool_limits(2, "blas"), ThreadPoolExecutor(4) as threads:
        before = state()
        assert list(threads.map(one, range(1, 5))) == alone
        assert state() == before


def test_no_result_file_stays_open(here):
    results = [run(out="out"), covsim.load("out")]
    assert all(len(result.experiments) == 100 for result in results)
    assert [file.path for file in psutil.Process().open_files() if file.path.startswith(str(here))] == []


def test_the_c_library_is_not_asked_for(monkeypatch):
    from covsim.runner.evaluation import keep_freed_memory

    keep_freed_memory.cache_clear()
    monkeypatch.delattr("platform.libc_ver")
    monkeypatch.delattr("ctypes.CDLL")
    assert run().summary.failed[0] == 0


KERNEL = """
from covsim.kernels.compiler import kernel

@kernel
def double(x):
    return 2 * x

print(double(21))
"""


@pytest.mark.ci
def test_a_damaged_or_unwritable_cache_is_compiled_past(here):
    def output():
        environment = os.environ | {"NUMBA_CACHE_DIR": str(here / "cache")}
        return subprocess.run([sys.executable, "k.py"], env=environment, capture_output=True, text=True).stdout

    Path("k.py").write_text(KERNEL)
    assert output() == "42\n"
    (index,) = Path("cache").rglob("*.nbi")
    index.write_bytes(b"")
    assert output() == "42\n"
    assert index.stat().st_size > 0
    index.unlink()
    index.mkdir()  # which nobody, root included, can write a file over
    assert output() == "42\n"


@pytest.mark.parametrize("adapter", [adapters.scipy, adapters.arch, adapters.resample])
def test_the_adapters_take_several_terms(adapter, rng):
    def two(x):
        return {"mean": np.mean(x), "twice": 2 * np.mean(x)}

    table = covsim.interval(rng.normal(size=20), statistic=two, method=adapter, B=99)
    np.testing.assert_allclose(table[["low", "high"]].iloc[1], 2 * table[["low", "high"]].iloc[0])
