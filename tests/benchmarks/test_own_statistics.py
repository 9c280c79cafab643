"""Statistics as analysts write them, against a loop over `scipy.stats.bootstrap`: BCa with B=999."""

import time

import analysts
import numpy as np
import pytest
from scipy import stats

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

    count = 20 if function is analysts.binned_entropy else 500  # enough to be compiled, where it can be
    ours(count)
    return seconds_each(theirs, 3) / seconds_each(ours, count)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("n", [50, 500])
def test_own_statistics(record, n):
    ratios = {f.__name__: times_as_fast(f, n) for f in analysts.OF_ONE_COLUMN + analysts.OF_TWO_COLUMNS}
    each = ", ".join(f"{name} {ratios[name]:.3g}" for name in sorted(ratios, key=ratios.get))
    record(f"own statistics, n={n}", f"a median of {np.median(list(ratios.values())):.3g} times SciPy's rate; {each}")
