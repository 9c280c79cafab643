"""A regression whose confounder is partly missing: complete cases against multiple imputation."""

import numpy as np
from scipy import special

from covsim.contracts import Floats


def cohort(n: int, rng: np.random.Generator, depends_on: str = "nothing") -> dict[str, Floats]:
    """y = 0.5 x + z + error, where x and z are correlated. About 40% of z are missing."""
    z = rng.normal(size=n)
    x = 0.6 * z + 0.8 * rng.normal(size=n)
    y = 0.5 * x + z + rng.normal(size=n)
    cause = {"nothing": np.zeros(n), "x": x, "y": y / 1.7, "z": z}[depends_on]
    is_missing = rng.random(n) < special.expit(2 * cause - 0.5)
    return {"x": x, "y": y, "z": np.where(is_missing, np.nan, z), "whole_z": z}


def fit(response: Floats, *covariates: Floats) -> tuple[Floats, Floats, float, int]:
    """Least squares with an intercept: the coefficients, (X'X)^-1, the residual sum of squares and its df."""
    design = np.column_stack([np.ones(len(response)), *covariates])
    inverse = np.linalg.inv(design.T @ design)
    coefficients = inverse @ (design.T @ response)
    return coefficients, inverse, np.sum((response - design @ coefficients) ** 2), len(response) - len(inverse)


def full_data(x: Floats, y: Floats, whole_z: Floats) -> dict[str, float]:
    """What could be had if nothing were missing."""
    coefficients, inverse, squares, df = fit(y, x, whole_z)
    return {"estimate": coefficients[1], "se": np.sqrt(inverse[1, 1] * squares / df), "df": df}


def complete_cases(x: Floats, y: Floats, z: Floats) -> dict[str, float]:
    """The rows that have z."""
    seen = ~np.isnan(z)
    return full_data(x[seen], y[seen], z[seen])


def imputation(x: Floats, y: Floats, z: Floats, rng: np.random.Generator, times: int = 20) -> dict[str, float]:
    """Draws of z from its Bayesian regression on x and y, pooled by Rubin's rules with Barnard and Rubin's df."""
    seen = ~np.isnan(z)
    coefficients, inverse, squares, df = fit(z[seen], x[seen], y[seen])
    fits = []
    for _ in range(times):
        sd = np.sqrt(squares / rng.chisquare(df))
        a, b, c = coefficients + sd * np.linalg.cholesky(inverse) @ rng.normal(size=3)
        fits.append(full_data(x, y, np.where(seen, z, a + b * x + c * y + sd * rng.normal(size=len(z)))))
    estimates, errors, dfs = np.array([list(one.values()) for one in fits]).T
    between = (1 + 1 / times) * estimates.var(ddof=1)
    variance = np.mean(errors**2) + between
    lost = between / variance
    observed_df = (1 - lost) * dfs[0] * (dfs[0] + 1) / (dfs[0] + 3)
    pooled_df = 1 / (lost**2 / (times - 1) + 1 / observed_df)
    return {"estimate": estimates.mean(), "se": np.sqrt(variance), "df": pooled_df, "information_lost": lost}
