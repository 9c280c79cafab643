"""Samples of any size, and truths that are drawn with them."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from helpers import assert_same_summary, assert_share, run
from scipy import stats

import covsim


def from_prior(n, rng):
    theta = rng.beta(2, 5)
    return covsim.Sample(rng.random(rng.poisson(n)) < theta, truth=theta)


def posterior(x, level):
    law = stats.beta(2 + x.sum(), 5 + len(x) - x.sum())
    return dict(zip(("low", "high"), law.interval(level), strict=True))


def test_a_conjugate_posterior_covers_its_level_under_its_prior():
    def prior(n, rng):
        theta = rng.normal(3, 1)
        return covsim.Sample(rng.normal(theta, 1, rng.poisson(n)), truth=theta)

    def normal_posterior(x):
        return {"estimate": (x.sum() + 3) / (len(x) + 1), "se": (len(x) + 1) ** -0.5}

    result = covsim.run(
        population=prior, method=normal_posterior, n=2, level=[0.5, 0.95], null_value="truth", workers=1
    )
    for row in result.summary.itertuples():
        assert_share(row.coverage, row.level, 10_000)
        assert row.rejection == pytest.approx(1 - row.coverage)
        assert row.truth == pytest.approx(result.experiments.truth.mean())
        assert abs(row.model_se_error) < 4 * row.model_se_error_mcse
    assert result.replay(9, level=0.5).truth == result.experiments.truth[9]


@pytest.mark.ci
def test_a_drawn_truth_is_stored_and_reported(here):
    result = covsim.run(population=from_prior, method=posterior, n=8, experiments=60, out="out", workers=1)
    assert_same_summary(covsim.load("out").summary, result.summary)
    assert covsim.load("out").replay(7).truth == result.experiments.truth[7]


def test_one_drawn_number_serves_one_statistic_and_a_mapping_several():
    def population(n, rng, named=True):
        sd = rng.uniform(1, 2)
        return covsim.Sample(rng.normal(5, sd, n), truth={"mean": 5, "sd": sd} if named else sd)

    summary = run(population=population, statistic=["mean", "sd"], method=["t", "chi_square"], experiments=4000).summary
    assert_share(summary.coverage.iloc[-1], 0.95, 4000)
    assert summary.truth.iloc[0] == 5
    with pytest.raises(covsim.InputError, match="would serve mean, sd"):
        run(population={"own": {"call": population, "named": False}}, statistic=["mean", "sd"])


def of_any_size(n, rng):
    return rng.normal(size=rng.poisson(n))


def test_statistics_take_samples_of_any_size_and_fail_where_one_is_too_small():
    methods = {"t": None, "bca": None, "size": lambda x: {"estimate": np.sum(x), "rows": len(x)}}
    keys = {"population": of_any_size, "method": methods, "truth": 0, "n": 4}
    result = run(**keys, experiments=400)
    rows = result.experiments.set_index(["method", "experiment"])
    assert ((rows.rows["size"] < 2) == rows.failure["t"].notna()).all()
    for experiment in np.flatnonzero(rows.rows["size"] >= 2)[:8]:
        x = result.replay(int(experiment), method="t").sample
        assert rows.high["t", experiment] == pytest.approx(stats.ttest_1samp(x, 0).confidence_interval().high)
    assert "fewer than 2 rows" in result.replay(int(rows.rows["size"].argmin()), method="t").failure
    short = run(**keys, experiments=37).experiments
    assert_same_summary(short, result.experiments[result.experiments.experiment < 37].astype(short.dtypes))


@pytest.mark.ci
def test_groups_of_their_own_sizes_need_no_n(here):
    def groups(rng, n1, n2):
        return {"a": rng.normal(size=n1), "b": rng.normal(size=n2)}

    methods = {
        "named": lambda a, b: {"ratio": len(a) / len(b)},
        "whole": lambda s: {"ratio": len(s["a"]) / len(s["b"])},
    }
    design = pd.DataFrame({"n1": [3, 8], "n2": [6, 8]})
    result = covsim.run(population=groups, together=design, method=methods, experiments=5, out="out")
    assert result.summary[["n1", "ratio"]].to_numpy().tolist() == [[3, 0.5]] * 2 + [[8, 1]] * 2
    with pytest.raises(covsim.InputError, match="sets its own size"):
        covsim.run(population=groups, together=design, method=methods, n=10)


@pytest.mark.parametrize(
    ("population", "message"),
    [
        (lambda n, rng: (rng.normal(size=n), rng.normal(size=n)), "as a dict"),
        (lambda n, rng: rng.normal(size=(2, n)), "transpose"),
        (lambda n, rng: covsim.Sample(rng.normal(size=n), truth=np.nan), "not finite"),
    ],
)
def test_slips_are_not_taken_for_small_samples(population, message):
    with pytest.raises(covsim.InputError, match=message):
        run(population=population, truth=0)


@pytest.mark.ci
def test_categories_keep_their_order_for_every_formula():
    def doses(n, rng):
        dose = np.arange(n + rng.integers(2)) % 3
        return pd.DataFrame(
            {
                "g": pd.Categorical.from_codes(dose, ["placebo", "low", "high"]),
                "y": dose + rng.normal(0, 0.01, len(dose)),
            }
        )

    def fitted(sample):
        return smf.ols("y ~ g", sample).fit().params

    statistics = {"ols": {"formula": "y ~ g"}, "own": fitted}
    keys = {"population": doses, "truth": {"g[T.low]": 1, "g[T.high]": 2}, "estimand": "effect", "experiments": 4}
    summary = run(
        **keys, statistic=statistics, method=["percentile", lambda d: {"estimate": fitted(d)}], B=9, n=30
    ).summary
    assert len(summary) == 6
    assert summary.rmse.max() < 0.02


def test_a_truth_may_be_a_series_or_follow_n():
    assert run(population="linear_model", statistic="ols", truth=pd.Series({"x": 1.0})).summary.term.tolist() == ["x"]
    assert run(truth=lambda n: 1 / n, n=[2, 4]).summary.truth.tolist() == [0.5, 0.25]
