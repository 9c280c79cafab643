"""Whole experiments, against what people use now: sample, replicates, three intervals, coverage."""

import timeit
from functools import partial

import bootstrap_ci
import numpy as np
import pytest
from arch.bootstrap import CircularBlockBootstrap, StationaryBootstrap
from foostrap import foostrap
from scipy import stats

import covsim

RNG = np.random.default_rng(1)
METHODS = ["normal", "percentile", "bca"]


def ours(count, **keys):
    return covsim.run(**{"population": "normal", "method": METHODS, "workers": 1, "experiments": count} | keys).summary


def correlation(x, y, axis=-1):
    x, y = x - x.mean(axis, keepdims=True), y - y.mean(axis, keepdims=True)
    return (x * y).sum(axis) / np.sqrt((x * x).sum(axis) * (y * y).sum(axis))


def q95(x, axis=-1):
    return np.quantile(x, 0.95, axis=axis)


PLAIN = {
    "mean": np.mean,
    "median": np.median,
    "sd": partial(np.std, ddof=1),
    "quantile": q95,
    "correlation": correlation,
}


def by_scipy(data, function, B):
    result = stats.bootstrap(data, function, n_resamples=B, paired=len(data) > 1, vectorized=True, axis=-1, rng=RNG)
    percentile = np.quantile(result.bootstrap_distribution, [0.025, 0.975], axis=-1)
    return result.confidence_interval, percentile, function(*data, axis=-1) + 1.96 * result.standard_error


def scipy_loop(count, statistic, n, B, draw=RNG.standard_normal):
    return [
        by_scipy(tuple(draw(size=(1 + (statistic == "correlation"), n))), PLAIN[statistic], B) for _ in range(count)
    ]


def scipy_batched(count, statistic, n, B, step):
    for done in range(0, count, step):
        data = RNG.normal(size=(1 + (statistic == "correlation"), min(step, count - done), n))
        by_scipy(tuple(data), PLAIN[statistic], B)


