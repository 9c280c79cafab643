"""The shapes in which users return limits."""

from collections import namedtuple

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from helpers import assert_same_summary, run
from scipy import stats

import covsim


def test_limits_with_a_row_for_each_term_are_never_read_as_lows_and_highs():
    def as_frame(sample, level):
        return smf.ols("y ~ x", sample).fit().conf_int(1 - level)

    keys = {"population": "linear_model", "statistic": "ols", "n": 30, "experiments": 10}
    theirs = {"frame": as_frame, "pair": lambda sample, level: as_frame(sample, level).to_numpy().T}
    widths = run(**keys, method={"t": None} | theirs).summary.width.to_numpy().reshape(3, 2)
    np.testing.assert_allclose(widths[1:], [widths[0]] * 2)
    with pytest.raises(covsim.InputError, match="transpose"):
        run(**keys, method=lambda sample, level: as_frame(sample, level).to_numpy())


def summary_of(method, **keys):
    return run(method={"mine": method}, truth=0, experiments=200, **keys).summary


def mean_and_se(x):
    return {"estimate": x.mean(), "se": stats.sem(x), "df": len(x) - 1}


@pytest.mark.parametrize(
    "form",
    [dict, pd.Series, lambda given: namedtuple("Fit", given)(**given), lambda given: pd.DataFrame([given], ["value"])],
)
def test_an_estimate_with_its_se_gives_students_limits_at_every_level_from_one_call(form):
    calls = []

    def mine(x):
        calls.append(x[0])
        return form(mean_and_se(x))

    keys = {"level": [0.8, 0.99], "null_value": 0.2}
    assert_same_summary(summary_of(mine, **keys), summary_of("t", **keys))
    assert len(calls) < 220


@pytest.mark.parametrize("names", [("lower", "upper"), ("low", "high"), (0, 1)])
def test_a_pair_under_any_names_is_limits(names):
    assert summary_of(lambda x: pd.Series([-1.0, 3.0], names)).width.item() == 4


def test_a_scipy_result_is_a_test():
    ours, theirs = (summary_of(one, level=[0.9, 0.95]) for one in ("t_test", lambda x: stats.ttest_1samp(x, 0)))
    assert theirs.rejection.tolist() == ours.rejection.tolist()
    assert theirs.coverage.isna().all()


@pytest.mark.parametrize("level", [0.9, 0.95, 0.99])
def test_a_p_of_exactly_one_less_the_level_rejects(level):
    assert summary_of(lambda x: {"p": round(1 - level, 2)}, level=level).rejection.item() == 1


def by_outcome(x, y):
    slope, intercept = np.polyfit(x, y, 1)
    return {"estimate": {"x": slope, "Intercept": intercept}, "steps": 3}


@pytest.mark.parametrize(
    "method",
    [
        by_outcome,
        lambda x, y: {term: {"estimate": value, "steps": 3} for term, value in by_outcome(x, y)["estimate"].items()},
        lambda sample: pd.DataFrame({"estimate": smf.ols("y ~ x", sample).fit().params, "steps": 3}),
    ],
)
def test_outcomes_by_term_go_by_name(method):
    keys = {"population": {"linear_model": {"intercept": 5}}, "n": 12, "experiments": 10, "workers": 1}
    ours = covsim.run(**keys, method=method, truth={"Intercept": 5, "x": 1}).summary.set_index("term")
    theirs = covsim.run(**keys, statistic="ols", method="t").summary.set_index("term")
    np.testing.assert_allclose(ours.bias[theirs.index], theirs.bias)
    assert ours.steps.tolist() == [3, 3]


@pytest.mark.parametrize(
    ("wrong", "reason"),
    [
        ({"p": 1.3}, "p is not between 0 and 1"),
        ({"p": np.nan}, "p is NaN"),
        ({"se": -1.0}, "the se is negative"),
        ({"se": None}, "the se is not finite"),
        ({"estimate": np.inf}, "the estimate is not finite"),
        ({"df": 0}, "df is not positive"),
        ({"note": "fine"}, "raised TypeError: the outcome 'note' must be one real number"),
    ],
)
def test_what_is_impossible_is_a_named_failure_and_stays_counted(wrong, reason):
    result = run(method=lambda x: {"estimate": 0.0, "se": 1.0, "p": 0.01} | (wrong if x[0] > 0 else {}), truth=0)
    row = result.summary.iloc[0]
    assert result.incidents.message.item().startswith(reason)
    assert 20 < row.failed < 80
    assert row.coverage == row.rejection == pytest.approx(1 - row.failed / 100)
    assert (row.rejection_if_ok, row.model_se) == (1, 1)


def test_an_infinite_estimate_leaves_its_limits_and_is_warned_of():
    result = run(method=lambda x: {"estimate": np.inf if x[0] > 0 else 1.0, "low": -1.0, "high": np.inf})
    assert result.summary.loc[0, ["failed", "coverage", "bias"]].tolist() == [0, 1, 1]
    assert "does not count toward bias" in repr(result)


@pytest.mark.parametrize("name", ["coverage", "n", "bias_mcse", "failed", "truth"])
def test_a_name_that_the_summary_has_is_refused(name):
    with pytest.raises((covsim.InputError, covsim.RunError), match=f"'{name}'.* Rename it"):
        run(method=lambda x: {"estimate": 0.0, name: 1.0})


def test_a_pair_that_is_mostly_reversed_may_be_an_estimate_and_its_se():
    assert "(estimate, se)" in " ".join(
        repr(run(population="exponential", method=lambda x: (x.mean(), stats.sem(x)))).split()
    )
    assert "(estimate, se)" not in repr(run(method=lambda x: (x[0], 1.0)))


@pytest.mark.parametrize(
    ("returned", "meant"),
    [
        ({"estimate": 0.0, "se": 1.0, "lower": -1.0, "upper": 1.0}, "'low' and 'high'"),
        (namedtuple("Fit", "beta stderr")(0, 1), "'estimate' and 'se'"),
    ],
)
def test_other_programs_names_are_pointed_out(returned, meant):
    assert run(method=lambda x: returned).notes[0].endswith(f"Did you mean {meant}?")


def test_a_bare_number_is_explained_without_a_traceback():
    with pytest.raises(
        covsim.RunError, match=r"failed in all of its first 50 experiments.\nWhat it returned .* outcomes by name"
    ):
        run(method=lambda x: x.mean())
