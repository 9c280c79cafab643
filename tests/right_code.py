"""Right code, as libraries and people write it, with what an audit must be told about each."""

from functools import partial

import numpy as np
import plain
from arch.bootstrap import IIDBootstrap
from faults import bootstrap, mean_and_sd, t_interval
from scipy import stats
from statsmodels.stats import weightstats

from covsim import adapters


def tails(level):
    return np.array([1 - level, 1 + level]) / 2


class ArchInOneBatch(IIDBootstrap):
    """arch resamples in a Python loop, at minutes an audit. This draws the same rows all at once."""

    def _construct_bootstrap_estimates(self, func, reps, *args, **kwargs):
        (x,) = self._args
        self._base = np.atleast_1d(func(x))
        self._results = x[self.generator.integers(len(x), size=(reps, len(x)))].mean(axis=1, keepdims=True)
        self._studentized_results = None


def quick_arch(sample, level, B, rng, method):
    return ArchInOneBatch(sample, seed=rng).conf_int(lambda x: np.atleast_1d(x.mean()), B, method, level)


def with_its_own_B(sample, level, count=400):
    return np.quantile(np.random.choice(sample, (count, len(sample))).mean(axis=1), tails(level))


def with_a_fixed_seed(sample, level, B):
    return np.quantile(np.random.default_rng(0).choice(sample, (B, len(sample))).mean(axis=1), tails(level))


def by_rule(sample, level, B, rng, rule):
    return np.quantile(rng.choice(sample, (B, len(sample))).mean(axis=1), tails(level), method=rule)


def by_counts(sample, level, B, rng):
    n = len(sample)
    return np.quantile(rng.multinomial(n, np.full(n, 1 / n), B) @ sample / n, tails(level))


def from_replicates(replicates, level):
    return np.nanquantile(replicates, tails(level))


def f1(label, predicted, axis=-1):
    return 2 * (label * predicted).sum(axis) / (label + predicted).sum(axis)


def labels(n, rng):
    label = rng.random(n) < 0.4
    return {"label": label.astype(int), "predicted": (label ^ (rng.random(n) < 0.2)).astype(int)}


def f1_percentile(label, predicted, level, B, rng):
    rows = rng.integers(len(label), size=(B, len(label)))
    return np.nanquantile(f1(label[rows], predicted[rows]), tails(level))


def f1_by_delta(label, predicted, level):
    value, total = f1(label, predicted), (label + predicted).sum()
    se = np.sqrt(((2 * label * predicted - value * (label + predicted)) ** 2).sum()) / total
    return value + stats.norm.ppf(tails(level)) * se


def within_groups(a, b, level, B, rng, centre=np.mean):
    first, second = (centre(rng.choice(x, (B, len(x))), axis=1) for x in (a, b))
    return np.quantile(first - second, tails(level))


def difference_of_medians(a, b, axis=-1):
    return np.median(a, axis) - np.median(b, axis)


def scipy_two_samples(a, b, level, B, rng):
    def difference(a, b, axis):
        return a.mean(axis) - b.mean(axis)

    return stats.bootstrap((a, b), difference, n_resamples=B, confidence_level=level, rng=rng)


def scipy_one_sided(sample, level, B, rng, alternative, method):
    keys = {"n_resamples": B, "confidence_level": level, "alternative": alternative, "method": method}
    return stats.bootstrap((sample,), np.mean, rng=rng, **keys)


def bootstrap_se(sample, B, rng, centre=np.mean):
    return centre(rng.choice(sample, (B, len(sample))), axis=1).std(ddof=1)


def permutation_p(a, b, B, rng):
    pooled = rng.permuted(np.tile(np.concatenate([a, b]), (B, 1)), axis=1)
    differences = pooled[:, : len(a)].mean(axis=1) - pooled[:, len(a) :].mean(axis=1)
    seen = abs(a.mean() - b.mean())
    return (1 + (np.abs(differences) >= seen * (1 - 1e-7)).sum()) / (B + 1)


def bayesian(sample, level, B, rng):
    return np.quantile(rng.dirichlet(np.ones(len(sample)), B) @ sample, tails(level))


