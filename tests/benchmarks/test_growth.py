"""Each feature at a usual size and at ten times that, through the command and through Python."""

import shutil
from functools import partial
from pathlib import Path

import jobs
import pytest

from covsim import populations

POOLING = "population=jobs:trials method=jobs:fixed,jobs:unweighted truth=0.5 n=10"
TWO_GROUPS = "population=two_groups population.two_groups.second.mean=0.5 statistic=mean_difference"
MEDIATION = "population=jobs:chain statistic=jobs:indirect truth=0.2 method=bca B=999"
CLUSTERS = "population=linear_model population.linear_model.cluster_size=10 statistic=ols terms=x B=999"
MIXED = "statistic=logistic_mixed group=group"
# By what grows: its usual size, the command, and any table that the command reads.
JOBS = {
    "estimators, experiments": (10_000, f"run {POOLING} experiments=SIZE", None),
    "estimators, settings": (20, f"run {POOLING} population.trials.tau=range(0,SIZE) experiments=200", None),
    "estimators, terms": (50, "run population=jobs:effects method=jobs:shrunken n=SIZE experiments=1000", None),
    "a measure, experiments": (10_000, f"run {POOLING} measure.median_bias=jobs:median_bias experiments=SIZE", None),
    "timeout, experiments": (10_000, f"run {POOLING} timeout=5 experiments=SIZE", None),
    "tests, n": (40, f"run {TWO_GROUPS} method=t_test,permutation,bootstrap_t B=999 n=SIZE experiments=2000", None),
    "wild_cluster, clusters": (120, f"run {CLUSTERS} method=wild_cluster n=SIZE experiments=2000", None),
    "solve, settings": (
        2,
        f"solve {TWO_GROUPS} population.two_groups.first.sd=range(1,SIZE.5,1) method=t_test between=20,9000 "
        "target.rejection=0.8",
        None,
    ),
    "compiled, experiments": (300, f"run {MEDIATION} n=50 experiments=SIZE", None),
    "compiled, n": (50, f"run {MEDIATION} n=SIZE experiments=300", None),
    "auc and f1, n": (100, "run population=classifier statistic=auc,f1 method=bca B=999 n=SIZE experiments=1000", None),
    "gini, n": (100, "run population=gamma statistic=gini,trimmed_mean method=bca B=999 n=SIZE experiments=1000", None),
    "score, rows": (200_000, "score rows.csv truth=0.5 by=dgm", lambda rows: jobs.outcomes(rows, 5)),
    "score, settings": (50, "score rows.csv truth=0.5 by=dgm", lambda count: jobs.outcomes(2000 * count, count)),
    "export, experiments": (10_000, "export population=gamma statistic=mean n=25 experiments=SIZE out=samples", None),
    "audit, B": (999, "audit jobs:percentile like=percentile statistic=mean n=20 B=SIZE", None),
    "baseline, settings": (
        10,
        f"check {POOLING} population.trials.tau=range(0,SIZE) experiments=500 baseline=b.tsv update=true",
        None,
    ),
    "interval, rows": (10_000, "interval rows.csv column=cost", jobs.costs),
    "interval, clusters": (10_000, "interval rows.csv column=cost cluster=site", jobs.costs),
    "interval, compressed": (300_000, "interval rows.csv.gz column=cost method=t", jobs.costs),
    "calibrate, rows": (40, "interval rows.csv column=cost calibrate=true", jobs.costs),
    "predictive, groups": (
        20,
        f"interval rows.csv {MIXED}",
        lambda groups: jobs.drawn(populations.MixedModel(groups=groups), 20 * groups),
    ),
}
IN_PYTHON = """
import sys, covsim
verb, *words = sys.argv[1:]
first = [] if "=" in words[0] else [words.pop(0)]
print(getattr(covsim, verb)(*first, overrides=words))
"""


@pytest.mark.parametrize("name", JOBS)
def test_growth(record, command, python, monkeypatch, name):
    usual, line, table = JOBS[name]
    figures = {"command": [], "Python": []}
    for size in (usual, 10 * usual):
        words = line.replace("SIZE", str(size)).split()
        for how, run in (("Python", partial(python, "-c", IN_PYTHON)), ("command", command)):
            folder = Path(f"{how}-{size}")
            folder.mkdir()
            with monkeypatch.context() as inside:
                inside.chdir(folder)
                shutil.copy(jobs.__file__, ".")
                if table:
                    table(size).to_csv(words[1], index=False)
                figures[how].append("{:.1f} s, {:.0f} MB".format(*run(*words)))
    record(f"{name} from {usual:,}", "; ".join(f"{how} {' to '.join(both)}" for how, both in figures.items()))
