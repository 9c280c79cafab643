"""Regression fits and errors against statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from helpers import assert_share, fit_to, frames, regression_data, run

import covsim
from covsim import schemes, statistics
from covsim.bootstrap.loop import Bootstrap
from covsim.contracts import Tile
from covsim.resamples import RESPONSE

FORMULA = "y ~ C(arm) + x + I(x**2)"
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


MODELS = {
    "ols": (statistics.Ols(formula=FORMULA), lambda d, **k: smf.ols(FORMULA, d).fit(**k)),
    "logistic": (
        statistics.Logistic(formula=FORMULA),
        lambda d, **k: smf.glm(FORMULA, d, family=sm.families.Binomial()).fit(tol=1e-13, **k),
    ),
    "poisson": (
        statistics.PoissonRegression(formula=FORMULA),
        lambda d, **k: smf.glm(FORMULA, d, family=sm.families.Poisson()).fit(tol=1e-13, **k),
    ),
}


def their_errors(kind, theirs, frame, errors):
    if errors == "cluster":
        return theirs(frame, cov_type="cluster", cov_kwds={"groups": pd.factorize(frame.ward)[0]}).bse
    fitted = theirs(frame, cov_type="HC3" if errors == "hc3" and kind == "ols" else "nonrobust")
    if errors == "model" or kind == "ols":
        return fitted.bse
    # statsmodels' GLM answers to HC3 with HC0, so this builds HC3 from its scores and leverages.
    scores = fitted.model.score_obs(fitted.params) / (1 - fitted.get_hat_matrix_diag())[:, None]
    return np.sqrt(np.square(scores @ fitted.cov_params().to_numpy()).sum(axis=0))


@pytest.mark.parametrize(
    ("scheme", "errors"),
    [
        (schemes.Case(), "model"),
        (schemes.Case(), "hc3"),
        (schemes.Cluster(), "cluster"),
        (schemes.Parametric(), "model"),
    ],
)
@pytest.mark.parametrize("kind", MODELS)
def test_fits_refits_and_errors_against_statsmodels(kind, scheme, errors, rng):
    (statistic, theirs), data = MODELS[kind], regression_data(kind, rng)
    fit = fit_to(statistic, data, cluster="ward").with_errors(errors)
    resamples = Bootstrap(fit, scheme).resamples(Tile(slice(0, 1), range(3)))
    drawn = [frame.assign(y=frame.get(RESPONSE, frame.y)) for frame in frames(resamples)]
    assert fit.statistic.terms == ("Intercept", "C(arm)[T.b]", "C(arm)[T.c]", "x", "I(x ** 2)")
    values, ses = (
        np.hstack([fit.estimate.T, fit.evaluate(resamples)[0]]),
        np.hstack([fit.se.T, fit.evaluate_se(resamples)[0]]),
    )
    for frame, value, se in zip([data, *drawn], values.T, ses.T, strict=True):
        np.testing.assert_allclose(value, theirs(frame).params, atol=1e-6)
        np.testing.assert_allclose(se, their_errors(kind, theirs, frame, errors), atol=1e-6)


def test_t_for_a_regression_against_statsmodels(rng):
    data = regression_data("ols", rng).assign(x=lambda d: d.x + 1e6)
    table = covsim.interval(data, statistic={"ols": {"formula": "y ~ x"}}, method="t")
    np.testing.assert_allclose(table[["low", "high"]], smf.ols("y ~ x", data).fit().conf_int(), rtol=1e-6)


def test_a_resample_is_undefined_exactly_when_it_is_separated():
    data = pd.DataFrame({"x": [1.0, 2, 3, 4, 5, 5, 7, 8], "y": [0.0, 0, 1, 0, 0, 1, 1, 1]})
    fit = fit_to(statistics.Logistic(), data)
    resamples = Bootstrap(fit, schemes.Case()).resamples(Tile(slice(0, 1), range(300)))
    overlap = [
        d.x[d.y == 0].max() > d.x[d.y == 1].min() and d.x[d.y == 1].max() > d.x[d.y == 0].min()
        for d in frames(resamples)
    ]
    assert np.isfinite(fit.evaluate(resamples)[0, 1]).tolist() == overlap


@pytest.mark.parametrize("statistic", [statistics.Ols, statistics.PoissonRegression])
def test_a_resample_that_lacks_a_level_loses_only_the_terms_that_need_it(statistic):
    data = pd.DataFrame({"arm": list("aaaaabbbbc"), "y": np.arange(1.0, 11)})
    fit = fit_to(statistic(formula="y ~ arm"), data)
    resamples = Bootstrap(fit, schemes.Case()).resamples(Tile(slice(0, 1), range(200)))
    means = pd.DataFrame([d.groupby("arm").y.mean() for d in frames(resamples)])[["a", "b", "c"]].to_numpy()
    linked = means if statistic is statistics.Ols else np.log(means)
    expected = np.column_stack([linked[:, 0], linked[:, 1:] - linked[:, :1]])
    assert 0 < np.isnan(expected).mean() < 0.5
    np.testing.assert_allclose(fit.evaluate(resamples)[0].T, expected, atol=1e-6)


def test_no_estimate_without_a_fit():
    x = np.linspace(0, 10, 20)
    straight = pd.DataFrame({"x": x, "twice": 2 * x, "y": x + 0.01 * x**2, "none": 0 * x})
    for statistic in (
        statistics.Nonlinear(),
        statistics.Ols(formula="y ~ x + twice"),
        statistics.PoissonRegression(formula="none ~ x"),
    ):
        assert np.isnan(fit_to(statistic, straight).estimate).all()


def test_undefined_replicates_are_reported():
    row = run(population="logistic_model", statistic="logistic", method="percentile", n=12).summary.iloc[0]
    assert 0.02 < row.undefined_replicates < 0.9


@pytest.mark.parametrize(
    ("population", "statistic"),
    [
        (
            {"linear_model": {"covariates": 2, "errors": "skewed", "x": "fixed"}},
            {"ols": {"formula": "y ~ x2 + x1 + x1:x2"}},
        ),
        ({"linear_model": {"cluster_size": 4, "errors": "heteroscedastic"}}, "ols"),
        ("logistic_model", "logistic"),
        ("poisson_model", "poisson_regression"),
        ("curve_model", "nonlinear"),
    ],
)
def test_regression_truths_are_covered_in_large_samples(population, statistic):
    summary = run(population=population, statistic=statistic, n=1000, experiments=500).summary
    for coverage in summary.coverage:
        assert_share(coverage, 0.95, 500)
