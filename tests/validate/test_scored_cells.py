"""`score` for any outcomes."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_summary, command

import covsim


def fit(x):
    return {"estimate": x.mean(), "se": x.std(ddof=1) / 3, "df": 8, "steps": x.max()}


@pytest.mark.ci
def test_a_table_of_a_runs_own_outcomes_gives_that_runs_summary(here):
    methods = {"fit": fit, "bare": lambda x: {"estimate": x[0]}, "test": lambda x: {"p": 1 / (1 + x[0] ** 8)}}
    result = covsim.run(
        population={"normal": {"sd": [1, 2]}}, method=methods, truth=0, null_value=0.5, n=9, experiments=80
    )
    rows = result.experiments[["sd", "n", "method", "experiment", "estimate", "se", "df", "p", "steps"]]
    rows.rename(columns={"estimate": "b", "method": "model", "experiment": "rep"}).sample(
        frac=1, random_state=0
    ).to_csv("a.csv", index=False)
    roles = ["column.estimate=b", "column.method=model", "column.experiment=rep", "column.steps=steps"]
    done = command("score", "a.csv", *roles, "truth=0", "by=sd", "null_value=0.5", "out=out")
    assert done.returncode == 0, done.stderr
    scored = covsim.load("out")
    ours, theirs = (one.summary.sort_values(["sd", "method"]).loc[:, "truth":"steps_mcse"] for one in (scored, result))
    assert_same_summary(ours, theirs)
    gains = (one.compare("bare").sort_values(["sd", "method"]).relative_precision for one in (scored, result))
    np.testing.assert_allclose(*gains)


def test_a_skipped_experiment_is_a_failure_and_keeps_the_rest_paired(rng):
    rows = pd.DataFrame({"experiment": np.tile(np.arange(50), 2), "method": np.repeat(["a", "b"], 50)})
    rows["estimate"] = np.tile(rng.normal(size=50), 2) + (rows.method == "b")
    result = covsim.score(rows.drop([53, 60, 99]), truth=0)
    assert result.summary[["experiments", "failed"]].to_numpy().tolist() == [[50, 0], [49, 2]]
    assert result.compare("a").bias_difference_mcse.item() < 1e-12


def test_a_design_with_a_p_or_a_df_of_its_own_is_not_read_as_outcomes(rng):
    rows = pd.DataFrame({"low": -rng.random(40), "high": rng.random(40), "p": 0.01, "df": np.repeat([3, 9], 20)})
    assert covsim.score(rows, truth=0, null_value=0, by="df").summary.rejection.tolist() == [0, 0]
    assert covsim.score(rows, truth=0, by="df", column={"p": "p"}).summary.rejection.tolist() == [1, 1]
    with pytest.raises(covsim.InputError, match="'df' may be part of the design"):
        covsim.score(rows.rename(columns={"low": "estimate", "high": "se"}), truth=0)


@pytest.mark.parametrize(
    ("column", "message"),
    [({}, "needs a column"), ({"estimate": "c"}, "Unknown column"), ({"estimat": "b"}, "Did you mean 'estimate'")],
)
def test_slips_are_refused(column, message):
    with pytest.raises(covsim.InputError, match=message):
        covsim.score({"b": [1.0, 2.0]}, truth=0, column=column)


def test_rsimsums_layout_is_paired_by_its_dataset_also_where_that_starts_anew(rng):
    rows = pd.DataFrame({"dgm": np.repeat([1, 2], 30), "dataset": np.tile(np.arange(30), 2), "b": rng.normal(size=60)})
    rows = pd.concat([rows.assign(method="a"), rows.assign(method="b").drop([3, 40])]).sample(frac=1, random_state=0)
    result = covsim.score(rows, truth=0, column={"estimate": "b"}, pool="dgm")
    assert (result.compare("a").bias_difference_mcse.item(), result.summary.failed.sum()) == (0, 2)
    assert "by their order" in covsim.score(rows[["method", "b"]], truth=0, column={"estimate": "b"}).notes[0]


def test_a_truth_by_term_may_leave_terms_out_of_a_table_with_factors(rng):
    rows = pd.DataFrame({"term": ["a", "b"] * 12, "dgm": [1, 1, 2, 2] * 6, "estimate": rng.normal(size=24)})
    summary = covsim.score(rows, truth={"a": 0}, by=["dgm"]).summary
    np.testing.assert_allclose(summary.bias, rows[rows.term == "a"].groupby("dgm").estimate.mean())