def circular_blocks(sample, level, B, rng, length=3):
    n = len(sample)
    rows = (rng.integers(n, size=(B, -(-n // length), 1)) + np.arange(length)).reshape(B, -1)[:, :n] % n
    return np.quantile(sample[rows].mean(axis=1), tails(level))


def whole_clusters(x, cluster, level, B, rng):
    codes = np.unique(cluster, return_inverse=True)[1]
    sums, sizes = np.bincount(codes, x), np.bincount(codes)
    drawn = rng.integers(len(sums), size=(B, len(sums)))
    return np.quantile(sums[drawn].sum(axis=1) / sizes[drawn].sum(axis=1), tails(level))


def binomtest(sample, level, method):
    return stats.binomtest(int(sample.sum()), len(sample)).proportion_ci(level, method)


def statsmodels_welch(a, b, level):
    return weightstats.CompareMeans.from_data(a, b).tconfint_diff(1 - level, usevar="unequal")


def case(function, like, **keys):
    return function, {"like": like, **keys}


def scipy(method, statistic):
    return case(partial(adapters.scipy, method=method), method.lower(), statistic=statistic)


PROPORTIONS = {"normal": "wald", "beta": "clopper_pearson"} | {
    one: one for one in ("wilson", "agresti_coull", "jeffreys")
}
RIGHT = {
    **{f"scipy {method}": scipy(method, "mean") for method in ("percentile", "basic", "BCa")},
    **{f"scipy BCa {statistic}": scipy("BCa", statistic) for statistic in ("median", "correlation", "sd")},
    **{f"scipy percentile {statistic}": scipy("percentile", statistic) for statistic in ("f1", "ratio_of_means")},
    "scipy basic trimmed_mean": scipy("basic", "trimmed_mean"),
    "scipy two samples": case(scipy_two_samples, "bca"),
    "scipy lower": case(partial(scipy_one_sided, alternative="greater", method="BCa"), "bca", side="lower"),
    "scipy upper": case(partial(scipy_one_sided, alternative="less", method="basic"), "basic", side="upper"),
    "scipy sem": case(lambda x: stats.sem(x), "t"),
    "scipy ttest_1samp": case(lambda x, null_value: stats.ttest_1samp(x, null_value), "t_test"),
    "scipy ttest_ind": case(lambda a, b: stats.ttest_ind(a, b, equal_var=False), "t_test"),
    "scipy exact": case(partial(binomtest, method="exact"), "clopper_pearson", statistic="proportion"),
    **{f"arch {method}": case(partial(quick_arch, method=method), method) for method in ("bc", "bca")},
    "arch norm": case(partial(quick_arch, method="norm"), "normal"),
    "statsmodels t": case(adapters.statsmodels_mean, "t"),
    "statsmodels welch": case(statsmodels_welch, "t"),
    **{
        f"statsmodels {method}": case(
            partial(adapters.statsmodels_proportion, method=method), like, statistic="proportion"
        )
        for method, like in PROPORTIONS.items()
    },
    **{f"plain {name}": case(getattr(plain, name), name) for name in ("percentile", "bca", "studentized")},
    **{
        f"{method} {statistic}": case(partial(bootstrap, method=method), method, statistic=statistic)
        for method, statistic in [
            ("percentile", "median"),
            ("basic", "variance"),
            ("bca", "gini"),
            ("percentile", "auc"),
        ]
    },
    "two terms": case(bootstrap, "bca", statistic=mean_and_sd),
    "divisor n": case(partial(t_interval, fault="divisor n"), "t"),
    "own B of 400": case(with_its_own_B, "percentile"),
    "own B of 2,000": case(partial(with_its_own_B, count=2000), "percentile"),
    "fixed seed": case(with_a_fixed_seed, "percentile"),
    "rule lower": case(partial(by_rule, rule="lower"), "percentile"),
    "multinomial": case(by_counts, "percentile"),
    "from replicates": case(from_replicates, "percentile", statistic="skewness"),
    "f1 of labels": case(f1_percentile, "percentile", statistic=f1, population=labels, n=[20, 61]),
    "f1 by the delta method": case(f1_by_delta, "normal", statistic=f1, population=labels, n=[30, 101]),
    "within groups": case(
        partial(within_groups, centre=np.median), "percentile", statistic=difference_of_medians, paired=False
    ),
    "bootstrap se": case(bootstrap_se, "normal"),
    "bootstrap se median": case(partial(bootstrap_se, centre=np.median), "normal", statistic="median"),
    "permutation": case(permutation_p, "permutation"),
    "bayesian": case(bayesian, "percentile", scheme="bayesian"),
    "blocks": case(circular_blocks, "percentile", scheme={"circular_block": {"length": 3}}, population="ar1"),
    "clusters": case(whole_clusters, "percentile", scheme="cluster", population="clustered", n=[40, 125]),
}
