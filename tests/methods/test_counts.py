"""Intervals for counts against statsmodels."""

import numpy as np
import pytest
from helpers import evidence_of, limits_of, outcomes_of
from statsmodels.stats.proportion import proportion_confint
from statsmodels.stats.rates import confint_poisson

from covsim import methods, statistics


@pytest.mark.parametrize("ones", [0, 1, 7, 19, 20])
@pytest.mark.parametrize(
    ("method", "name"),
    [
        (methods.Wald(), "normal"),
        (methods.Wilson(), "wilson"),
        (methods.AgrestiCoull(), "agresti_coull"),
        (methods.Jeffreys(), "jeffreys"),
        (methods.ClopperPearson(), "beta"),
    ],
)
def test_proportion_intervals_against_statsmodels(method, name, ones):
    found = limits_of(method, evidence_of(statistics.Proportion(), np.arange(20) < ones))
    low, high = proportion_confint(ones, 20, method=name)
    if name == "jeffreys":  # Brown, Cai and DasGupta (2001) take it to 0 and 1 at the ends, and statsmodels does not
        low, high = 0 if ones == 0 else low, 1 if ones == 20 else high
    np.testing.assert_allclose(np.clip(found, 0, 1), (low, high), atol=1e-12)


@pytest.mark.parametrize("deaths", [0, 1, 12])
def test_poisson_exact_against_statsmodels(deaths):
    evidence = evidence_of(statistics.OeRatio(), {"died": np.arange(50) < deaths, "risk": np.full(50, 0.1)})
    np.testing.assert_allclose(
        limits_of(methods.PoissonExact(), evidence), confint_poisson(deaths, 5, "exact-c"), atol=1e-12
    )


def test_no_deaths():
    evidence = evidence_of(statistics.OeRatio(), {"died": np.zeros(30), "risk": np.full(30, 0.1)})
    assert limits_of(methods.Bca(), evidence) == (0, 0)
    assert limits_of(methods.OeNormal(), evidence)[0] < 0
    assert outcomes_of(methods.OeLog(), evidence)["failure"].item() == "the estimate is not positive"
