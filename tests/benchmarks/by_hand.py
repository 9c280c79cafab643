"""For every built-in, the plain code that would otherwise be written, with the keys of the same study.

A bootstrap is a loop over experiments, vectorised over resamples. A formula is vectorised over experiments too.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import optimize, special, stats

RNG = np.random.default_rng(1)
TAILS, Z = np.array([0.025, 0.975]), stats.norm.ppf([[0.025], [0.975]])
COSTS = stats.gengamma.ppf((np.arange(13_000) + 0.5) / 13_000, 1.056086, 0.499343, scale=1.056591)
RISKS = RNG.beta(1, 8, 913)
USUAL = {"population": "normal", "statistic": "mean", "method": "percentile"}


class Case(NamedTuple):
    keys: dict
    run: Callable  # of the number of experiments, n and B
    resamples: bool = True


def looped(draw, limits, **keys):
    return Case(USUAL | keys, lambda count, n, B: [limits(draw(n), B) for _ in range(count)])


def batched(draw, limits, **keys):
    def run(count, n, B):
        step = max(1, 2**20 // n)
        for done in range(0, count, step):
            low, high = limits(draw((min(step, count - done), n)))
            np.mean((low <= 0) & (high >= 0)), np.mean(high - low)

    return Case(USUAL | keys, run, resamples=False)


def rows(n, B):
    return RNG.integers(n, size=(B, n))


def percentile(replicates):
    return lambda data, B: np.quantile(replicates(data, B), TAILS, axis=0)


def by_case(statistic):
    """The data are one column, or a tuple of them."""

    def replicates(data, B):
        columns = data if isinstance(data, tuple) else (data,)
        drawn = rows(len(columns[0]), B)
        return statistic(*(column[drawn] for column in columns))

    return replicates


normal = RNG.standard_normal
mean, sd = partial(np.mean, axis=-1), partial(np.std, axis=-1, ddof=1)
means = by_case(mean)


def pairs(size):
    x = normal(size)
    return x, 0.5 * x + 0.75**0.5 * normal(size)


def patients(size):
    risk = RNG.choice(RISKS, size)
    return RNG.random(size) < risk, risk


def coins(size):
    return RNG.random(size) < 0.5


def correlation(x, y):
    x, y = x - x.mean(-1, keepdims=True), y - y.mean(-1, keepdims=True)
    return (x * y).sum(-1) / np.sqrt((x * x).sum(-1) * (y * y).sum(-1))


def ratio(x, y):
    return x.sum(-1) / y.sum(-1)


def t(x):
    return mean(x) + stats.t.ppf(TAILS[:, None], x.shape[-1] - 1) * sd(x) / x.shape[-1] ** 0.5


def each_row(draw):
    return lambda size: draw(size) if np.ndim(size) == 0 else np.array([draw(size[1]) for _ in range(size[0])])


def clustered(size):
    shared = normal((*np.atleast_1d(size)[:-1], -(-np.atleast_1d(size)[-1] // 5))).repeat(5, -1)
    return 0.3**0.5 * shared[..., : np.atleast_1d(size)[-1]] + 0.7**0.5 * normal(size)


def ar1(size):
    from scipy.signal import lfilter

    return lfilter([1], [1, -0.5], normal(size) * 0.75**0.5)


POPULATIONS = {
    "normal": normal,
    "uniform": RNG.random,
    "exponential": RNG.standard_exponential,
    "lognormal": partial(RNG.lognormal, 0, 1),
    "gamma": partial(RNG.standard_gamma, 2),
    "laplace": partial(RNG.laplace, 0, 1),
    "beta": partial(RNG.beta, 2, 5),
    "student_t": partial(RNG.standard_t, 5),
    "poisson": partial(RNG.poisson, 1),
    "bernoulli": coins,
    "contaminated": lambda size: normal(size) * np.where(RNG.random(size) < 0.1, 5, 1),
    "zero_inflated": lambda size: RNG.lognormal(size=size) * (RNG.random(size) >= 0.3),
    "expenditure": each_row(lambda n: RNG.choice(COSTS, n, replace=False)),
    "clustered": clustered,
    "ar1": ar1,
    "logistic": partial(RNG.logistic, 0, 1),
}
CASES = {f"population {name}": looped(draw, percentile(means), population=name) for name, draw in POPULATIONS.items()}
CASES |= {f"population {name}, t": batched(draw, t, population=name, method="t") for name, draw in POPULATIONS.items()}
CASES["population of rows, t"] = batched(partial(RNG.choice, COSTS), t, population=COSTS, method="t")


def two_means(x, B):
    return means(x[len(x) // 2 :], B) - means(x[: len(x) // 2], B)


STATISTICS = {
    "median": ("normal", normal, by_case(partial(np.median, axis=-1))),
    "quantile": ("normal", normal, by_case(partial(np.quantile, q=0.5, axis=-1))),
    "trimmed_mean": ("normal", normal, by_case(partial(stats.trim_mean, proportiontocut=0.2, axis=-1))),
    "variance": ("normal", normal, by_case(partial(np.var, axis=-1, ddof=1))),
    "sd": ("normal", normal, by_case(sd)),
    "mean_over_sd": ("normal", normal, by_case(lambda x: mean(x) / sd(x))),
    "skewness": ("normal", normal, by_case(partial(stats.skew, axis=-1))),
    "proportion": ("bernoulli", coins, means),
    "oe_ratio": ("mortality", patients, by_case(ratio)),
    "correlation": ("bivariate_normal", pairs, by_case(correlation)),
    "ratio_of_means": ({"bivariate_normal": {"mean_y": 5}}, pairs, by_case(ratio)),
    "mean_difference": ("two_groups", normal, two_means),
}
CASES |= {
    f"statistic {name}": looped(draw, percentile(replicates), population=population, statistic=name)
    for name, (population, draw, replicates) in STATISTICS.items()
}


def least_squares(x, y):
    x = x - x.mean(-1, keepdims=True)
    slope = (x * y).sum(-1) / (x * x).sum(-1)
    return np.column_stack([mean(y), slope])


def glm(link):
    """Newton's method on all resamples at once; a loop over statsmodels would be far slower."""

    def fit(x, y):
        design, beta = np.stack([np.ones_like(x), x], -1), np.zeros((len(x), 2, 1))
        for _ in range(6):
            fitted = link((design @ beta)[..., 0])
            weighted = design * (fitted * (1 - fitted) if link is special.expit else fitted)[..., None]
            score = design.swapaxes(1, 2) @ (y - fitted)[..., None]
            beta += np.linalg.solve(weighted.swapaxes(1, 2) @ design + 1e-9 * np.eye(2), score)
        return beta[..., 0]

    return fit


