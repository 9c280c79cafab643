"""Offsets, trials, and factors with a level for each cluster, against R's glm and sandwich."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from helpers import FIXTURES, Z, assert_share, fit_to, frames, rest_in_ci, run

import covsim
from covsim import schemes, statistics
from covsim.bootstrap.loop import Bootstrap
from covsim.contracts import Tile

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
CBPP = pd.read_csv(FIXTURES / "cbpp.csv")
# R 4.2 and sandwich 3.0: the first two coefficients, then their errors by vcov, by HC3, and by vcovCL with HC1.
POISSON = [[-1.51674725, -1.00662568], [0.12803688, 0.27425713], [0.23336259, 0.37710976], [0.22853361, 0.40006488]]
CASES = {
    "logistic": (
        statistics.Logistic(formula="incidence ~ C(period) + offset(log(size) / 2)", trials="size"),
        [[-2.76493093, -1.11723488], [0.14523923, 0.29193097], [0.29838781, 0.44161887], [0.29255143, 0.45504930]],
    ),
    "poisson": (statistics.PoissonRegression(formula="incidence ~ offset(log(size)) + C(period)"), POISSON),
    "poisson out of trials": (statistics.PoissonRegression(formula="incidence ~ C(period)", trials="size"), POISSON),
    "ols": (
        statistics.Ols(formula="incidence ~ C(period) + offset(size / 20) + offset(0.05 * size)"),
        [[2.21333333, -2.51333333], [0.56053881, 0.80675314], [0.96821246, 1.02894954], [0.96198595, 1.05688785]],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_estimates_and_errors_against_r(name):
    statistic, expected = CASES[name]
    fit = fit_to(statistic, CBPP, cluster="herd")
    found = [fit.estimate, *(fit.with_errors(kind).se for kind in ("model", "hc3", "cluster"))]
    np.testing.assert_allclose(np.vstack(found)[:, :2], expected, rtol=2e-6)


@pytest.mark.parametrize("scheme", [schemes.Case(), schemes.Cluster(), schemes.Parametric()], ids=lambda s: s.kind)
@pytest.mark.parametrize("name", CASES)
def test_a_refit_is_the_fit_to_its_resample_with_that_resamples_offsets_and_trials(name, scheme):
    statistic = CASES[name][0]
    fit = fit_to(statistic, CBPP, cluster="herd")
    resamples = Bootstrap(fit, scheme).resamples(Tile(slice(0, 1), range(6)))
    plain = [fit_to(statistic, frame).estimate[0] for frame in frames(resamples)]
    np.testing.assert_allclose(fit.evaluate(resamples)[0].T, plain, atol=1e-5)


@pytest.mark.parametrize("name", CASES)
def test_the_parametric_bootstrap_centres_on_the_fit_and_has_the_models_error(name):
    statistic, (estimate, se, *_) = CASES[name]
    row = covsim.interval(CBPP, statistic=statistic, scheme="parametric", method="normal", B=2000, workers=1).iloc[0]
    of_logarithm = se[0] ** 2 / 2 * (name != "ols")  # the bias of the logarithm of a count, to first order
    assert row.estimate + row.bias == pytest.approx(estimate[0] - of_logarithm, abs=Z * se[0] / np.sqrt(2000))
    assert row.se == pytest.approx(se[0], rel=Z / np.sqrt(2 * 2000))


def test_events_out_of_trials_give_the_limits_of_their_single_rows():
    cows = CBPP.loc[CBPP.index.repeat(CBPP["size"])]
    cows = cows.assign(incidence=1.0 * (cows.groupby(level=0).cumcount() < cows.incidence))
    keys = {"statistic": {"logistic": {"formula": "incidence ~ period"}}, "method": "t"}
    empty = pd.DataFrame({"herd": [1], "incidence": 0, "size": 0, "period": 2})
    counted = covsim.interval(pd.concat([CBPP, empty]), trials="size", **keys)
    np.testing.assert_allclose(counted[["low", "high"]], covsim.interval(cows, **keys)[["low", "high"]], rtol=1e-6)


def test_a_two_by_two_table_has_woolfs_error_and_no_limits_from_its_two_rows():
    table = pd.DataFrame({"x": [0, 1], "y": [12, 30], "m": [100, 90]})
    found = covsim.interval(table, statistic="logistic", trials="m", method=["z", "percentile"])
    assert found.se[1] == pytest.approx(np.sqrt(1 / 12 + 1 / 88 + 1 / 30 + 1 / 60), rel=1e-6)
    assert found.failure[2:].str.contains("rests on one row").all()


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ({"formula": "incidence ~ period"}, "name the column of their trials"),
        ({"formula": "size ~ period", "trials": "incidence"}, r"from 0 to those in 'incidence' \(see rows 0, 1"),
        ({"formula": "I(incidence / size) ~ period", "trials": "size"}, "whole numbers"),
        ({"formula": "cbind(incidence, size - incidence) ~ period"}, "`trials`"),
        ({"formula": "incidence ~ period * offset(size)"}, "a term of its own"),
        ({"formula": "incidence ~ period - offset(size)"}, "a term of its own"),
        ({"formula": "incidence ~ period + offset(log(incidence))", "trials": "size"}, "offset is infinite in rows 3,"),
    ],
)
def test_what_cannot_be_meant_is_refused(model, cause):
    with pytest.raises(covsim.InputError, match=cause):
        covsim.interval(CBPP, statistic={"logistic": model})


def test_a_schemes_own_formula_needs_the_statistics_offset():
    model = {"ols": {"formula": "incidence ~ period + offset(size)"}}
    with pytest.raises(covsim.InputError, match="lacks the same offset"):
        covsim.interval(CBPP, statistic=model, scheme={"wild": {"formula": "incidence ~ period"}}, method="basic")


@pytest.fixture
def panel(rng):
    subject = np.repeat(np.arange(20), 6)
    x = rng.normal(size=120) + rng.normal(size=20)[subject]
    mean = 2 + 0.3 * x + rng.normal(0, 0.3, 20)[subject]
    return pd.DataFrame({"subject": subject, "x": x, "y": 1.0 * rng.poisson(np.exp(mean))})


@pytest.mark.parametrize("formula", rest_in_ci(["y ~ x + C(subject)", "y ~ 0 + C(subject) + x"]))
@pytest.mark.parametrize(
    ("name", "family"), [("ols", sm.families.Gaussian), ("poisson_regression", sm.families.Poisson)]
)
@pytest.mark.ci
def test_a_level_for_each_cluster_leaves_the_other_coefficients_their_intervals(name, family, formula, panel):
    analysis = covsim.analyse(panel, statistic={name: {"formula": formula}}, cluster="subject", workers=1)
    table = analysis.table
    assert table.low.notna().tolist() == (table.term == "x").tolist()
    assert table.failure[table.term != "x"].str.contains("rests on one cluster of 'subject'").all()
    assert "18 more terms" in str(analysis)
    plain = [smf.glm(formula, analysis.resample(b), family=family()).fit().params["x"] for b in range(4)]
    np.testing.assert_allclose(analysis.replicates().x[:4], plain, rtol=1e-6)


def test_such_a_resample_has_the_cluster_robust_error_of_its_own_fit(panel):
    formula = "y ~ x + C(subject)"
    fit = fit_to(statistics.Ols(formula=formula), panel, cluster="subject")
    resamples = Bootstrap(fit, schemes.Cluster()).resamples(Tile(slice(0, 1), range(4)))
    plain = [
        smf.ols(formula, d).fit(cov_type="cluster", cov_kwds={"groups": d.subject.astype(int)}).bse["x"]
        for d in frames(resamples)
    ]
    np.testing.assert_allclose(fit.evaluate_se(resamples)[0, fit.statistic.terms.index("x")], plain, rtol=1e-7)


def test_hc3_names_the_rows_whose_leverage_is_1(panel, here):
    panel.loc[[7, 50], "subject"] = [98, 99]
    panel.to_csv("panel.csv", index=False)
    keys = {"statistic": {"ols": {"formula": "y ~ x + C(subject)"}}, "method": {"t": {"errors": "hc3"}}}
    for data, rows in ((panel, "rows 7, 50"), ("panel.csv", "rows 9, 52")):
        with pytest.raises(covsim.RunError, match=f"leverage is 1 in {rows}"):
            covsim.interval(data, **keys)


@pytest.mark.parametrize("name", ["logistic", "poisson_regression"])
def test_subjects_without_events_leave_the_fit_of_the_others(name, panel):
    is_logistic = name == "logistic"
    panel["y"] = (1.0 * (panel.y > 8) if is_logistic else panel.y).where(panel.subject != 4, 0)
    panel.loc[panel.subject == 6, "y"] = 1
    varies = panel.groupby("subject").y.transform("nunique" if is_logistic else "sum") > 1
    family = sm.families.Binomial() if is_logistic else sm.families.Poisson()
    theirs = smf.glm("y ~ x + C(subject)", panel[varies], family=family).fit(tol=1e-12)
    keys = {"statistic": {name: {"formula": "y ~ x + C(subject)"}}, "method": ["z", "percentile"], "B": 199}
    table = covsim.interval(panel, **keys, scheme="parametric", workers=1)
    x = table[table.term == "x"]
    np.testing.assert_allclose([x.estimate.iloc[0], x.se.iloc[0]], [theirs.params["x"], theirs.bse["x"]], rtol=1e-5)
    assert x.low.notna().all()
    assert table.estimate[table.term == "C(subject)[T.4]"].isna().all()


def test_a_resample_whose_level_has_no_events_stays_in_its_tail():
    table = pd.DataFrame({"x": [0, 1], "y": [1, 30], "m": [100, 100]})
    analysis = covsim.analyse(table, statistic="logistic", trials="m", scheme="parametric", method="percentile")
    assert_share((analysis.replicates().x > 10).mean(), 0.99**100, 1999)
    assert analysis.table.high[1] > 10


def test_poisson_trials_may_be_any_exposure():
    data, formula = CBPP.assign(years=CBPP["size"] / 17), "incidence ~ period"
    models = [{"formula": formula, "trials": "years"}, {"formula": f"{formula} + offset(log(years))"}]
    tables = [covsim.interval(data, statistic={"poisson_regression": model}, method="t") for model in models]
    np.testing.assert_allclose(*(table[["low", "high"]] for table in tables), rtol=1e-6)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"scheme": "smoothed"}, "part the numbers from their labels in 'arm'"),
        ({"scheme": "residual", "cluster": "subject"}, "rows count as independent for residual"),
    ],
)
def test_a_scheme_that_would_lose_labels_or_clusters_is_refused(keys, cause, panel):
    data = panel.assign(arm=np.where(panel.subject < 10, "a", "b"))
    with pytest.raises(covsim.InputError, match=cause):
        covsim.interval(data, statistic={"ols": {"formula": "y ~ arm"}}, method="percentile", **keys)


def test_an_offset_changes_the_truth():
    keys = {"population": "linear_model", "statistic": {"ols": {"formula": "y ~ x + offset(x / 4)"}}, "n": 5}
    summary = run(**keys, experiments=2).summary
    assert (np.abs(summary.truth - [0, 0.75]) < Z * summary.truth_mcse).all()
