"""Formulas: what they may name, and that each sample is fitted on its own."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from helpers import assert_share, run

import covsim


def ols(formula):
    return {"ols": {"formula": formula}}


@pytest.mark.parametrize("term", ["I(x - x.mean())", "I(x / np.std(x))", "np.cumsum(x)", "I(x > np.median(x))"])
def test_a_term_that_depends_on_other_rows_is_refused(term):
    with pytest.raises(covsim.InputError, match=r"other rows.*center\(x\)"):
        run(population="linear_model", statistic=ols(f"y ~ {term}"), truth="simulate")


@pytest.mark.parametrize("term", ["center(x)", "scale(x)", "poly(x, 2)", "I(x**2)", "np.exp(x)", "I(x > 0)"])
def test_a_sample_is_fitted_alike_in_any_batch(term):
    terms = 3 if "poly" in term else 2
    keys = {"population": "linear_model", "statistic": ols(f"y ~ {term}"), "truth": [0] * terms, "n": 30}
    few, many = (run(**keys, experiments=count).experiments.query("experiment < 3") for count in (3, 200))
    np.testing.assert_allclose(few.low, many.low, rtol=1e-9)


@pytest.mark.ci
def test_a_sample_beyond_a_splines_range_fails_alone():
    keys = {"population": "linear_model", "statistic": ols("y ~ bs(x, df=4)"), "truth": [0] * 5, "n": 100}
    result = run(**keys, experiments=200)
    rows = result.experiments.drop_duplicates("experiment")
    reach = [result.replay(e, cell=0).sample.x.abs().max() for e in rows.experiment[rows.failure.notna()]]
    assert 0 < len(reach) < 100
    assert min(reach) > 2.5


@pytest.mark.ci
def test_a_level_that_is_seen_late_fails_its_experiment_alone():
    def rare_level(n, rng):
        return {"g": rng.choice(["a", "b", "c"], n, p=[0.5, 0.49998, 0.00002]), "y": rng.normal(size=n)}

    result = run(population=rare_level, statistic=ols("y ~ g"), truth=[0, 0], n=2000, experiments=300)
    assert_share(result.summary.failed[0] / 300, 1 - (1 - 0.00002) ** 2000, 300)
    assert result.summary.failed[0] > 0


@pytest.mark.parametrize(
    "formula", ["y ~ log(cum.n) + Q('my x')", "y ~ np.log(`cum.n`) + `my x`", 'y ~ log(Q("cum.n")) + Q("my x")']
)
def test_names_with_dots_and_spaces_against_statsmodels(formula, rng, tmp_path):
    frame = pd.DataFrame({"cum.n": rng.lognormal(size=30), "my x": rng.normal(size=30), "y": rng.normal(size=30)})
    frame.to_csv(tmp_path / "a.csv", index=False)
    fit = sm.OLS(frame.y, np.column_stack([np.ones(30), np.log(frame["cum.n"]), frame["my x"]])).fit()
    for data in (frame, tmp_path / "a.csv"):
        table = covsim.interval(data, statistic=ols(formula), method="t")
        np.testing.assert_allclose(table[["low", "high"]], fit.conf_int())
