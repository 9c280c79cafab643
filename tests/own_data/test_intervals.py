"""Intervals for the user's own data."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_law
from scipy import stats

import covsim


def patients():
    strata = pd.read_csv(Path(covsim.populations.__file__).parent / "stemi_strata.csv")
    rows = strata.loc[strata.index.repeat(strata.patients)]
    return pd.DataFrame({"expected": rows.risk, "deaths": rows.groupby(level=0).cumcount() < rows.deaths})


@pytest.mark.parametrize(
    "how", [{"column": ["deaths", "expected"]}, {"overrides": ["column.died=deaths", "column.risk=expected"]}]
)
def test_the_published_oe_intervals(how):
    table = covsim.interval(patients(), statistic="oe_ratio", **how).set_index("method").round(2)
    assert table.loc[["oe_normal", "oe_log"], ["estimate", "low", "high"]].to_numpy().tolist() == [
        [1.04, 0.86, 1.22],
        [1.04, 0.88, 1.23],
    ]


@pytest.mark.ci
def test_the_monte_carlo_error_of_each_limit_is_its_spread_over_reruns(rng):
    x = rng.lognormal(size=30)
    keys = {"method": ["t", "normal", "percentile", "bca", "studentized"], "B": 999, "workers": 1}
    spread = covsim.interval(x, **keys, reruns=600)[["low_sd", "high_sd"]].to_numpy()
    stated = np.array([covsim.interval(x, **keys, seed=seed)[["low_mcse", "high_mcse"]] for seed in range(12)])
    # A quantile's error is itself known only to about a third, hence the mean over seeds and the 30%.
    np.testing.assert_allclose(np.sqrt(np.square(stated).mean(axis=0)), spread, rtol=0.3, atol=1e-12)


def test_bias_and_standard_error_are_those_of_the_replicates(rng):
    analysis = covsim.analyse(rng.lognormal(size=15), statistic="median", method="bca")
    row, replicates = analysis.table.iloc[0], analysis.replicates().value
    assert (row.bias, row.se) == pytest.approx((replicates.mean() - row.estimate, replicates.std()))
    assert np.median(analysis.resample(1234)) == replicates[1234]


@pytest.mark.parametrize("scheme", ["case", "stratified", "cluster", "smoothed", "stationary"])
def test_each_resample_can_be_had(scheme, rng):
    data = pd.DataFrame({"cost": rng.normal(size=900), "ward": rng.choice(list("abcdefg"), 900)})
    analysis = covsim.analyse(
        data,
        column="cost",
        scheme={scheme: {"by": "ward"} if scheme in ("stratified", "cluster") else {}},
        method="basic",
        B=400,
    )
    resample = analysis.resample(333)
    assert getattr(resample, "cost", resample).mean() == pytest.approx(analysis.replicates().value[333])


def test_naming_clusters_resamples_them_and_offers_no_formula_for_independent_rows(rng):
    table = covsim.interval(pd.DataFrame({"cost": rng.normal(size=40), "ward": np.arange(40) // 4}), cluster="ward")
    assert set(table.scheme) == {"cluster"}


def test_calibration_keeps_both_arms_and_warns(rng):
    trial = pd.DataFrame(
        {"arm": ["usual"] * 40 + ["new"] * 90, "cost": rng.lognormal(0, 1.5, 130) * (rng.random(130) > 0.3)}
    )
    keys = {
        "column": "cost",
        "group": "arm",
        "statistic": {"mean_difference": {"reference": "usual"}},
        "method": ["t", "basic"],
    }
    analysis = covsim.analyse(trial, **keys, calibrate=True, B=99, experiments=300, workers=1)
    row, arms = analysis.table.iloc[0], [trial.cost[trial.arm == arm] for arm in ("new", "usual")]
    assert (row.term, row.low) == (
        "new - usual",
        pytest.approx(stats.ttest_ind(*arms, equal_var=False).confidence_interval().low),
    )
    assert analysis.calibration.summary.truth[0] == pytest.approx(row.estimate)
    assert analysis.calibration.replay(5, method="t").sample.arm.value_counts().to_dict() == {"new": 90, "usual": 40}
    assert analysis.table.coverage.tolist() == analysis.calibration.summary.coverage.tolist()
    assert "understates its own tails" in " ".join(str(analysis).split())


def test_calibration_keeps_the_strata(rng):
    data = pd.DataFrame({"ward": ["a"] * 20 + ["b"] * 40, "y": rng.normal(size=60) + np.repeat([10, 0], [20, 40])})
    row = covsim.analyse(data, strata="ward", method="percentile", B=199, calibrate=True, experiments=300).table.iloc[0]
    assert row.coverage > 0.94 - 4 * np.sqrt(0.94 * 0.06 / 300)


def test_a_file_and_a_dataframe_give_user_code_the_same_columns(tmp_path, rng):
    data = pd.DataFrame({"y": rng.normal(size=12).round(4), "arm": [1, 2, 10] * 4, "ill": [True, False] * 6})
    data.to_csv(tmp_path / "a.csv", index=False)
    for source in (data, tmp_path / "a.csv"):
        table = covsim.interval(source, strata="arm", statistic=lambda t: t.y[t.arm == 10].sum(), method="basic", B=9)
        assert table.estimate[0] == pytest.approx(data.y[data.arm == 10].sum())
    masked = covsim.interval(data, statistic=lambda t: t.y[t.ill].mean(), method="basic", B=9)
    assert masked.estimate[0] == pytest.approx(data.y[data.ill].mean())


def test_formulas_on_own_data(rng):
    data = pd.DataFrame(
        {"cost": rng.normal(size=12), "age": rng.normal(size=12), "dose": pd.Categorical([1, 2, 3] * 4)}
    )
    table = covsim.interval(data, statistic={"ols": {"formula": "cost ~ center(age) + dose"}}, method="t")
    assert table.term.tolist() == ["Intercept", "center(age)", "dose[T.2]", "dose[T.3]"]
    mapped = covsim.interval(data, statistic="ols", column={"y": "cost", "x": "age"}, cluster="dose", method="t")
    assert mapped.estimate[1] == pytest.approx(stats.linregress(data.age, data.cost).slope)


def test_a_league_table_names_its_indicators_and_refuses_a_stray_value(rng):
    drawn = covsim.populations.Hospitals(hospitals=5, indicators=3).draw(rng, 1, 300)
    data = pd.DataFrame({name: column[0] for name, column in drawn.items()})
    keys = {"strata": "hospital", "statistic": "league_table", "method": "percentile", "B": 5}
    assert covsim.analyse(data, **keys).notes == [
        "league_table: the indicators are y1, y2, y3; left out: age, severity."
    ]
    data.loc[3, "y1"] = 9
    with pytest.raises(covsim.InputError, match="'y1' must be zeros and ones"):
        covsim.analyse(data, **keys)


def test_the_clusters_of_a_cluster_randomised_trial_are_drawn_within_their_arms(rng):
    site = np.repeat(np.arange(8), 4)
    trial = pd.DataFrame({"y": rng.exponential(size=32), "site": site, "arm": np.where(site < 3, "a", "b")})
    keys = {"column": "y", "group": "arm", "cluster": "site", "statistic": "mean_difference", "method": "bca"}
    analysis = covsim.analyse(trial, **keys, B=100_000, overrides=["method.bca.quantile_rule=linear"])
    assert {analysis.resample(b).query("arm == 'a'").site.nunique() for b in range(20)} == {3}
    # With equal sizes it is the two-sample bootstrap of the sites' means.
    means = trial.groupby("site").y.mean().to_numpy()
    replicates = analysis.replicates().to_numpy().ravel()
    keys = {"statistic": lambda a, b, axis: b.mean(axis) - a.mean(axis), "rng": rng}
    theirs = stats.bootstrap((means[:3], means[3:]), n_resamples=20_000, **keys)
    assert_same_law(replicates, theirs.bootstrap_distribution)
    theirs.bootstrap_distribution = replicates
    limits = stats.bootstrap((means[:3], means[3:]), n_resamples=0, bootstrap_result=theirs, **keys).confidence_interval
    # SciPy leaves ties with the estimate to rounding, which moves a limit by one step of the lattice at most.
    np.testing.assert_allclose(analysis.table[["low", "high"]].iloc[0], limits, atol=0.03 * replicates.std())


def test_sites_that_hold_both_arms_are_one_pool(rng):
    trial = pd.DataFrame({"y": rng.normal(size=32), "site": np.repeat(np.arange(8), 4), "arm": ["a", "b"] * 16})
    analysis = covsim.analyse(trial, column="y", group="arm", cluster="site", statistic="mean_difference")
    effects = trial.pivot_table("y", "site", "arm").eval("b - a").to_numpy()
    assert_same_law(analysis.replicates(), rng.choice(effects, (5000, 8)).mean(axis=1))
    assert "expanded" in set(analysis.table.method)


def test_no_formula_that_ignores_the_strata_comes_unasked(rng):
    rows = pd.DataFrame({"x": rng.normal(size=30), "ward": ["a", "b", "c"] * 10})
    assert "t" not in set(covsim.interval(rows, column="x", strata="ward", B=99).method)


def test_a_resample_of_residuals_gives_its_replicate_when_fitted_again(rng):
    rows = pd.DataFrame(rng.normal(size=(20, 2)), columns=["x", "y"])
    analysis = covsim.analyse(rows, statistic="ols", scheme="residual", method="percentile", B=9)
    again = analysis.resample(5)
    np.testing.assert_allclose(np.polyfit(again.x, again.y, 1)[::-1], analysis.replicates().iloc[5])


def test_a_weighted_trimmed_mean_trims_what_the_estimate_does():
    keys = {"scheme": "bayesian", "method": "percentile", "B": 99}
    trimmed, mean = (covsim.analyse([1, 2, 3, 100.0], statistic=name, **keys) for name in ("trimmed_mean", "mean"))
    np.testing.assert_allclose(trimmed.replicates(), mean.replicates())