def emax(x, e0, top, ec50):
    return e0 + top * x / (ec50 + x)


def curves(x, y):
    fit = lambda x, y: optimize.leastsq(lambda p: emax(x, *p) - y, [1, 10, 2], full_output=True)[0]  # noqa: E731
    return [fit(*one) for one in zip(x, y, strict=True)]


MODELS = {
    "ols": ("linear_model", pairs, least_squares),
    "logistic": ("logistic_model", lambda n: (x := normal(n), RNG.random(n) < special.expit(x)), glm(special.expit)),
    "poisson_regression": ("poisson_model", lambda n: (x := normal(n), RNG.poisson(np.exp(x / 2))), glm(np.exp)),
    "nonlinear": ("curve_model", lambda n: (x := np.linspace(0, 10, n), emax(x, 1, 10, 2) + normal(n) / 2), curves),
}
CASES |= {
    f"statistic {name}": looped(draw, percentile(by_case(fit)), population=population, statistic=name)
    for name, (population, draw, fit) in MODELS.items()
}


def by_stratum(data, B):
    died, risk = data
    strata = np.digitize(risk, np.quantile(RISKS, np.arange(1, 10) / 10))
    return sum(died[own][rows(own.sum(), B)].sum(1) for own in strata == np.unique(strata)[:, None]) / risk.sum()


def by_cluster(x, B):
    labels = np.arange(len(x)) // 5
    drawn = rows(labels[-1] + 1, B)
    return ratio(np.bincount(labels, x)[drawn], np.bincount(labels)[drawn])


