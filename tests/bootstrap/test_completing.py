"""One-sided limits."""

import numpy as np
import pytest
from contracts.test_component import setting
from helpers import assert_share, run
from scipy import stats

import covsim
from covsim.study.catalogue import built_in_names
from covsim.testing import assert_coverage

NO_EQUAL_TAILS = {"simultaneous", "estimate", "t_test", "bootstrap_t", "permutation", "wild_cluster"}


@pytest.mark.parametrize("name", sorted(set(built_in_names("method")) - NO_EQUAL_TAILS))
def test_one_side_at_95_is_a_limit_of_the_interval_at_90(name):
    keys = setting("method", name) | {"B": 39, "experiments": 4}
    sides = {"two": {"level": 0.9}, "one": {"side": ["lower", "upper"]}}
    rows = run(**keys, scenarios=sides).experiments
    two, lower, upper = (rows[rows.side == side] for side in ("two", "lower", "upper"))
    np.testing.assert_allclose(lower.low, two.low)
    np.testing.assert_allclose(upper.high, two.high)
    assert two.low.notna().any()
    assert set(lower.high.dropna()) == {np.inf} == set(-upper.low.dropna())


def test_students_one_sided_limit_against_theory():
    row = run(n=6, side="lower", experiments=20_000).summary.iloc[0]
    assert_share(row.coverage, 0.95, 20_000)
    assert (row.too_low, row.illegal) == (0, 0)
    assert row.width == pytest.approx(stats.t.ppf(0.95, 5) * stats.chi.mean(5) / np.sqrt(30), abs=4 * row.width_mcse)
    assert run(population="exponential", method="percentile", side="upper").summary.illegal.item() == 0


@pytest.mark.ci
@pytest.mark.parametrize("side", ["lower", "upper"])
def test_simultaneous_limits_on_one_side_hold_together(side):
    population = {"linear_model": {"covariates": 3}}
    keys = {"population": population, "statistic": {"ols": {"formula": "y ~ x1 + x2 + x3"}}, "scheme": "parametric"}
    result = run(**keys, method="simultaneous", n=300, B=399, level=0.8, side=side, experiments=1500)
    rows = result.experiments.merge(result.summary[["term", "truth"]])
    assert_share(
        ((rows.low <= rows.truth) & (rows.truth <= rows.high)).groupby(rows.experiment).all().mean(), 0.8, 1500
    )


def students(x, level):
    return stats.ttest_1samp(x, 0).confidence_interval(level)


def lower_limit(x, level):
    return stats.ttest_1samp(x, 0, alternative="greater").confidence_interval(level)


def either(x, level, side):
    return stats.ttest_1samp(x, 0, alternative={"lower": "greater", "two": "two-sided"}[side]).confidence_interval(
        level
    )


def test_each_way_of_writing_a_function_gives_the_same_lower_limit():
    wald = lambda x: {"estimate": x.mean(), "se": stats.sem(x), "df": len(x) - 1, "p": 0.0}  # noqa: E731
    capped = {"call": lambda x, level: (lower_limit(x, level).low, 99.0), "side": "lower"}
    methods = {"t": None, "a": students, "b": lower_limit, "c": either, "d": wald, "e": capped}
    result = run(method=methods, side="lower", null_value=0, experiments=25)
    lows = result.experiments.low.to_numpy().reshape(6, -1)
    np.testing.assert_allclose(lows[1:], [lows[0]] * 5)
    assert result.summary.rejection.nunique() == 1  # a two-sided p is not taken for a one-sided one


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (lambda x, level: (lower_limit(x, level).low, 99.0), "Say whether it is one-sided"),
        (lambda x: students(x, 0.95), "cannot be made one-sided"),
        (lambda x: stats.ttest_1samp(x, 0), "p-value cannot be one-sided"),
    ],
)
def test_what_could_be_misread_is_refused(method, message):
    with pytest.raises(covsim.InputError, match=message):
        run(method=method, side="lower")


@pytest.mark.ci
def test_interval_and_assert_coverage_take_a_side(rng, here):
    x = rng.normal(size=30)
    table = covsim.interval(
        x, method=["t", "bca"], side=["lower", "upper"], calibrate=True, experiments=100, reruns=3, out="out"
    )
    assert table.low[0] == pytest.approx(lower_limit(x, 0.95).low)
    assert np.isfinite(table[["low_mcse", "high_mcse", "coverage"]]).all(axis=None)
    assert_coverage("t", population="normal", statistic="mean", n=10, side="upper")
    with pytest.raises(AssertionError, match="upper limit"):
        assert_coverage("t", population="lognormal", statistic="mean", n=10, side="upper")
