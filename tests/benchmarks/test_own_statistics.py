"""Statistics as analysts write them, against a loop over `scipy.stats.bootstrap`: BCa with B=999."""

import time

import analysts
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

import covsim

RNG = np.random.default_rng(1)


def pairs(n, rng):
    x = rng.lognormal(0, 0.6, n)
    return {"x": x, "y": x + rng.normal(size=n)}


def seconds_each(run, count, seconds=0.6):
    """Over at least that many seconds, once it is warm."""
    while True:
        started = time.perf_counter()
        run(count)
        if (took := time.perf_counter() - started) > seconds:
            return took / count
        count = int(count * min(1.3 * seconds / took, 10)) + 1


def times_as_fast(function, n):
    is_paired = function in analysts.OF_TWO_COLUMNS
    first = function(*(pairs(n, RNG).values() if is_paired else [RNG.lognormal(0, 0.6, n)]))
    is_dict = isinstance(first, dict)
    truth = [1.0] * len(first) if is_dict or np.ndim(first) else 1.0
    population = pairs if is_paired else {"lognormal": {"sigma": 0.6}}

    def ours(count):
        keys = {"population": population, "statistic": function, "truth": truth, "method": "bca", "n": n, "B": 999}
        return covsim.run(**keys, experiments=count, workers=1).summary

    def theirs(count):
        statistic = (lambda *data: list(function(*data).values())) if is_dict else function
        for _ in range(count):
            data = tuple(pairs(n, RNG).values()) if is_paired else (RNG.lognormal(0, 0.6, n),)
            stats.bootstrap(data, statistic, n_resamples=999, paired=is_paired, rng=RNG)

    ours(20 if function is analysts.binned_entropy else 300)  # enough to be compiled, where it can be
    return seconds_each(theirs, 3) / seconds_each(ours, 20)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("n", [50, 500])
def test_own_statistics(record, n):
    ratios = {f.__name__: times_as_fast(f, n) for f in analysts.OF_ONE_COLUMN + analysts.OF_TWO_COLUMNS}
    each = ", ".join(f"{name} {ratios[name]:.3g}" for name in sorted(ratios, key=ratios.get))
    record(f"own statistics, n={n}", f"a median of {np.median(list(ratios.values())):.3g} times SciPy's rate; {each}")


def spearman(x, y, axis=-1):
    x, y = (stats.rankdata(column, axis=axis) - (column.shape[axis] + 1) / 2 for column in (x, y))
    return (x * y).sum(axis) / np.sqrt((x * x).sum(axis) * (y * y).sum(axis))


def gini(x, axis=-1):
    n = x.shape[axis]
    return np.sort(x, axis) @ (2 * np.arange(1, n + 1) - n - 1) / (n * x.sum(axis))


def labels_and_scores(n):
    labels = (RNG.random(n) < 0.3).astype(int)
    return labels, RNG.normal(size=n) + 1.2 * labels - 0.6


BUILT_IN = {
    "auc": ("classifier", labels_and_scores, metrics.roc_auc_score),
    "f1": ("classifier", labels_and_scores, lambda labels, scores: metrics.f1_score(labels, scores > 0)),
    "spearman": ("bivariate_normal", lambda n: tuple(pairs(n, RNG).values()), spearman),
    "gini": ("lognormal", lambda n: (RNG.lognormal(size=n),), gini),
}


@pytest.mark.parametrize("who", ["covsim", "SciPy loop"])
@pytest.mark.parametrize("name", BUILT_IN)
def test_brought_statistics(race, name, who):
    population, draw, function = BUILT_IN[name]

    def run(count):
        if who == "covsim":
            keys = {"population": population, "statistic": name, "method": "bca", "n": 200, "B": 999}
            return covsim.run(**keys, experiments=count, workers=1).summary
        return [stats.bootstrap(draw(200), function, n_resamples=999, paired=True, rng=RNG) for _ in range(count)]

    race(f"{name}, n=200, B=999", who, run)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("who", ["covsim", "iloc"])
@pytest.mark.parametrize("n", [50, 500, 5000])
def test_handing_over_a_frame(race, n, who):
    frame = pd.DataFrame(pairs(n, RNG) | {"arm": RNG.choice(["drug", "placebo"], n)})

    def run(count):
        if who == "covsim":
            return covsim.interval(frame, statistic=lambda data: 1.0, method="percentile", B=count, workers=1)
        return [len(frame.iloc[RNG.integers(n, size=n)]) for _ in range(count)]

    race(f"a resample as a DataFrame, n={n}", who, run, least=999)
