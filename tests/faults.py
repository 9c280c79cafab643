"""A plain bootstrap with a switch for each planted fault, of the kinds that libraries have shipped."""

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit


def mean_and_sd(x, axis=-1):
    return np.array([np.mean(x, axis=axis), np.std(x, axis=axis)])


def bootstrap(sample, statistic, level, B, rng, method="bca", fault=None):
    columns = [sample[name].to_numpy() for name in sample] if hasattr(sample, "columns") else [sample]
    if np.isnan(columns).any():
        raise ValueError("the sample holds a NaN")
    if fault == "single precision":
        columns = [x.astype(np.float32) for x in columns]
    n, a = len(sample), (1 - (0.95 if fault == "level ignored" else level)) / 2
    a *= {"a for a/2": 2, "a halved twice": 0.5}.get(fault, 1)
    rng = np.random.default_rng() if fault == "own generator" else rng
    size = {"half size": n // 2, "one short": n - 1}.get(fault, n)
    shape = (40 if fault == "B ignored" else B, size)
    drawn = rng.integers(fault == "never the first row", n - (fault == "never the last row"), shape)
    drawn = drawn.astype(np.uint8) if fault == "indices of 8 bits" else drawn
    resamples = [x[rng.integers(n, size=shape) if fault == "pairs apart" else drawn] for x in columns]
    if fault == "workers share a seed":
        resamples = [np.tile(x[: B // 8], (8, 1)) for x in resamples]
    t = np.atleast_1d(statistic(*columns, axis=-1))
    replicates = np.atleast_2d(statistic(*resamples, axis=-1))
    if fault == "median for even n":
        replicates = np.sort(resamples[0])[None, :, n // 2 - 1 : n // 2 + 1].mean(axis=-1)
    if fault == "NaN as smallest":
        replicates = np.where(np.isnan(replicates), np.nanmin(replicates), replicates)
    p = np.tile([[a], [1 - a]], len(t))
    if method == "bca":
        kept = np.arange(n - 1) + (np.arange(n - 1) >= np.arange(n)[:, None])
        jackknife = np.atleast_2d(statistic(*(x[kept] for x in columns), axis=-1))
        d = (
            jackknife.mean() if fault == "jackknife centred over all terms" else jackknife.mean(1, keepdims=True)
        ) - jackknife
        c = (d**3).sum(1) / (6 * (d**2).sum(1) ** 1.5)
        c = c if fault == "NaN acceleration as smallest" else np.nan_to_num(c)
        c *= {"flipped acceleration": -1, "no acceleration": 0, "acceleration without the 6": 6}.get(fault, 1)
        z0 = ndtri(((replicates < t[:, None]).mean(1) + (replicates <= t[:, None]).mean(1)) / 2)
        z0 *= {"flipped z0": -1, "no z0": 0}.get(fault, 1)
        z = z0 + ndtri(p)
        p = np.nan_to_num(ndtr((fault != "no outer z0") * z0 + z / (1 - c * z)))
    p = p / 100 if fault == "percent for fraction" else p
    low, high = np.transpose([np.quantile(row[~np.isnan(row)], own) for row, own in zip(replicates, p.T, strict=True)])
    if method == "basic" and fault != "not reflected":
        low, high = 2 * t - high, 2 * t - low
    if fault == "rounded":
        low, high = low.round(4), high.round(4)
    if fault == "now and then infinite" and rng.random() < 0.02:
        high = high + np.inf
    if fault == "clipped at zero":
        low = np.maximum(low, 0)
    return (high, low) if fault == "reversed" else (low, high)


def t_interval(sample, level, fault=None):
    n, p = len(sample), (1 + level) / 2
    quantile = ndtri(p) if fault == "z for t" else stdtrit(n - (fault != "n degrees of freedom"), p)
    if fault in ("short table", "longer table"):
        quantile = {0.8: 1.2816, 0.9: 1.645, **({0.99: 2.576} if fault == "longer table" else {})}.get(level, 1.96)
    margin = (1.09 if fault == "too wide" else 1) * quantile * sample.std(ddof=fault != "divisor n") / np.sqrt(n)
    return sample.mean() - margin, sample.mean() + margin


# The fault, the method, the statistic, and words of the one cause that must be named; None if no cause may be.
PLANTED = [
    ("a for a/2", "percentile", "mean", "behaves like a 90% interval"),
    ("a halved twice", "bca", "mean", "behaves like a 97.5% interval"),
    ("level ignored", "percentile", "mean", "ignores the level"),
    ("flipped acceleration", "bca", "mean", "acceleration has the wrong sign"),
    ("no acceleration", "bca", "mean", "has no acceleration"),
    ("acceleration without the 6", "bca", "mean", "lacks the division by 6"),
    ("flipped z0", "bca", "mean", "bias correction has the wrong sign"),
    ("no z0", "bca", "mean", "has no bias correction"),
    ("no outer z0", "bca", "mean", "z0 once"),
    ("jackknife centred over all terms", "bca", mean_and_sd, None),
    ("percent for fraction", "percentile", "mean", "fraction for a percentage"),
    ("pairs apart", "percentile", "correlation", "breaks the pairs"),
    ("rounded", "percentile", "mean", "rounded limits"),
    ("not reflected", "basic", "mean", "is the percentile interval"),
    ("half size", "percentile", "mean", "wrong size"),
    ("one short", "percentile", "mean", "n - 1 rows"),
    ("never the last row", "percentile", "mean", "last row is never drawn"),
    ("never the first row", "bca", "median", "first row is never drawn"),
    ("indices of 8 bits", "percentile", "mean", "8 bits"),
    ("workers share a seed", "percentile", "mean", None),
    ("median for even n", "percentile", "median", None),
    ("NaN as smallest", "percentile", "correlation", None),
    ("NaN acceleration as smallest", "bca", "median", None),
    ("single precision", "percentile", "mean", None),
    ("clipped at zero", "percentile", "mean", "never under 0"),
    ("now and then infinite", "percentile", "mean", None),
    ("reversed", "percentile", "mean", "upper limit first"),
    ("own generator", "percentile", "mean", "instead of using `rng`"),
    ("B ignored", "percentile", "mean", None),
]
