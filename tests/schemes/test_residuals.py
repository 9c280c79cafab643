"""Residual and wild resampling, against theory and an outside fitter."""

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from helpers import Z, assert_law, assert_share, fit_to, regression_data, run
from scipy import stats

import covsim
from covsim import schemes, statistics
from covsim.bootstrap.evidence import LazyEvidence
from covsim.contracts import Tile


def slope(x, y):
    return np.polyfit(x, y, 1)[0]


@pytest.mark.parametrize("scheme", ["wild", "residual"])
@pytest.mark.parametrize(
    ("statistic", "formula", "lacking"),
    [("ols", "y ~ 1", "x"), ("ols", "y ~ I(x**2)", "x"), ("ols", "y ~ x - 1", "Intercept"), (slope, "y ~ 1", "x")],
)
def test_a_schemes_model_must_hold_the_statistics(scheme, statistic, formula, lacking):
    keys = {"population": "linear_model", "statistic": statistic, "method": "percentile"}
    with pytest.raises(covsim.InputError, match=f"must hold the statistic's model, but it lacks {lacking}"):
        run(**keys, scheme={scheme: {"formula": formula}}, truth=1 if statistic is slope else None)


def test_a_scheme_may_have_the_same_model_in_other_words():
    keys = {"population": "linear_model", "statistic": "ols", "method": "normal", "n": 100, "experiments": 500}
    assert_share(run(**keys, scheme={"residual": {"formula": "y ~ center(x)"}}).summary.coverage[1], 0.95, 500)


pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.mark.parametrize("scheme", [schemes.Residual(), schemes.Wild(), schemes.Wild(weights="mammen")])
def test_residual_and_wild_have_the_variance_that_theory_gives(scheme, rng):
    data = regression_data("ols", rng, 20)
    theirs, fit = smf.ols("y ~ x", data).fit(), fit_to(statistics.Ols(), data)
    adjusted = theirs.resid / np.sqrt(1 - theirs.get_influence().hat_matrix_diag)
    expected = (
        adjusted.var(ddof=0) * theirs.normalized_cov_params.x["x"]
        if scheme.kind == "residual"
        else theirs.HC2_se["x"] ** 2
    )
    squares = (LazyEvidence(fit, scheme, 40_000).replicates[0, 1] - theirs.params["x"]) ** 2
    assert abs(squares.mean() - expected) < Z * stats.sem(squares)


def test_mammens_weights(rng):
    fit = fit_to(statistics.Ols(), regression_data("ols", rng, 20))
    factors = (
        schemes.Wild(weights="mammen").draw(fit, fit.samples.streams, Tile(slice(0, 1), range(2000))).errors
        / fit.adjusted_residuals
    )
    assert_law(factors.ravel(), [-0.6180339887, 1.6180339887], [0.7236068, 0.2763932])


@pytest.mark.parametrize("scheme", ["case", {"wild": {"formula": "y ~ x"}}, {"residual": {"formula": "y ~ x"}}])
def test_an_outside_fitter_gives_the_same_intervals(scheme):
    def outside(data):
        return sm.OLS(data.y, sm.add_constant(data.x)).fit().params.rename({"const": "Intercept"})

    own = statistics.Function(outside, truth={"Intercept": 0, "x": 1})
    rows = run(
        population="linear_model", statistic=["ols", own], scheme=scheme, method="percentile", B=19, experiments=2
    ).experiments
    np.testing.assert_allclose(rows.high[:4], rows.high[4:])
