"""The built-ins whose lead over plain NumPy is smallest."""

import subprocess
import sys
import time

import numpy as np
import pytest
from by_hand import CASES

import covsim

CORNERS = [
    ("method studentized, ols, wild", 100, 999),
    ("method studentized, ols, wild", 7, 20_000),
    ("method studentized, ols", 7, 20_000),
    *((f"scheme {name}", 200, 999) for name in ("residual", "parametric", "bayesian", "stratified")),
    ("statistic mean_difference", 200, 999),
    ("statistic trimmed_mean", 200, 999),
    *(("population normal, t", n, 1) for n in (100, 1000, 50_000)),
    *((f"method {name}", 100, 1) for name in ("z", "chi_square", "fisher_z", "wilson")),
]


@pytest.mark.parametrize("who", ["covsim", "plain"])
@pytest.mark.parametrize(("name", "n", "B"), CORNERS)
def test_corners(race, name, n, B, who):
    case = CASES[name]

    def run(count):
        if who == "plain":
            return case.run(count, n, B)
        return covsim.run(**case.keys, n=n, B=B, experiments=count, workers=1).summary

    race(f"{name}, n={n}, B={B}" if case.resamples else f"{name}, n={n}", who, run, least=10)


def test_the_readmes_first_command(record):
    keys = {
        "population": "lognormal",
        "statistic": "mean",
        "method": ["t", "percentile", "bca", "studentized"],
        "n": 25,
    }
    words = ["population=lognormal", "statistic=mean", "method=t,percentile,bca,studentized", "n=25"]
    seconds = np.empty((6, 3))
    for turn, row in enumerate(seconds):
        started = time.perf_counter()
        covsim.run(**keys, workers=1)
        row[0], started = time.perf_counter() - started, time.perf_counter()
        with subprocess.Popen(
            [sys.executable, "-m", "covsim", "run", *words, f"out={turn}"], stdout=subprocess.PIPE
        ) as process:
            process.stdout.readline()
            row[1] = time.perf_counter() - started
            process.stdout.read()
        row[2] = time.perf_counter() - started
    computing, table, done = np.median(seconds[1:], axis=0)
    record(
        "the README's first command",
        f"{computing:.2f} s of computing; its table at {table:.2f} s; done at {done:.2f} s",
    )
