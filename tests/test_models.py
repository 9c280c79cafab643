"""Fitted models against statsmodels, SciPy, and R's nlme and lme4."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from helpers import RARE, Z, assert_law, assert_share, evidence_of, run, samples_of
from scipy import integrate, optimize, special, stats
from test_components import frames

import covsim
from covsim import kernels, methods, populations, schemes, statistics
from covsim.bootstrap.evidence import LazyEvidence
from covsim.bootstrap.loop import Bootstrap
from covsim.contracts import Tile
from covsim.models import dosing
from covsim.models.curves import CURVES
from covsim.own_data.screening import screen
from covsim.resamples import RESPONSE

FIXTURES = Path(__file__).parent / "fixtures"
FORMULA = "y ~ C(arm) + x + I(x**2)"
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def fit_to(statistic, frame, **design):
    samples = samples_of({name: column.tolist() for name, column in frame.items()}, **design)
    return statistic.prepared(populations.Data(data=frame, gaps=["*"]), samples).bind(samples)


def regression_data(kind, rng, n=80):
    x = rng.normal(size=n)
    y = {
        "ols": x + rng.normal(size=n) * (1 + x**2),
        "logistic": rng.random(n) < special.expit(x),
        "poisson": rng.poisson(np.exp(x / 2)),
    }[kind]
    return pd.DataFrame(
        {"x": x, "arm": rng.choice(["a", "b", "c"], n), "ward": rng.integers(15, size=n) * 1.0, "y": y * 1.0}
    )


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


def decay(x, top, speed):
    return top * np.exp(-speed * x)


@pytest.mark.parametrize("curve", [*CURVES, decay])
def test_nonlinear_against_least_squares(curve, rng):
    population = populations.CurveModel(curve="exponential_decay" if curve is decay else curve)
    data = pd.DataFrame({name: column[0] for name, column in population.draw(rng, 1, 60).items()})
    fit = fit_to(statistics.Nonlinear(curve=curve, start={"top": 5, "speed": 1} if curve is decay else None), data)
    resamples, function = (
        Bootstrap(fit, schemes.Case()).resamples(Tile(slice(0, 1), range(4))),
        CURVES.get(curve, decay),
    )
    values = np.hstack([fit.estimate.T, fit.evaluate(resamples)[0]]).T
    for frame, value in zip([data, *frames(resamples)], values, strict=True):
        found = optimize.least_squares(
            lambda p, d=frame: function(d.x, *p) - d.y, 1.2 * value, jac="3-point", xtol=1e-15, ftol=1e-15, gtol=1e-15
        )
        np.testing.assert_allclose(value, found.x, rtol=1e-5, atol=1e-5)
    covariance = optimize.curve_fit(function, data.x, data.y, values[0])[1]
    np.testing.assert_allclose(fit.se[0], np.sqrt(np.diag(covariance)), rtol=1e-4)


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
        schemes.Wild(weights="mammen").errors(fit, fit.samples.streams, Tile(slice(0, 1), range(2000)))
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


def test_theoph_against_nlme():
    statistic = statistics.PopulationPk(model="one_compartment_ke", random=["ka", "cl"], error="additive")
    fit = fit_to(statistic, pd.read_csv(FIXTURES / "theoph.csv"))
    cl, ke, ka, omega_cl, omega_ka, sigma = fit.estimate[0]
    # nlme linearises where this keeps the curve, so they differ by a fraction of a standard error (0.05 to 0.2).
    np.testing.assert_allclose(
        [*np.log([ke, ka, cl]), omega_ka, omega_cl, sigma], [-2.455, 0.466, -3.227, 0.644, 0.167, 0.709], atol=0.02
    )


def trial(rng, n, **parameters):
    population = populations.PkTrial(**parameters)
    return population, pd.DataFrame({name: column[0] for name, column in population.draw(rng, 1, n).items()})


@pytest.mark.parametrize(
    ("made", "fitted"),
    [
        ({}, {}),
        ({"lag": True}, {"lag": True}),
        ({"additive": 0}, {"error": "proportional"}),
        ({"model": "transit"}, {"model": "transit"}),
    ],
)
def test_pk_recovers_a_large_trial(made, fitted, rng):
    population, data = trial(rng, 600, **made)
    fit = fit_to(statistics.PopulationPk(**fitted), data, cluster="subject")
    truth, se = (
        population.known(fit.statistic).values,
        LazyEvidence(fit, schemes.Cluster(), 12).bootstrap_se[0],
    )
    # The conditional method is an approximation, with a bias of a few percent that more subjects do not remove.
    assert (np.abs(fit.estimate[0] - truth) < stats.t.isf(RARE, 11) * se + 0.03 * truth).all()


def test_a_pk_refit_equals_a_fit_to_the_resample_and_ignores_units(rng):
    _, data = trial(rng, 12)
    fit = fit_to(statistics.PopulationPk(), data, cluster="subject")
    resamples = Bootstrap(fit, schemes.Cluster()).resamples(Tile(slice(0, 1), range(3)))
    expected = [fit_to(statistics.PopulationPk(), frame).estimate[0] for frame in frames(resamples)]
    np.testing.assert_allclose(fit.evaluate(resamples)[0].T, expected, rtol=2e-3)
    scaled = fit_to(
        statistics.PopulationPk(), data.assign(dose=data.dose * 1e6, concentration=data.concentration * 1e6)
    )
    np.testing.assert_allclose(scaled.estimate[0] / fit.estimate[0], [1, 1, 1, 1, 1, 1, 1e6, 1], rtol=1e-4)


@pytest.mark.parametrize("changes", [{}, {"v": 5.0}, {"v": 418 / 0.29}, {"mtt": 12 / 7.346}, {"ka2": 9.0, "mtt": 6.0}])
def test_transit_curve_against_its_differential_equations(changes):
    p, times = dosing.SUMATRIPTAN | changes, np.array([0.1, 0.25, 0.5, 1, 2, 3, 6, 12.0])
    k, chain = p["cl"] / p["v"], 12 / p["mtt"]
    flows = np.zeros((15, 15))  # twelve stages, the depot behind them, the direct depot, the centre
    for source, target, rate in [*((i, i + 1, chain) for i in range(12)), (12, 14, p["ka2"]), (13, 14, p["ka"])]:
        flows[source, source], flows[target, source] = -rate, rate
    flows[14, 14] = -k

    def centre(start, t):
        return (
            integrate.solve_ivp(lambda _, a: flows @ a, (0, t), np.eye(15)[start], rtol=1e-10, atol=1e-16).y[14, -1]
            if t > 0
            else 0
        )

    expected = [(p["f"] * centre(0, t) + (1 - p["f"]) * centre(13, t - p["lag"])) / p["v"] for t in times]
    logs = dosing.to_curve(list(p)) @ np.log(list(p.values()))
    values, slopes = np.empty(8), np.empty((8, 7))
    kernels.kinetics.curve(logs, times, 1.0, values, slopes)
    np.testing.assert_allclose(values, expected, rtol=5e-6, atol=1e-15)

    def at(point):
        return kernels.kinetics.concentrations(np.tile(point, (8, 1)), times, np.ones(8))

    differences = [(at(logs + step) - at(logs - step)) / 2e-4 for step in 1e-4 * np.eye(7)]
    np.testing.assert_allclose(slopes.T, differences, atol=2e-3 * values.max())


def test_the_predictive_check_holds_data_from_the_model(rng):
    check = fit_to(statistics.PopulationPk(), trial(rng, 40)[1]).predictive_check()
    assert check.observed.shape == (3, 14)
    assert ((check.low <= check.observed) & (check.observed <= check.high)).mean() > 0.8


UNITS = "abcdefghij"


def ranked_means(a, b, c, d, e, f, g, h, i, j, axis=-1):
    means = np.array([x.mean(axis) for x in (a, b, c, d, e, f, g, h, i, j)])
    names = [f"{family}[{unit}]" for family in ("score", "rank") for unit in UNITS]
    return dict(zip(names, [*means, *stats.rankdata(-means, axis=0)], strict=True))


def test_rank_sets_cover_where_percentile_does_not():
    # Among nine that are all but tied, the best is seldom seen to be best.
    centres = np.append(-1e-3 * np.arange(9), -3)
    population = populations.Function(
        lambda n, rng: dict(zip(UNITS, centres[:, None] + rng.normal(size=(10, n)), strict=True)),
        truth=[*centres, *range(1, 11)],
    )
    summary = run(
        population=population,
        statistic=ranked_means,
        method=["simultaneous", "percentile"],
        n=60,
        B=99,
        level=0.8,
        experiments=300,
    ).summary
    by = summary.set_index(["method", "term"])
    assert (by.coverage_high["simultaneous"] > 0.8).all()
    assert by.coverage_high["percentile", "rank[a]"] < 0.85
    assert by.width["simultaneous", "rank[j]"] == 0


def test_simultaneous_limits_against_sidak_for_independent_terms(rng):
    evidence = evidence_of(statistics.Function(lambda x: x[:3]), np.zeros(5), replicates=np.zeros(50_000))
    evidence.replicates = rng.normal(size=(1, 3, 50_000))
    high = methods.Simultaneous().limits(evidence, np.array([[[0.9]]])).high
    np.testing.assert_allclose(high, stats.norm.ppf((1 + 0.9 ** (1 / 3)) / 2), rtol=0.02)


@pytest.mark.parametrize("terms", [3, 300])
def test_screening_flags_planted_replicates_and_hardly_any_others(terms, rng):
    replicates = rng.normal(size=(1000, 1)) + 0.2 * rng.normal(size=(1000, terms))
    replicates[17, 1] = 1e6  # a fit that diverged
    replicates[400] = np.resize([1.2, -1.2], terms)  # ordinary term by term, but against their correlation
    replicates[5] = np.nan
    flagged = set(np.flatnonzero(screen(replicates).flagged))
    assert {17, 400} <= flagged
    assert len(flagged) <= 4


def test_screening_reports_both_limits_and_each_resample(rng):
    def diverging(x):
        return [x.mean(), 1e9 if (x == x.max()).sum() >= 4 and x.max() > 9 else x.std()]

    analysis = covsim.analyse(
        np.append(rng.normal(size=29), 10), statistic=diverging, method="normal", screen=True, B=999
    )
    wild = np.flatnonzero(analysis.replicates()["1"] > 1e6)
    assert len(wild) > 0
    assert analysis.screenings[0].flagged[wild].all()
    assert analysis.table.high[1] > 1e6 > 10 > analysis.table.high_screened[1]
    assert (analysis.resample(wild[0]) == 10).sum() >= 4
