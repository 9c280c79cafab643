"""Users' code and files for `test_growth`, none of which covsim was tuned to."""

import numpy as np
import pandas as pd

import covsim


def trials(n, rng, tau=0.3):
    se = rng.uniform(0.1, 0.5, 2 + rng.poisson(n))
    return {"y": rng.normal(0.5, np.hypot(tau, se)), "v": se**2}


def fixed(y, v):
    return {"estimate": y @ (1 / v) / np.sum(1 / v), "se": np.sum(1 / v) ** -0.5, "studies": len(y)}


def unweighted(y, v):
    return {"estimate": y.mean(), "se": y.std(ddof=1) / len(y) ** 0.5, "df": len(y) - 1}


def median_bias(estimate, truth):
    return np.median(estimate - truth)


def effects(n, rng):
    means = rng.normal(size=n)
    return covsim.Sample(rng.normal(means), truth={f"effect[{k}]": mean for k, mean in enumerate(means)})


def shrunken(x):
    return pd.DataFrame({"estimate": x / 2, "se": 0.5**0.5}, index=[f"effect[{k}]" for k in range(len(x))])


def chain(n, rng):
    x = rng.normal(size=n)
    m = 0.4 * x + rng.normal(size=n)
    return {"x": x, "m": m, "y": 0.5 * m + rng.normal(size=n)}


def indirect(x, m, y):
    x, m = x - x.mean(), m - m.mean()
    a = (x @ m) / (x @ x)
    rest = m - a * x
    return a * (rest @ y) / (rest @ rest)


def percentile(sample, level, B, rng):
    means = rng.choice(sample, (B, len(sample))).mean(axis=1)
    return np.quantile(means, [(1 - level) / 2, (1 + level) / 2])


def outcomes(rows, settings):
    """As another program would write them, for four methods."""
    rng, place = np.random.default_rng(1), np.arange(rows)
    return pd.DataFrame(
        {
            "dgm": place // 4 % settings,
            "rep": place // (4 * settings),
            "method": np.array(list("abcd"))[place % 4],
            "estimate": rng.normal(0.5, 0.1, rows),
            "se": rng.uniform(0.09, 0.11, rows),
        }
    )


def costs(rows):
    rng = np.random.default_rng(1)
    return pd.DataFrame({"cost": rng.lognormal(7, 1, rows).round(2), "site": rng.integers(rows // 10, size=rows)})


def drawn(population, n):
    return pd.DataFrame({name: column[0] for name, column in population.draw(np.random.default_rng(1), 1, n).items()})
