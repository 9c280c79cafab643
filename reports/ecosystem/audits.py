"""Audits of twelve libraries. `python audits.py [LIBRARY ...]` writes their rows of summary.csv."""

import sys
from collections.abc import Iterator
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy import stats
lazy import confidenceinterval
lazy import mlxtend.evaluate
lazy import pingouin
lazy import scikits.bootstrap
lazy from astropy.stats import binom_conf_interval, jackknife_stats
lazy from dabest._stats_tools import confint_1group, confint_2group_diff
lazy from foostrap import foostrap
lazy from seaborn._statistics import EstimateAggregator
lazy from statsmodels.stats.weightstats import CompareMeans

import covsim
from covsim import adapters
from covsim.contracts import Floats, UserFunction

SUMMARY = Path(__file__).with_name("summary.csv")
IN_A_LOOP = {"level": 0.95, "experiments": 100}  # for a library that draws each resample by itself, and so is slow
PROPORTION = {"statistic": "proportion"}


class Job(NamedTuple):
    """One audit."""

    library: str
    title: str
    function: UserFunction
    like: str
    keys: dict[str, object] = {}


def seed_from(rng: Generator) -> int:
    return int(rng.integers(2**31))


def scipy_welch(a: Floats, b: Floats, level: float) -> ArrayLike:
    return stats.ttest_ind(a, b, equal_var=False).confidence_interval(level)


def scipy_wilson(x: Floats, level: float) -> ArrayLike:
    return stats.binomtest(int(x.sum()), len(x)).proportion_ci(level, "wilson")


def statsmodels_welch(a: Floats, b: Floats, level: float) -> ArrayLike:
    return CompareMeans.from_data(a, b).tconfint_diff(1 - level, usevar="unequal")


def pingouin_bootci(x: Floats, level: float, B: int, rng: Generator, **keys: int) -> ArrayLike:
    return pingouin.compute_bootci(x, func="mean", confidence=level, n_boot=B, seed=seed_from(rng), **keys)


def pingouin_esci(x: Floats, y: Floats, level: float) -> ArrayLike:
    return pingouin.compute_esci(np.corrcoef(x, y)[0, 1], len(x), eftype="r", confidence=level, decimals=16)


def seaborn_errorbar(x: Floats, level: float, B: int, rng: Generator) -> ArrayLike:
    """What `barplot`, `pointplot` and `lineplot` call."""
    found = EstimateAggregator("mean", ("ci", 100 * level), n_boot=B, seed=rng)(pd.DataFrame({"y": x}), "y")
    return found["ymin"], found["ymax"]


def scikits_ci(x: Floats, level: float, B: int, rng: Generator, statfunction: UserFunction = np.mean) -> ArrayLike:
    return scikits.bootstrap.ci(x, statfunction, 1 - level, B, seed=rng)


def mlxtend_bootstrap(x: Floats, level: float, B: int, rng: Generator) -> ArrayLike:
    return mlxtend.evaluate.bootstrap(x, np.mean, B, level, seed=seed_from(rng))[2]


def astropy_binomial(x: Floats, level: float, interval: str) -> ArrayLike:
    return binom_conf_interval(int(x.sum()), len(x), level, interval)


def astropy_jackknife(x: Floats, level: float) -> ArrayLike:
    return jackknife_stats(x, np.mean, level)[3]


def foostrap_ci(x: Floats, level: float, B: int, rng: Generator, of: str) -> ArrayLike:
    return foostrap(x, statistic=of, boot_samples=B, conf_lvl=level, random_state=seed_from(rng), parallel=False).ci


def dabest_one_group(x: Floats, level: float, B: int, rng: Generator) -> ArrayLike:
    found = confint_1group.summary_ci_1group(x, np.mean, B, 1 - level, seed_from(rng))
    return found["bca_ci_low"], found["bca_ci_high"]


def dabest_two_groups(test: Floats, control: Floats, level: float, B: int, rng: Generator) -> ArrayLike:
    """The steps by which `TwoGroupsEffectSize` gets `bca_low` and `bca_high`, without its slow permutation test."""
    steps, arguments = confint_2group_diff, (control, test, None, "mean_diff")
    replicates = np.sort(steps.compute_bootstrapped_diff(*arguments, B, seed_from(rng)))
    acceleration = steps._calc_accel(steps.compute_meandiff_jackknife(*arguments))
    bias = steps.compute_meandiff_bias_correction(replicates, test.mean() - control.mean())
    return replicates[list(steps.compute_interval_limits(bias, acceleration, B, 100 * level))]


def predictions(n: int, rng: Generator) -> dict[str, ArrayLike]:
    """Two classes, in the shares 0.6 and 0.4, of which 0.8 are predicted rightly."""
    label = rng.random(n) < 0.4
    return {"label": label.astype(int), "predicted": (label ^ (rng.random(n) < 0.2)).astype(int)}


def f1(label: Floats, predicted: Floats, axis: int = -1) -> Floats:
    return 2 * (label * predicted).sum(axis) / (label + predicted).sum(axis)


def macro_recall(label: Floats, predicted: Floats, axis: int = -1) -> Floats:
    return sum(np.mean(predicted == one, axis, where=label == one) for one in (0, 1)) / 2