def by_block(x, B):
    n, length = len(x), int(np.ceil(len(x) ** (1 / 3)))
    starts = RNG.integers(n, size=(B, -(-n // length), 1))
    return mean(x[(starts + np.arange(length)).reshape(B, -1)[:, :n] % n])


def by_stationary(x, B):
    n, places = len(x), np.arange(len(x))
    began = np.maximum.accumulate(np.where(RNG.random((B, n)) < n ** (-1 / 3), places, 0), axis=1)
    return mean(x[(np.take_along_axis(rows(n, B), began, 1) + places - began) % n])


def around_fit(errors):
    def replicates(data, B):
        design = np.column_stack([np.ones_like(data[0]), data[0]])
        solver = np.linalg.pinv(design)
        fitted = design @ (solver @ data[1])
        return (fitted + errors(data[1] - fitted, B)) @ solver.T

    return replicates


OLS = {"population": "linear_model", "statistic": "ols"}
SCHEMES = {
    "stratified": (patients, by_stratum, {"population": "mortality", "statistic": "oe_ratio"}),
    "cluster": (clustered, by_cluster, {"population": "clustered"}),
    "parametric": (normal, lambda x, B: mean(RNG.normal(x.mean(), x.std(), (B, len(x)))), {}),
    "bayesian": (normal, lambda x, B: RNG.dirichlet(np.ones(len(x)), B) @ x, {}),
    "smoothed": (normal, lambda x, B: mean(x[rows(len(x), B)] + RNG.normal(0, 0.3, (B, len(x)))), {}),
    "m_out_of_n": (normal, lambda x, B: mean(RNG.choice(x, (B, int(np.ceil(len(x) ** (2 / 3)))))), {}),
    "circular_block": (normal, by_block, {}),
    "stationary": (normal, by_stationary, {}),
    "residual": (pairs, around_fit(lambda e, B: e[rows(len(e), B)]), OLS),
    "wild": (pairs, around_fit(lambda e, B: e * RNG.choice([-1, 1], (B, len(e)))), OLS),
}
CASES |= {
    f"scheme {name}": looped(draw, percentile(replicates), scheme=name, **keys)
    for name, (draw, replicates, keys) in SCHEMES.items()
}


def corrected(x, B, accelerate):
    replicates, d = means(x, B), x - x.mean()
    z0, c = special.ndtri(np.mean(replicates < x.mean())), accelerate * (d**3).sum() / (6 * (d**2).sum() ** 1.5)
    return np.quantile(replicates, np.nan_to_num(special.ndtr(z0 + (z0 + Z) / (1 - c * (z0 + Z)))))


def studentized(x, B):
    drawn = x[rows(len(x), B)]
    return x.mean() - sd(x) * np.quantile((mean(drawn) - x.mean()) / sd(drawn), TAILS[::-1])


def studentized_slope(data, B):
    def with_hc3(x, y):
        x, y = x - x.mean(-1, keepdims=True), y - y.mean(-1, keepdims=True)
        squares = (x * x).sum(-1, keepdims=True)
        slope = (x * y).sum(-1, keepdims=True) / squares
        influence = x / squares * (y - slope * x) / (1 - 1 / x.shape[-1] - x * x / squares)
        return slope[..., 0], np.sqrt((influence**2).sum(-1))

    (slope, se), (slopes, ses) = with_hc3(*data), by_case(with_hc3)(data, B)
    return slope - se * np.quantile((slopes - slope) / ses, TAILS[::-1])


def studentized_wild(data, B):
    design = np.column_stack([np.ones_like(data[0]), data[0]])
    solver = np.linalg.pinv(design)
    room, fit = 1 - np.vecdot(design, solver.T), solver @ data[1]
    residuals = data[1] - design @ fit
    errors = residuals / np.sqrt(room) * RNG.choice([-1, 1], (B, len(design)))
    steps = errors @ solver.T
    se, ses = (np.sqrt(left**2 @ (solver / room).T ** 2) for left in (residuals, errors - steps @ design.T))
    return fit - se * np.quantile(steps / ses, TAILS[::-1], axis=0)


def double(x, B):
    drawn = x[rows(len(x), B)]
    return np.quantile(mean(drawn), np.quantile([np.mean(means(one, 49) < x.mean()) for one in drawn], TAILS))


def expanded(x, B):
    n = len(x)
    return np.quantile(means(x, B), special.ndtr(np.sqrt(n / (n - 1)) * special.stdtrit(n - 1, TAILS)))


def simultaneous(data, B):
    replicates = by_case(least_squares)(data, B)
    return replicates.std(0) * np.quantile(np.abs(stats.zscore(replicates)).max(1), 0.95)


BOOTSTRAPS = {
    "normal": lambda x, B: x.mean() + Z * sd(means(x, B)),
    "basic": lambda x, B: 2 * x.mean() - np.quantile(means(x, B), TAILS[::-1]),
    "expanded": expanded,
    "bc": partial(corrected, accelerate=False),
    "bca": partial(corrected, accelerate=True),
    "studentized": studentized,
}
CASES |= {f"method {name}": looped(normal, limits, method=name) for name, limits in BOOTSTRAPS.items()}
CASES["method double"] = looped(normal, double, method={"double": {"inner": 49}})
CASES["method simultaneous"] = looped(pairs, simultaneous, method="simultaneous", **OLS)
CASES["method studentized, ols, wild"] = looped(pairs, studentized_wild, method="studentized", scheme="wild", **OLS)
CASES["method studentized, ols"] = looped(pairs, studentized_slope, method="studentized", **OLS)


def abc(x):
    d, n = x - x.mean(-1, keepdims=True), x.shape[-1]
    squares = (d * d).sum(-1)
    c = (d * d * d).sum(-1) / (6 * squares**1.5)
    return mean(x) + np.sqrt(squares) / n * (c + Z) / (1 - c * (c + Z)) ** 2


def order_statistic(x):
    rank = int(stats.binom.ppf(0.025, x.shape[-1], 0.5))
    return np.sort(x)[:, [rank - 1, -rank]].T


def for_proportion(method):
    def limits(x):
        from statsmodels.stats.proportion import proportion_confint

        return proportion_confint(x.sum(-1), x.shape[-1], method=method)

    return coins, limits, {"population": "bernoulli", "statistic": "proportion"}


def for_deaths(limits):
    def of_totals(data):
        return limits(data[0].sum(-1), data[1].sum(-1), np.sqrt((data[1] * (1 - data[1])).sum(-1)))

    return patients, of_totals, {"population": "mortality", "statistic": "oe_ratio"}


FORMULAS = {
    "z": (normal, lambda x: mean(x) + Z * sd(x) / x.shape[-1] ** 0.5, {}),
    "log_z": (
        RNG.standard_exponential,
        lambda x: mean(x) * np.exp(Z * sd(x) / x.shape[-1] ** 0.5 / mean(x)),
        {"population": "exponential"},
    ),
    "oracle": (normal, lambda x: mean(x) + Z / x.shape[-1] ** 0.5, {}),
    "abc": (normal, abc, {}),
    "order_statistic": (normal, order_statistic, {"statistic": "median"}),
    "chi_square": (
        normal,
        lambda x: sd(x) * np.sqrt((x.shape[-1] - 1) / stats.chi2.isf(TAILS[:, None], x.shape[-1] - 1)),
        {"statistic": "sd"},
    ),
    "fisher_z": (
        pairs,
        lambda data: np.tanh(np.arctanh(correlation(*data)) + Z / (data[0].shape[-1] - 3) ** 0.5),
        {"population": "bivariate_normal", "statistic": "correlation"},
    ),
    "wald": for_proportion("normal"),
    "wilson": for_proportion("wilson"),
    "agresti_coull": for_proportion("agresti_coull"),
    "jeffreys": for_proportion("jeffreys"),
    "clopper_pearson": for_proportion("beta"),
    "oe_normal": for_deaths(lambda observed, expected, sd: (observed + Z * sd) / expected),
    "oe_log": for_deaths(lambda observed, expected, sd: observed / expected * np.exp(Z * sd / observed)),
    "poisson_exact": for_deaths(lambda seen, expected, _: stats.gamma.ppf(TAILS[:, None], [seen, seen + 1]) / expected),
}
CASES |= {
    f"method {name}": batched(draw, limits, method=name, **keys) for name, (draw, limits, keys) in FORMULAS.items()
}


def by_scipy(statistic, method):
    return lambda x, B: stats.bootstrap((x,), statistic, n_resamples=B, method=method, rng=RNG, batch=2**24 // len(x))


def cheap(x, axis=-1):
    return np.mean(x, axis=axis)


def costly(x, axis=-1):
    return np.median(np.abs(x - np.median(x, axis=axis, keepdims=True)), axis=axis)


def one_at_a_time(x):
    return x.max() - x.min()


def own_draw(n, rng):
    return rng.standard_normal(n)


def own_interval(sample, level):
    margin = 2 * sample.std() / len(sample) ** 0.5
    return sample.mean() - margin, sample.mean() + margin


def own_bootstrap(replicates, level):
    return np.quantile(replicates, TAILS)


CASES |= {
    f"your statistic, {f.__name__}": looped(normal, by_scipy(f, "percentile"), statistic=f, truth=0)
    for f in (cheap, costly, one_at_a_time)
}
CASES["your population"] = looped(normal, percentile(means), population=own_draw, truth=0)
CASES["your method, of replicates"] = looped(normal, percentile(means), method=own_bootstrap)
CASES["your method, of the sample"] = looped(normal, lambda x, B: own_interval(x, 0.95), method=own_interval)._replace(
    resamples=False
)
