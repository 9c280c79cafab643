"""Real processes, real signals and a real Dask cluster. Each ends in an undisturbed run's summary."""

import os
import shlex
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import distributed
import numpy as np
import psutil
import pytest
from helpers import COMMAND, assert_same_summary, run

import covsim

SLOW = """
import os, time
import helper
def slow(sample):
    time.sleep(float(os.environ.get("PAUSE", 0)))
    open(f"{os.environ.get('NOTES', '.')}/worker-{os.getpid()}", "w").close()
    return sample.mean() - helper.HALF, sample.mean() + helper.HALF
"""
WORDS = ["population=normal", "statistic=mean", "method=t,slow:slow", "n=10", "experiments=1500", "out=out"]


@pytest.fixture
def undisturbed(here):
    Path("slow.py").write_text(SLOW)
    Path("helper.py").write_text("HALF = 0.6")
    return covsim.run(overrides=WORDS[:-1], workers=1).summary


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def start(*words):
    environment = os.environ | {"PAUSE": "0.01"}
    return psutil.Popen(
        [*COMMAND, "run", *WORDS, "workers=2", *words],
        env=environment,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def busy_workers(process):
    return [child for child in process.children(recursive=True) if Path(f"worker-{child.pid}").exists()]


def gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.mark.ci
@pytest.mark.parametrize("engine", ["local", "dask"])
def test_ctrl_c(undisturbed, no_report, engine):
    process = start(f"engine={engine}")
    wait_for(lambda: len(busy_workers(process)) == 2 or process.poll() is not None)
    children = process.children(recursive=True)
    listening = {c.laddr.ip for p in (process, *children) for c in p.net_connections() if c.status == "LISTEN"}
    assert listening <= {"127.0.0.1"}
    workers = busy_workers(process)
    for worker in workers:  # they may hear it long before the driver acts on it
        worker.send_signal(signal.SIGINT)
    time.sleep(0.5)
    assert not any(map(gone, workers))
    os.killpg(process.pid, signal.SIGINT)
    message = process.communicate(timeout=60)[1]
    assert process.returncode == 130
    assert "Traceback" not in message
    wait_for(lambda: all(map(gone, children)), 10)
    again = shlex.split(message.splitlines()[-1])
    assert again == ["covsim", "run", *WORDS, "workers=2", f"engine={engine}", "resume=true"]
    with pytest.warns(UserWarning, match="unfinished"):
        assert covsim.load("out").progress > 0
    assert_same_summary(covsim.run(overrides=[*again[2:], "engine=local"]).summary, undisturbed)


@pytest.mark.ci
@pytest.mark.parametrize("engine", ["local", "dask"])
def test_a_worker_killed_mid_task(undisturbed, no_report, eager_workers, engine):
    Path("slow.py").write_text(
        SLOW
        + """
def fatal(sample):
    if os.getpid() != DRIVER and not os.path.exists("killed"):
        open("killed", "w").close()
        os.kill(os.getpid(), 9)
    return slow(sample)
DRIVER = """
        + str(os.getpid())
    )
    summary = covsim.run(overrides=[*WORDS, "method=t,slow:fatal"], workers=2, engine=engine).summary
    assert Path("killed").exists()
    assert_same_summary(summary.drop(columns="method"), undisturbed.drop(columns="method"))


@pytest.mark.ci
def test_workers_leave_when_the_driver_is_killed(undisturbed):
    process = start()
    workers = wait_for(lambda: busy_workers(process))
    process.kill()
    wait_for(lambda: all(map(gone, workers)), 10)
    process.communicate()


# Forked from one warm process, so that twenty lives cost little more than one start-up.
LIVES = """
import glob, os, random, time, covsim
from covsim.api.result import Result
from covsim.results import folder
Result.bring_up_to_date, folder.FLUSH_SECONDS = lambda self: None, 0
keys = dict(population="gamma", statistic="mean", method=["t", "bca"], n=[10, 20], B=99, workers=1)
covsim.run(**keys, experiments=3, out="warm")
random.seed(1)
for life in range(1, 21):
    child = os.fork()
    if not child:
        covsim.run(**keys, experiments=2000 * life, out="out")
        os._exit(0)
    while life == 10 and not glob.glob("out/experiments/*.parquet"):  # on a busy machine too, some work is stored
        time.sleep(0.01)
    time.sleep(random.uniform(0, 0.15))
    os.kill(child, 9)
    assert os.waitpid(child, 0)[1] in (0, 9)
"""


@pytest.mark.ci
def test_kill_9_at_20_random_moments(here, no_report):
    subprocess.run([sys.executable, "-c", LIVES], check=True)
    assert list(Path("out/experiments").glob("*.parquet"))
    keys = {"population": "gamma", "method": ["t", "bca"], "n": [10, 20], "experiments": 40_000}
    assert_same_summary(run(**keys, out="out").summary, run(**keys).summary)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A scheduler and two workers that were started elsewhere, and know nothing of the test's folder."""
    home = tmp_path_factory.mktemp("cluster")
    quiet = {
        "cwd": home,
        "stderr": subprocess.DEVNULL,
        "env": os.environ | {"NOTES": str(home)},
        "start_new_session": True,
    }
    common = [
        "--host",
        "127.0.0.1",
        "--scheduler-file",
        "scheduler.json",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
    ]
    worker = [sys.executable, "-m", "dask", "worker", "--nthreads", "1", "--no-nanny", *common]
    processes = [
        subprocess.Popen(words, **quiet)
        for words in ([sys.executable, "-m", "dask", "scheduler", "--port", "0", *common], worker, worker)
    ]
    try:
        with distributed.Client(
            scheduler_file=str(home / "scheduler.json"), set_as_default=False, timeout=120
        ) as client:
            client.wait_for_workers(2, timeout=120)
            yield client
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.mark.ci
def test_a_cluster_gets_the_users_module_and_data_without_a_shared_disk(cluster, undisturbed):
    Path("data.csv").write_text("x\n1\n2\n7\n")
    words = [*WORDS[:-1], "+population.mine.path=data.csv", "+method=bca", "B=49"]
    expected = covsim.run(overrides=words, workers=1).summary
    assert not any(cluster.run(lambda: __import__("importlib.util").util.find_spec("helper")).values())
    assert_same_summary(covsim.run(overrides=[*words, f"engine.address={cluster.scheduler.address}"]).summary, expected)
    assert_same_summary(covsim.run(overrides=words, engine=cluster).summary, expected)


@pytest.mark.ci
def test_one_bootstrap_is_the_same_on_one_core_two_or_a_cluster(cluster, eager_workers, rng):
    x = rng.lognormal(size=40_000)
    tables = [
        covsim.interval(x, statistic=["mean", "trimmed_mean"], method=["percentile"], B=1300, **how)
        for how in ({"workers": 1}, {"workers": 2}, {"engine": cluster})
    ]
    assert eager_workers
    assert np.array_equal(tables[0].low, tables[1].low)
    assert np.array_equal(tables[0].low, tables[2].low)


@pytest.mark.ci
def test_a_worker_with_another_version_is_refused(cluster):
    def pretend(version):
        __import__("covsim").__version__ = version

    cluster.run(pretend, "0.0.1", workers=list(cluster.nthreads())[:1])
    try:
        with pytest.raises(covsim.InputError, match=r"covsim is 0\.0\.1 on a Dask worker"):
            run(engine=cluster)
    finally:
        cluster.run(pretend, covsim.__version__)


@pytest.mark.ci
def test_a_worker_on_another_python_is_refused(cluster):
    worker = list(cluster.nthreads())[:1]
    cluster.run(exec, "import sys; sys.real, sys.version_info = sys.version_info, (3, 9, 0)", workers=worker)
    try:
        with pytest.raises(covsim.InputError, match=r"Python is 3\.9 on a Dask worker"):
            run(engine=cluster)
    finally:
        cluster.run(exec, "import sys; sys.version_info = sys.real", workers=worker)


@pytest.mark.ci
def test_an_adaptive_cluster_grows_to_its_most(here):
    def until_four_have_worked(sample):
        Path(here, f"worker-{distributed.get_worker().name}").touch()
        time.sleep(0.05 if len(list(here.glob("worker-*"))) < 4 else 0)
        return sample.min(), sample.max()

    with distributed.LocalCluster(
        n_workers=0, threads_per_worker=1, dashboard_address="127.0.0.1:0", host="127.0.0.1"
    ) as own:
        own.adapt(minimum=0, maximum=4, interval="200ms", wait_count=50)
        with distributed.Client(own, set_as_default=False) as client:
            run(method=until_four_have_worked, engine=client, experiments=2000)
    assert len(list(here.glob("worker-*"))) == 4


@pytest.mark.ci
def test_new_outcomes_are_the_same_here_on_workers_and_on_a_cluster(cluster, eager_workers):
    def population(n, rng):
        theta = rng.normal()
        return covsim.Sample(rng.normal(theta, 1, 2 + rng.poisson(n)), truth=theta)

    def mine(x, rng, null_value):
        return {"estimate": x.mean(), "se": rng.normal(0.3, 0.2), "p": rng.random(), "rows": len(x)}

    keys = {"population": population, "method": [mine, "bootstrap_t"], "null_value": "truth", "experiments": 300}
    here = run(**keys).summary
    assert here.failed[0] > 0
    assert_same_summary(run(**keys, workers=2).summary, here)
    assert_same_summary(run(**keys, engine=cluster).summary, here)
    assert eager_workers
