"""Estimands, chosen terms, and studies without a statistic or a truth."""

import numpy as np
import pytest
from helpers import assert_same_summary, assert_share, run
from scipy import stats

import covsim


def midrange(x):
    return {"estimate": (x.min() + x.max()) / 2}


def test_statistics_and_functions_compete_for_one_estimand():
    keys = {"population": "exponential", "statistic": ["median", "trimmed_mean"], "n": 11, "estimand": "mean"}
    result = run(**keys, method=["estimate", midrange], experiments=5000)
    summary = result.summary.set_index("statistic")
    assert summary.truth.tolist() == [1, 1, 1]
    expected = {"median": np.sum(1 / np.arange(6, 12)), "mean": (1 / 11 + np.sum(1 / np.arange(1, 12))) / 2}
    for name, value in expected.items():
        assert summary.bias[name] == pytest.approx(value - 1, abs=4 * summary.bias_mcse[name])
    assert result.compare("midrange").statistic.tolist() == ["median", "trimmed_mean"]


def test_any_other_estimand_takes_the_given_truth_for_every_statistic_and_population():
    keys = {"population": {"lognormal": {"sigma": [1, 2]}}, "statistic": ["mean", "median"], "estimand": "centre"}
    keys["method"] = "estimate"
    assert run(**keys, truth=1).summary.truth.tolist() == [1] * 4
    with pytest.raises(covsim.InputError, match="truth of centre is not known"):
        run(**keys)


@pytest.mark.parametrize("keys", [{"truth": {"x": 1}}, {"terms": "x"}])
def test_chosen_terms_have_the_numbers_that_they_have_among_all(keys, here, no_report):
    model = {"population": "linear_model", "statistic": "ols", "method": ["t", "bca"], "out": "out"}
    whole, chosen = run(**model).summary, run(**model, **keys)
    assert_same_summary(chosen.summary, whole[whole.term == "x"])
    assert covsim.load("out").replay(3, method="bca").low == chosen.experiments.low[103]


@pytest.mark.parametrize("keys", [{"truth": {"x": 1, "Intercpt": 0}}, {"terms": ["x", "Intercpt"]}])
def test_a_misspelt_term_is_not_just_left_out(keys):
    with pytest.raises(covsim.InputError, match="Did you mean 'Intercept'"):
        run(population="linear_model", statistic="ols", **keys)


def test_each_method_has_rows_for_the_terms_that_it_gives():
    methods = {"both": lambda x: {"estimate": {"a": x[0], "b": x[1]}}, "one": lambda x: {"estimate": {"b": x[1] + 2}}}
    result = covsim.run(population="normal", method=methods, truth={"a": 0, "b": 0}, n=5, experiments=50)
    assert result.summary.term.tolist() == ["a", "b", "b"]
    assert result.compare("both").bias_difference.item() == pytest.approx(2)


def test_tests_alone_need_no_truth_and_estimators_do():
    keys = {"population": "cauchy", "n": 9, "experiments": 50}
    for method, statistic in ((lambda x: stats.wilcoxon(x), None), ("t_test", "mean")):
        summary = covsim.run(**keys, method=method, statistic=statistic).summary
        assert summary[["truth", "coverage", "bias"]].isna().all(axis=None)
        assert summary.rejection.notna().all()
    with pytest.raises(covsim.InputError, match="truth is not known"):
        covsim.run(**keys, method=midrange)
    with pytest.raises(covsim.InputError, match="no statistic is chosen"):
        covsim.run(**keys, method=["t", midrange], truth=0)


def test_a_function_that_never_returns_is_shown_with_its_traceback():
    with pytest.raises(covsim.RunError, match="ZeroDivisionError"):
        covsim.run(population="normal", method=lambda x: 1 / 0, truth={"a": 1}, n=5)


def test_a_p_value_is_never_scored_for_a_null_value_that_it_does_not_test():
    keys = {"population": {"normal": {"mean": [0, 1]}}, "null_value": "truth"}
    test = lambda x: stats.ttest_1samp(x, 0)  # noqa: E731
    with pytest.raises(covsim.InputError, match="no `null_value` argument"):
        run(**keys, method=test)
    assert run(**keys, method={"mine": {"call": test, "null_value": 0}}).summary.truth.tolist() == [0]


@pytest.mark.parametrize(("threshold", "terms"), [(1, None), (2.7, ["a", "b"])])
def test_a_term_that_is_given_only_now_and_then_keeps_its_row(threshold, terms):
    def selecting(x):
        return {"estimate": {"a": x[1]} | ({"b": x[0]} if x[0] > threshold else {})}

    methods = [selecting, lambda x: {"estimate": {"a": x[1], "b": x[0]}}]
    result = covsim.run(population="normal", method=methods, truth={"a": 0, "b": 0}, terms=terms, n=2, experiments=3000)
    row = result.summary.iloc[1]
    assert_share(1 - row.failed / 3000, stats.norm.sf(threshold), 3000)
    assert row.bias > threshold
