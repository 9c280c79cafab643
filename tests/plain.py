"""Six intervals as a textbook gives them. They are right, and `mutants` spoils them one token at a time."""

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit


def percentile(sample, level, B, rng):
    n = len(sample)
    means = np.sort(sample[rng.integers(0, n, (B, n))].sum(axis=1) / n)
    tail = (1 - level) / 2
    low = means[round((B + 1) * tail) - 1]
    high = means[round((B + 1) * (1 - tail)) - 1]
    return low, high


def basic(sample, level, B, rng):
    n = len(sample)
    estimate = sample.sum() / n
    means = sample[rng.integers(0, n, (B, n))].sum(axis=1) / n
    alpha = 1 - level
    ends = np.percentile(means, [100 * alpha / 2, 100 * (1 - alpha / 2)])
    return 2 * estimate - ends[1], 2 * estimate - ends[0]


def bca(sample, level, B, rng):
    n = len(sample)
    estimate = sample.sum() / n
    means = sample[rng.integers(0, n, (B, n))].sum(axis=1) / n
    z0 = ndtri(((means < estimate).sum() + (means == estimate).sum() / 2) / B)
    jackknife = (sample.sum() - sample) / (n - 1)
    d = jackknife.mean() - jackknife
    a = (d**3).sum() / (6 * (d**2).sum() ** 1.5)
    z = ndtri(np.array([(1 - level) / 2, (1 + level) / 2]))
    low = ndtr(z0 + (z0 + z[0]) / (1 - a * (z0 + z[0])))
    high = ndtr(z0 + (z0 + z[1]) / (1 - a * (z0 + z[1])))
    return np.quantile(means, [low, high])


def studentized(sample, level, B, rng):
    n = len(sample)
    estimate = sample.sum() / n
    se = (((sample - estimate) ** 2).sum() / (n - 1) / n) ** 0.5
    resamples = sample[rng.integers(0, n, (B, n))]
    errors = (resamples.var(axis=1, ddof=1) / n) ** 0.5
    t = (resamples.mean(axis=1) - estimate) / errors
    ends = np.quantile(t[np.isfinite(t)], [(1 - level) / 2, (1 + level) / 2])
    return estimate - ends[1] * se, estimate - ends[0] * se


def welch(a, b, level):
    first, second = a.var(ddof=1) / len(a), b.var(ddof=1) / len(b)
    df = (first + second) ** 2 / (first**2 / (len(a) - 1) + second**2 / (len(b) - 1))
    margin = stdtrit(df, 1 - (1 - level) / 2) * (first + second) ** 0.5
    difference = a.mean() - b.mean()
    return difference - margin, difference + margin


def wilson(sample, level):
    n = len(sample)
    p = sample.sum() / n
    z = ndtri(1 - (1 - level) / 2)
    centre = (p + z**2 / (2 * n)) / (1 + z**2 / n)
    margin = z * (p * (1 - p) / n + z**2 / (4 * n**2)) ** 0.5 / (1 + z**2 / n)
    return centre - margin, centre + margin
