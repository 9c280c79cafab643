"""Schemes that draw from a fit, against SciPy's fits and theory."""

import numpy as np
import pytest
from helpers import (
    RARE,
    Z,
    assert_same_law,
    replicates,
)
from scipy import stats

from covsim import schemes, statistics


@pytest.mark.parametrize(
    "scheme",
    [schemes.Smoothed(bandwidth=0.7), schemes.Parametric(), schemes.MOutOfN(m=6), schemes.MOutOfN(m=6, replace=False)],
)
def test_schemes_keep_the_variance_of_the_mean(scheme, rng):
    x = rng.exponential(size=20)
    squares = (replicates(scheme, x) - x.mean()) ** 2
    expected = x.var(ddof=not getattr(scheme, "replace", True)) / 20
    assert abs(squares.mean() - expected) < Z * stats.sem(squares)


@pytest.mark.parametrize(
    ("family", "fitted"),
    [
        ("normal", lambda x: stats.norm(*stats.norm.fit(x))),
        ("lognormal", lambda x: stats.lognorm(*stats.lognorm.fit(x, floc=0))),
        ("exponential", lambda x: stats.expon(0, x.mean())),
        ("gamma", lambda x: stats.gamma(*stats.gamma.fit(x, floc=0))),
        ("poisson", lambda x: stats.poisson(x.mean())),
        ("bernoulli", lambda x: stats.bernoulli(x.mean())),
    ],
)
def test_parametric_draws_from_scipys_fit(family, fitted, rng):
    x = {"poisson": rng.poisson(3, 15), "bernoulli": np.arange(15) < 4}.get(family, rng.gamma(0.8, size=15))
    first = statistics.Function(lambda x, axis: x[..., 0])
    assert_same_law(
        replicates(schemes.Parametric(family=family), x, first), fitted(x * 1.0).rvs(50_000, random_state=rng)
    )


def test_parametric_keeps_the_correlation(rng):
    x = rng.normal(size=400)
    data = {"x": 1e6 * x, "y": x + rng.normal(size=400)}
    found = np.arctanh(replicates(schemes.Parametric(), data, statistics.Correlation(), 1000))
    assert stats.kstest(found, stats.norm(np.arctanh(np.corrcoef(*data.values())[0, 1]), 397**-0.5).cdf).pvalue > RARE
