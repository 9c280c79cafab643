"""Start-up, workers, storing, memory and large inputs. These use both cores where they say so."""

import os
import time
from functools import partial

import distributed
import numpy as np
import pandas as pd
import pytest
from foostrap import foostrap
from pyarrow import csv as arrow_csv

import covsim
from covsim import adapters, populations
from covsim.testing import assert_coverage

ROW = {"population": "normal", "statistic": "mean", "method": ["normal", "percentile", "bca"], "n": 25, "B": 2000}
CHEAP = ["run", "statistic=mean", "n=10", "B=19"]


def seconds(function):
    started = time.perf_counter()
    function()
    return time.perf_counter() - started


def shown(figures):
    return "{:.1f} s, {:.0f} MB".format(*figures)


def test_start_up(record, command, tmp_path):
    record("--help", f"{min(command('--help')[0] for _ in range(3)):.2f} s")
    words = ["run", "expenditure", "experiments=20", "workers=1"]
    first, later = (command(*words, f"out={out}", NUMBA_CACHE_DIR=str(tmp_path / "cache"))[0] for out in "ab")
    record("20 experiments of expenditure", f"{later:.1f} s, and {first - later:.1f} s more when compiling")
    record("its report again", shown(command("report", "a")))


def test_workers(record):
    run = partial(covsim.run, **ROW, experiments=150_000)
    for workers in (1, 2):
        run(workers=workers, experiments=80_000 if workers > 1 else 10)
    one, two = (seconds(partial(run, workers=workers)) for workers in (1, 2))
    record("two workers against one", f"{one / two:.2f}x")
    with distributed.Client(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as client:
        run(engine=client, experiments=40_000)
        driver = time.process_time()
        dask = seconds(partial(run, engine=client))
        share = (time.process_time() - driver) / (2 * dask)
    record(
        "Dask against local workers",
        f"{two / dask:.0%}; driver and scheduler use {share:.1%} of a core for each worker",
    )


def test_storing(record, monkeypatch):
    monkeypatch.setattr("covsim.api.result.Result.bring_up_to_date", lambda self: None)
    run = lambda **keys: covsim.run(**ROW, workers=1, **keys).summary  # noqa: E731
    run(experiments=10, out="warm")
    pairs = [[seconds(partial(run, experiments=50_000, out=out)) for out in (None, f"out{turn}")] for turn in range(2)]
    memory, disk = np.min(pairs, axis=0)
    record("storing adds", f"{disk / memory - 1:.1%}")


def test_large_n(record, command):
    words = [
        "run",
        "population=normal",
        "statistic=mean,median",
        "method=bca",
        "n=100000",
        "B=10000",
        "experiments=2",
        "workers=1",
    ]
    record("n=100,000 with B=10,000", shown(command(*words)))


@pytest.mark.parametrize("experiments", ["1e6", "1e7"])
def test_many_experiments(record, command, experiments):
    record(
        f"{experiments} experiments",
        shown(command(*CHEAP, "population=normal", "method=t,percentile", f"experiments={experiments}")),
    )


@pytest.mark.parametrize("cells", [1000, 5000, 10_000])
def test_many_cells(record, command, cells):
    words = [
        *CHEAP,
        "population=lognormal",
        f"population.lognormal.sigma=range(0.1,{0.1 + cells / 10_000 - 0.001},0.002)",
        "n=5,10,20,40",
        "method=t,z,normal,basic,percentile",
        "experiments=1000",
    ]
    record(f"{cells} cells", shown(command(*words)))
    if cells == 1000:
        record("resuming them", shown(command(*words)))
    if cells == 5000:
        record(
            "their report again",
            f"{shown(command('report', 'outputs/study'))}; the page has "
            f"{os.path.getsize('outputs/study/report.html') / 1e6:.1f} MB",
        )


def test_a_million_rows(record, command):
    x = np.random.default_rng(1).lognormal(size=10**6)
    pd.DataFrame({"x": x}).to_parquet("rows.parquet")
    record(
        "BCa of 1,000,000 rows, B=9,999, two cores", shown(command("interval", "rows.parquet", "method=bca", "B=9999"))
    )


def test_a_file_of_a_gigabyte(record, command):
    rng, names = np.random.default_rng(1), [f"x{k}" for k in range(10)]
    block = pd.DataFrame(rng.lognormal(7, size=(100_000, 10)).round(6), columns=names).to_csv(index=False, header=False)
    with open("rows.csv", "w") as file:
        file.write(",".join(names) + "\n")
        file.writelines([block] * (10**9 // len(block)))
    ours = partial(populations.File, "rows.csv", column="x3")
    theirs = partial(arrow_csv.read_csv, "rows.csv", convert_options=arrow_csv.ConvertOptions(include_columns=["x3"]))
    our_time, their_time = np.min([[seconds(ours), seconds(theirs)] for _ in range(3)], axis=0)
    record(
        "one column of ten, from 1 GB of CSV",
        f"{our_time:.1f} s, {their_time / our_time:.2f} of pyarrow's rate; "
        f"through the command {shown(command('interval', 'rows.csv', 'column=x3', 'method=t'))}",
    )
    os.remove("rows.csv")


def test_a_million_rows_on_one_core(record):
    x = np.random.default_rng(1).lognormal(size=10**6)
    ours = lambda B: covsim.interval(x, method="bca", B=B, workers=1)  # noqa: E731
    theirs = lambda B: foostrap(x, boot_samples=B, parallel=False)  # noqa: E731
    each = []
    for function, B in ((ours, 1000), (theirs, 300)):
        function(8)
        fixed = seconds(partial(function, 8))
        each.append(fixed + (seconds(partial(function, B)) - fixed) * 9999 / B)
    record(
        "the same on one core, scaled from fewer resamples",
        f"{each[0]:.0f} s, foostrap {each[1]:.0f} s ({each[1] / each[0]:.1f}x)",
    )


def test_validation(record, command):
    record(
        "a default audit of SciPy's BCa, two cores", shown(command("audit", f"{adapters.__name__}:scipy", "like=bca"))
    )

    def t(sample):
        margin = 2.0452296 * sample.std(ddof=1) / np.sqrt(30)
        return sample.mean() - margin, sample.mean() + margin

    test, used = partial(assert_coverage, t, population="normal", statistic="mean", n=30), []
    took = seconds(lambda: used.extend(test(seed=seed).experiments for seed in range(40)))
    record("assert_coverage of a t interval", f"{took / 40:.2f} s and {np.mean(used):.0f} experiments on average")


@pytest.mark.parametrize(
    "words",
    [
        ["group=hospital"],
        ["strata=hospital", "method=percentile"],
        ["strata=hospital", "method=bca", "statistic.league_table.prediction=mean"],
    ],
)
def test_the_full_league_table(record, command, words):
    drawn = populations.Hospitals().draw(np.random.default_rng(1), 1, 10_617)
    pd.DataFrame({name: column[0] for name, column in drawn.items()}).to_csv("audit.csv", index=False)
    model = ["statistic=league_table", "statistic.league_table.formula=~ age + severity"]
    command("interval", "audit.csv", *model, *words, "B=2")
    record(
        f"26 models, B=1,000, two cores, {' '.join(words)}",
        shown(command("interval", "audit.csv", *model, *words, "B=1000")),
    )
