"""Every built-in at sizes that nothing was tuned to, through Python and through the command, beside `by_hand`."""

import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import yaml
from by_hand import CASES

import covsim

HERE = Path(__file__).parent
SIZES = [(7, 49), (7, 20_000), (333, 49), (333, 20_000), (50_000, 49)]
pytestmark = pytest.mark.filterwarnings("ignore")


def seconds_each(run, least):
    run(1)
    count = 1
    while True:
        started = time.process_time()
        run(count)
        if (seconds := time.process_time() - started) > least:
            return seconds / count
        count = max(count + 1, int(count * min(1.5 * least / seconds, 30)))


@pytest.mark.parametrize("name", CASES)
def test_through_python_on_one_core(record, name):
    case, ratios = CASES[name], []
    for n, B in SIZES if case.resamples else SIZES[::2]:
        if "expenditure" in name and n > 13_000:  # it has no more rows
            continue
        run = partial(covsim.run, **case.keys, n=n, B=B, workers=1)
        ours = seconds_each(lambda count: run(experiments=count).summary, 0.3)  # noqa: B023
        ratios.append(f"{seconds_each(partial(case.run, n=n, B=B), 0.12) / ours:.2f}x ({n}, {B})")
    record(name, "; ".join(ratios))


def as_text(value):
    if isinstance(value, np.ndarray):
        np.savetxt("rows.csv", value, header="x", comments="")
        return {"rows": {"path": "rows.csv"}}
    return f"{HERE / 'by_hand'}:{value.__name__}" if callable(value) else value


def whole_programs(command, keys, name, n, B, experiments):
    """Seconds for covsim with its report, on all cores; and for a script that only computes."""
    study = {key: as_text(value) for key, value in keys.items()} | {"n": n, "B": B, "experiments": experiments}
    Path("study.yaml").write_text(yaml.safe_dump(study))
    ours = command("run", "study.yaml")[0]
    if name is None:
        return f"{ours:.1f} s"
    started = time.perf_counter()
    script = f"from by_hand import CASES; CASES[{name!r}].run({experiments}, {n}, {B})"
    subprocess.run([sys.executable, "-W", "ignore", "-c", script], cwd=HERE, check=True)
    return f"{ours:.1f} s, by hand {time.perf_counter() - started:.1f} s"


@pytest.mark.parametrize("name", CASES)
def test_a_small_study_through_the_command(record, command, name):
    covsim.run(**CASES[name].keys, n=333, B=49, experiments=1)  # to compile
    record(f"{name}, 100 experiments", whole_programs(command, CASES[name].keys, name, 333, 49, 100))


@pytest.mark.parametrize(
    ("population", "statistic", "scheme", "n"),
    [
        ("pk_trial", "population_pk", "cluster", 7),
        ({"hospitals": {"hospitals": 7, "indicators": 3}}, {"league_table": {"formula": "~ age"}}, "stratified", 333),
        ({"hospitals": {"hospitals": 7}}, {"logistic_mixed": {"formula": "y1 ~ age + severity"}}, "stratified", 333),
    ],
)
def test_models_that_nobody_writes_by_hand(record, command, population, statistic, scheme, n):
    keys = {"population": population, "statistic": statistic, "scheme": scheme, "method": "percentile"}
    covsim.run(**keys, n=n, B=49, experiments=1)
    record(f"{statistic}, 100 experiments", whole_programs(command, keys, None, n, 49, 100))


@pytest.mark.parametrize(
    ("name", "n", "B", "experiments"),
    [
        ("method bca", 7, 49, 10**6),
        ("method bca", 333, 20_000, 1000),
        ("method bca", 50_000, 49, 2000),
        ("population normal, t", 7, 49, 10**6),
        ("population normal, t", 333, 49, 10**6),
        ("population normal, t", 50_000, 49, 30_000),
        ("scheme bayesian", 333, 20_000, 500),
        ("statistic mean_difference", 50_000, 49, 2000),
        ("your statistic, cheap", 333, 20_000, 500),
    ],
)
def test_a_large_study_through_the_command(record, command, name, n, B, experiments):
    figures = whole_programs(command, CASES[name].keys, name, n, B, experiments)
    record(f"{name}, n={n}, B={B}, {experiments} experiments", figures)
