"""Statistics as analysts write them, with no thought of a compiler. The tests and the benchmarks share them."""

import math

import numpy as np

THRESHOLD = 2.0


def cv(x):
    return np.std(x, ddof=1) / np.mean(x)


def geometric_mean(x):
    return np.exp(np.log(x).mean())


def gini(x):
    x = np.sort(x)
    n = len(x)
    ranks = np.arange(1, n + 1)
    return 2 * np.sum(ranks * x) / (n * x.sum()) - (n + 1) / n


def iqr(x):
    q75, q25 = np.percentile(x, [75, 25])
    return q75 - q25


def mad(x, scale=1.4826):
    return scale * np.median(np.abs(x - np.median(x)))


def huber(x, k=1.345):
    mu, s = np.median(x), mad(x)
    if s == 0:
        return mu
    for _ in range(50):
        updated = mu + s * np.clip((x - mu) / s, -k, k).mean()
        if abs(updated - mu) < 1e-6 * s:
            break
        mu = updated
    return updated


def skewness(x):
    z = (x - x.mean()) / x.std()
    return np.mean(z**3)


def shortfall(x, level=0.9):
    return x[x >= np.quantile(x, level)].mean()


def trimmed(x, share=0.1):
    k = int(share * x.size)
    return np.sort(x)[k : x.size - k].mean()


def winsorized_sd(x):
    low, high = np.quantile(x, (0.05, 0.95))
    return np.clip(x, low, high).std(ddof=1)


def poverty_gap(income):
    line = 0.6 * np.median(income)
    return np.where(income < line, (line - income) / line, 0).mean()


def theil(x):
    shares = x / x.mean()
    return float(np.mean(shares * np.log(shares)))


def sortino(returns, target=1.0):
    excess = returns - target
    downside = np.minimum(excess, 0)
    return math.sqrt(12) * excess.mean() / np.sqrt((downside**2).mean())


def drawdown(x):
    wealth = np.cumprod(1 + (x - 1.5) / 100)
    return (1 - wealth / np.maximum.accumulate(wealth)).max()


def capability(x, lower=0.0, upper=10.0):
    mean, sd = x.mean(), x.std(ddof=1)
    return min(upper - mean, mean - lower) / (3 * sd)


def autocorrelation(x):
    d = x - np.mean(x)
    return np.dot(d[1:], d[:-1]) / np.dot(d, d)


def longest_run(x):
    best = run = 0
    for value in x:
        run = run + 1 if value < THRESHOLD else 0
        best = max(best, run)
    return best


def summary(x):
    return {"mean": x.mean(), "sd": x.std(ddof=1), "over": np.mean(x > THRESHOLD)}


def bowley(x):
    q1, q2, q3 = (np.percentile(x, 25), np.percentile(x, 50), np.percentile(x, 75))
    return (q3 + q1 - 2 * q2) / (q3 - q1)


def correlation(x, y):
    return np.corrcoef(x, y)[0, 1]


def line(x, y):
    slope, intercept = np.polyfit(x, y, 1)
    return slope, intercept


def concordance(x, y):
    covariance = np.cov(x, y, ddof=0)[0, 1]
    return 2 * covariance / (x.var() + y.var() + (x.mean() - y.mean()) ** 2)


def lift(x, y):
    high = x > np.median(x)
    return y[high].mean() - y[~high].mean()


def binned_entropy(x):
    counts, _ = np.histogram(x, bins=8)
    shares = counts[counts > 0] / len(x)
    return -np.sum(shares * np.log2(shares))


OF_ONE_COLUMN = [
    cv, geometric_mean, gini, iqr, mad, huber, skewness, shortfall, trimmed, winsorized_sd, poverty_gap, theil,
    sortino, drawdown, capability, autocorrelation, longest_run, summary, bowley, binned_entropy,
]  # fmt: skip
OF_TWO_COLUMNS = [correlation, line, concordance, lift]