def of_predictions(label: Floats, predicted: Floats, level: float, score: str, average: str) -> ArrayLike:
    return getattr(confidenceinterval, score)(label, predicted, level, average)[1]


def accuracy(x: Floats, level: float) -> ArrayLike:
    return confidenceinterval.accuracy_score(np.ones(len(x)), x, level)[1]


def delong(label: Floats, score: Floats, level: float) -> ArrayLike:
    return confidenceinterval.roc_auc_score(label.astype(int), score, level)[1]


def jobs() -> Iterator[Job]:
    """In the order of the report."""
    for method in ("percentile", "basic", "BCa"):
        yield Job("scipy", f"bootstrap, {method}", partial(adapters.scipy, method=method), method.lower())
    for statistic in ("median", "correlation"):
        yield Job("scipy", f"bootstrap, BCa, {statistic}", adapters.scipy, "bca", {"statistic": statistic})
    yield Job("scipy", "ttest_ind, Welch", scipy_welch, "t")
    yield Job("scipy", "binomtest, wilson", scipy_wilson, "wilson", PROPORTION)
    yield Job("statsmodels", "tconfint_mean", adapters.statsmodels_mean, "t")
    yield Job("statsmodels", "tconfint_diff, unequal", statsmodels_welch, "t")
    for method, like in {
        "normal": "wald",
        "wilson": "wilson",
        "beta": "clopper_pearson",
        "jeffreys": "jeffreys",
    }.items():
        function = partial(adapters.statsmodels_proportion, method=method)
        yield Job("statsmodels", f"proportion_confint, {method}", function, like, PROPORTION)
    yield Job("arch", "IIDBootstrap.conf_int, bca", adapters.arch, "bca", IN_A_LOOP | {"statistic": np.mean})
    yield Job("resample", "confidence_interval, bca", adapters.resample, "bca", IN_A_LOOP | {"statistic": np.mean})
    yield Job("pingouin", "compute_bootci", pingouin_bootci, "bca")
    yield Job("pingouin", "compute_bootci, decimals=20", partial(pingouin_bootci, decimals=20), "bca")
    yield Job("pingouin", "compute_esci, r, decimals=16", pingouin_esci, "fisher_z", {"statistic": "correlation"})
    yield Job("seaborn", "errorbar=ci", seaborn_errorbar, "percentile", IN_A_LOOP)
    yield Job("scikits.bootstrap", "ci", scikits_ci, "bca", IN_A_LOOP)
    median = partial(scikits_ci, statfunction=np.median)
    yield Job("scikits.bootstrap", "ci, median", median, "bca", IN_A_LOOP | {"statistic": "median"})
    yield Job("mlxtend", "evaluate.bootstrap", mlxtend_bootstrap, "percentile", IN_A_LOOP)
    for interval in ("wilson", "jeffreys", "wald"):
        function = partial(astropy_binomial, interval=interval)
        yield Job("astropy", f"binom_conf_interval, {interval}", function, interval, PROPORTION)
    yield Job("astropy", "jackknife_stats, mean", astropy_jackknife, "z")
    yield Job("foostrap", "foostrap, mean", partial(foostrap_ci, of="mean"), "bca")
    yield Job("foostrap", "foostrap, median", partial(foostrap_ci, of="quantile"), "bca", {"statistic": "median"})
    yield Job("dabest", "summary_ci_1group", dabest_one_group, "bca", IN_A_LOOP)
    yield Job("dabest", "mean_diff, BCa", dabest_two_groups, "bca", IN_A_LOOP)
    yield Job("confidenceinterval", "accuracy_score", accuracy, "wilson", PROPORTION)
    yield Job("confidenceinterval", "roc_auc_score", delong, "z", {"statistic": "auc"})
    for score, average, statistic in [("f1_score", "binary", f1), ("recall_score", "macro", macro_recall)]:
        keys = {"statistic": statistic, "population": predictions, "n": [60, 201]}
        function = partial(of_predictions, score=score, average=average)
        yield Job("confidenceinterval", f"{score}, {average}", function, "normal", keys)


def row_of(job: Job) -> dict[str, object]:
    """Of summary.csv."""
    verdict = covsim.audit(job.function, like=job.like, **job.keys)
    print(f"{job.library}: {job.title}\n{verdict}", flush=True)
    return {
        "library": job.library,
        "version": metadata.version(job.library),
        "function": job.title,
        "against": verdict.against,
        "passed": verdict.passed,
        "causes": "; ".join(verdict.causes),
        "faults": " | ".join(fault.text for fault in verdict.faults),
        "notes": " | ".join(one.text for one in verdict.findings if not one.fails and one.check != "truth"),
        "checked": "; ".join(verdict.checked),
        **verdict.settings,
    }


def main(libraries: list[str]) -> None:
    """For those libraries, or for all."""
    rows = [row_of(job) for job in jobs() if job.library in libraries or not libraries]
    earlier = pd.read_csv(SUMMARY).to_dict("records") if libraries and SUMMARY.exists() else []
    by_title = {(row["library"], row["function"]): row for row in (*earlier, *rows)}
    pd.DataFrame([by_title[job[:2]] for job in jobs() if job[:2] in by_title]).to_csv(SUMMARY, index=False)


if __name__ == "__main__":
    main(sys.argv[1:])
