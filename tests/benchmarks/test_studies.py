"""Studies of estimators and tests, against a bare loop, R's SimDesign and wildboottest."""

import shutil
import subprocess
import time

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import special
from wildboottest.wildboottest import wildboottest

import covsim

RNG = np.random.default_rng(1)


def contaminated(n, rng):
    return rng.normal(size=n) * np.where(rng.random(n) < 0.1, 3, 1)


def mean(x):
    return {"estimate": x.mean(), "se": x.std(ddof=1) / np.sqrt(len(x))}


def median(x):
    return {"estimate": np.median(x)}


def winsorized(x):
    ordered, cut = np.sort(x), len(x) // 10
    kept = np.clip(ordered, ordered[cut], ordered[-cut - 1])
    return {"estimate": ordered[cut:-cut].mean(), "se": kept.std(ddof=1) / (0.8 * np.sqrt(len(x)))}


def trial(n, rng):
    treated = rng.random(n) < 0.5
    before = rng.normal(size=n)
    return {"treated": treated, "before": before, "after": 0.5 * treated + 0.7 * before + rng.normal(size=n)}


def unadjusted(treated, after):
    a, b = after[treated], after[~treated]
    return {"estimate": a.mean() - b.mean(), "se": np.sqrt(a.var(ddof=1) / len(a) + b.var(ddof=1) / len(b))}


def change(treated, before, after):
    return unadjusted(treated, after - before)


def ancova(treated, before, after):
    design = np.column_stack([np.ones(len(after)), treated, before])
    inverse = np.linalg.inv(design.T @ design)
    fitted = inverse @ (design.T @ after)
    residuals, df = after - design @ fitted, len(after) - 3
    return {"estimate": fitted[1], "se": np.sqrt(inverse[1, 1] * (residuals @ residuals) / df), "df": df}


def loop_over_one_column(count):
    for _ in range(count):
        x = contaminated(100, RNG)
        mean(x), median(x), winsorized(x)


def loop_over_columns(count):
    for _ in range(count):
        sample = trial(100, RNG)
        unadjusted(sample["treated"], sample["after"]), change(**sample), ancova(**sample)


OWN = {
    "one column": (contaminated, [mean, median, winsorized], loop_over_one_column),
    "three columns": (trial, [unadjusted, change, ancova], loop_over_columns),
}


@pytest.mark.parametrize("name", OWN)
def test_own_generator_and_estimators(record, name):
    """In turns, since the two differ by less than a machine's speed does from second to second."""
    population, methods, loop = OWN[name]

    def ours(count):
        return covsim.run(population=population, method=methods, truth=0.5, n=100, experiments=count, workers=1).summary

    ours(100)
    seconds = np.empty((9, 2))
    for turn in seconds:
        for who, run in enumerate((loop, ours)):
            started = time.perf_counter()
            run(10_000)
            turn[who] = time.perf_counter() - started
    bare, ratio = np.median(seconds[:, 0]) * 100, np.median(seconds[:, 1] / seconds[:, 0])
    record(f"own generator and three estimators, {name}", f"{ratio:.2f} times a bare loop of {bare:.0f} microseconds")


def two_arms(n, rng):
    return {"a": rng.normal(size=n // 2), "b": rng.normal(0.5, 1, n // 2)}


def welch(a, b):
    first, second = a.var(ddof=1) / len(a), b.var(ddof=1) / len(b)
    df = (first + second) ** 2 / (first**2 / (len(a) - 1) + second**2 / (len(b) - 1))
    return {"p": 2 * special.stdtr(df, -abs(a.mean() - b.mean()) / np.sqrt(first + second))}


BUILT_IN = {"population": {"two_groups": {"second": {"mean": 0.5}}}, "statistic": "mean_difference", "method": "t_test"}
SIMDESIGN = """
suppressMessages(library(SimDesign))
Generate <- function(condition, fixed_objects) list(a = rnorm(condition$n), b = rnorm(condition$n, 0.5))
Analyse <- function(condition, dat, fixed_objects) c(p = t.test(dat$a, dat$b)$p.value)
Summarise <- function(condition, results, fixed_objects) EDR(results, alpha = 0.05)
"""


def in_r(script):
    can_load = shutil.which("Rscript") and not subprocess.run(["Rscript", "-e", SIMDESIGN], check=False).returncode
    if not can_load:
        pytest.skip("needs R, with SimDesign")
    done = subprocess.run(["Rscript", "-e", SIMDESIGN + script], capture_output=True, text=True, check=True)
    return [float(word) for word in done.stdout.splitlines()[-1].split()]


@pytest.mark.parametrize(
    ("name", "keys"), [("built-ins", BUILT_IN), ("own NumPy code", {"population": two_arms, "method": welch})]
)
def test_welch_study(race, times, name, keys):
    workload = f"an experiment of Welch's test, 50 in each arm, {name}"
    race(
        workload, "covsim", lambda count: covsim.run(**keys, n=100, experiments=count, workers=1).summary, least=10_000
    )
    (seconds,) = in_r(
        "go <- function(count) runSimulation(createDesign(n = 50), count, Generate, Analyse, Summarise, "
        "verbose = FALSE, save = FALSE); x <- go(200); cat(system.time(go(10000))[['elapsed']], '\\n')"
    )
    times[workload]["SimDesign"] = seconds / 10_000


def test_solve(record):
    found, started = [], time.perf_counter()
    for seed in range(20):
        found.append(covsim.solve(**BUILT_IN, between=(20, 2000), target={"rejection": 0.8}, seed=seed, workers=1))
    seconds, found = (time.perf_counter() - started) / 20, pd.concat(found)
    reach = ((found.solution_high - found.solution_low) / (2 * found.solution)).median()
    spent = f"{found.experiments.median():,.0f} experiments (at most {found.experiments.max():,})"
    record("solve for 80% power, 20 seeds", f"within {reach:.1%}, in {spent} and {seconds:.2f} s")
    theirs = in_r(
        "set.seed(1); one <- function() { took <- system.time(x <- SimSolve(createDesign(n = NA), b = 0.8, "
        "interval = c(10, 1000), generate = Generate, analyse = Analyse, summarise = Summarise, verbose = FALSE)); "
        "s <- summary(x); if (is.null(s$root)) s <- s[[1]]; "
        "c(diff(s$predCIs_root) / 2 / s$root, s$total.replications, took[['elapsed']]) }; "
        "cat(apply(replicate(3, one()), 1, median), '\\n')"
    )
    record("SimSolve with its defaults, 3 seeds", "within {:.1%}, in {:,.0f} experiments and {:.1f} s".format(*theirs))


def test_wild_cluster(race, times):
    workload = "a restricted wild bootstrap, 12 clusters of 20, B=999"
    population = covsim.populations.LinearModel(cluster_size=20, slope=0)
    keys = {"population": population, "statistic": "ols", "terms": "x", "method": "wild_cluster", "n": 240, "B": 999}
    race(workload, "covsim", lambda count: covsim.run(**keys, experiments=count, workers=1).summary, least=100)

    def theirs(count):
        for _ in range(count):
            data = pd.DataFrame({name: x[0] for name, x in population.draw(RNG, 1, 240).items()})
            model = sm.OLS(data.y, sm.add_constant(data[["x"]]))
            wildboottest(model, 999, data.cluster.astype(int), "x", parallel=False, show=False)

    theirs(1)
    started = time.perf_counter()
    theirs(20)
    times[workload]["wildboottest"] = (time.perf_counter() - started) / 20