def best_batch(statistic, n, B):
    """A batch shares its indices, so larger is quicker until it leaves the cache. SciPy gets its best."""
    steps = {max(1, values // (n * max(B, n))) for values in (2**20, 2**22, 2**24)}
    return min(
        steps, key=lambda s: min(timeit.repeat(partial(scipy_batched, s, statistic, n, B, s), number=1, repeat=2)) / s
    )


def by_foostrap(count, statistic, n, B):
    name = {"median": "quantile", "correlation": "pearson"}.get(statistic, statistic)
    for _ in range(count):
        x = RNG.normal(size=(n, 2) if statistic == "correlation" else n)
        replicates = foostrap(x, statistic=name, boot_samples=B, parallel=False, random_state=RNG).boot_samples
        np.quantile(replicates, [0.025, 0.975]), replicates.std()


def by_covsim(count, statistic, n, B):
    ours(
        count, population="bivariate_normal" if statistic == "correlation" else "normal", statistic=statistic, n=n, B=B
    )


CONTESTANTS = {"covsim": by_covsim, "SciPy loop": scipy_loop, "SciPy batched": scipy_batched, "foostrap": by_foostrap}


@pytest.mark.parametrize("who", CONTESTANTS)
@pytest.mark.parametrize(
    ("statistic", "n", "B"),
    [("mean", 25, 2000), ("mean", 200, 1000), ("mean", 5000, 1000), ("correlation", 50, 2000), ("median", 200, 1000)],
)
def test_main(race, statistic, n, B, who):
    batch = {"step": best_batch(statistic, n, B)} if who == "SciPy batched" else {}
    run = partial(CONTESTANTS[who], statistic=statistic, n=n, B=B, **batch)
    race(f"{statistic}, n={n}, B={B}", who, run, least=batch.get("step", 1))


@pytest.mark.parametrize("who", ["covsim", "SciPy loop"])
def test_grid(race, who):
    def grid(count):
        if who == "covsim":
            chosen = ["mean", "sd", "median", {"quantile": {"q": 0.95}}]
            return ours(
                count, population=["normal", "exponential", "lognormal"], statistic=chosen, n=[16, 64, 256], B=1000
            )
        draws = (RNG.normal, RNG.exponential, RNG.lognormal)
        return [scipy_loop(count, s, n, 1000, draw) for draw in draws for s in list(PLAIN)[:4] for n in (16, 64, 256)]

    race("grid of 36", who, grid, least=1000 if who == "covsim" else 1)


@pytest.mark.parametrize("who", ["covsim", "bootstrap-ci"])
@pytest.mark.parametrize("n", [32, 200])
@pytest.mark.parametrize(("statistic", "function"), [("mean", np.mean), ("sd", np.std), ("median", np.median)])
def test_double(race, statistic, function, n, who):
    def double(count):
        if who == "covsim":
            return ours(count, statistic=statistic, n=n, B=1000, method={"double": {"inner": 1000}})
        for _ in range(count):
            bootstrap = bootstrap_ci.Bootstrap(RNG.normal(size=n), function, use_jit=True)
            bootstrap.ci([0.025, 0.975], "one", "double", nr_bootstrap_samples=1000)

    race(f"double, {statistic}, n={n}", who, double)


N, B = 200, 1000


def blocks(kind):
    return lambda x: kind(6, x, seed=RNG).apply(np.mean, B)


def within(x):
    return sum(part[RNG.integers(len(part), size=(B, len(part)))].sum(axis=1) for part in (x[:80], x[80:])) / N


# For each: the study's keys, and the quickest plain way to the replicates of one sample.
OTHERS = {
    "stratified": ({"population": "two_groups", "statistic": "mean_difference"}, within),
    "cluster": (
        {"population": "clustered", "scheme": "cluster"},
        lambda x: x.reshape(-1, 5).mean(1)[RNG.integers(40, size=(B, 40))].mean(1),
    ),
    "parametric": ({"scheme": "parametric"}, lambda x: x.mean() + x.std() * RNG.standard_normal((B, N)).mean(1)),
    "bayesian": ({"scheme": "bayesian"}, lambda x: (w := RNG.standard_exponential((B, N))) @ x / w.sum(1)),
    "smoothed": (
        {"scheme": "smoothed"},
        lambda x: (x[RNG.integers(N, size=(B, N))] + 0.3 * RNG.standard_normal((B, N))).mean(1),
    ),
    "m_out_of_n": ({"scheme": "m_out_of_n"}, lambda x: x[RNG.integers(N, size=(B, 35))].mean(1)),
    "circular_block, against arch": ({"scheme": "circular_block"}, blocks(CircularBlockBootstrap)),
    "stationary, against arch": ({"scheme": "stationary"}, blocks(StationaryBootstrap)),
    "proportion": (
        {"population": "bernoulli", "statistic": "proportion"},
        lambda x: RNG.binomial(N, (x > 0).mean(), B) / N,
    ),
    "trimmed_mean": (
        {"statistic": "trimmed_mean"},
        lambda x: np.sort(x[RNG.integers(N, size=(B, N))])[:, 40:160].mean(1),
    ),
    "skewness": ({"statistic": "skewness"}, lambda x: stats.skew(x[RNG.integers(N, size=(B, N))], axis=1)),
    "a user's mean": (
        {"statistic": np.mean, "truth": 0},
        lambda x: stats.bootstrap((x,), np.mean, n_resamples=B, method="percentile").bootstrap_distribution,
    ),
}


@pytest.mark.parametrize("who", ["covsim", "plain"])
@pytest.mark.parametrize("name", OTHERS)
def test_schemes_and_statistics(race, name, who):
    keys, plain = OTHERS[name]

    def run(count):
        if who == "covsim":
            return ours(count, **{"statistic": "mean", "method": "percentile", "n": N, "B": B} | keys)
        return [np.quantile(plain(RNG.normal(size=N)), [0.025, 0.975]) for _ in range(count)]

    race(f"{name}, n={N}, B={B}", who, run)


@pytest.mark.parametrize("who", ["covsim", "the function alone"])
def test_around_user_code(race, who):
    def mine(sample, level, rng):
        return sample[0], sample[0] + level

    x = RNG.normal(size=30)
    alone = lambda count: [mine(x, 0.95, RNG) for _ in range(count)]  # noqa: E731
    race("a user's method, n=30", who, partial(ours, statistic="mean", n=30, method=mine) if who == "covsim" else alone)
