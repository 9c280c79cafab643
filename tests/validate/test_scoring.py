"""Limits from elsewhere: which rows make a cell, and which samples they belong to."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import command

import covsim

pytestmark = pytest.mark.usefixtures("here")
STUDY = {"population": "normal", "statistic": "mean", "n": 10, "experiments": 50}


@pytest.fixture
def limits(rng):
    estimate = rng.normal(size=200)
    return pd.DataFrame({"estimate": estimate, "low": estimate - 2, "high": estimate + 2, "truth": 0})


def covered(rows):
    return ((rows.low <= rows.truth) & (rows.truth <= rows.high)).mean()


@pytest.mark.ci
def test_each_method_has_its_own_bias(limits):
    rows = pd.concat(limits.assign(method=name, estimate=limits.estimate + k) for k, name in enumerate("abc"))
    covsim.score(rows, out="out")
    shown = pd.read_csv("out/tables/estimates.csv")
    assert shown.method.tolist() == ["a", "b", "c"]
    biases = shown.bias.str.split().str[0].str.lstrip("'").str.replace("\N{MINUS SIGN}", "-").astype(float)
    assert biases.tolist() == pytest.approx(limits.estimate.mean() + np.arange(3), abs=0.005)


@pytest.mark.parametrize("as_file", [False, True])
@pytest.mark.parametrize(("name", "values"), [("dgm", [1, 2]), ("tail", ["light", "heavy"]), ("b", [0.5, 2])])
def test_a_column_that_may_be_a_factor_is_not_pooled_unasked(limits, name, values, as_file):
    rows = pd.concat([limits.assign(**{name: values[0]}), limits.assign(**{name: values[1], "low": limits.low + 2})])
    rows.to_csv("a.csv", index=False)
    given = "a.csv" if as_file else rows
    with pytest.raises(covsim.InputError, match=f"by={name}.*pool={name}"):
        covsim.score(given)
    apart = covsim.score(given, by=name).summary
    assert apart.coverage.tolist() == pytest.approx([covered(rows[:200]), covered(rows[200:])])
    assert apart.B.isna().all()
    assert covsim.score(given, pool=name).summary.coverage.tolist() == pytest.approx([covered(rows)])


def test_measurements_and_counters_are_no_factors(limits, rng):
    rows = limits.assign(rep=range(200), se=rng.random(200), seconds=rng.exponential(size=200).round(2), host="a")
    assert covsim.score(rows).summary.coverage.tolist() == pytest.approx([covered(limits)])


def test_a_summary_row_is_refused(limits):
    means = ",".join(map(str, limits.mean().round(4)))
    Path("a.csv").write_text(limits.to_csv(index_label="rep") + f"Moyenne,{means}")
    with pytest.raises(covsim.InputError, match="row 202 looks like a total"):
        covsim.score("a.csv")


def limits_for(path):
    means = pd.read_csv(path).groupby("sample").x.mean()
    return pd.DataFrame({"low": means - 0.6, "high": means + 0.6}).reset_index()


@pytest.mark.parametrize("change", [{"seed": 2}, {"population": {"normal": {"mean": 1}}}, {"n": 11}])
def test_limits_are_tied_to_their_export(change):
    first = covsim.export(**STUDY)
    rows, content = limits_for(first), first.read_bytes()
    second = covsim.export(**(STUDY | change))
    assert (first.read_bytes(), covsim.export(**STUDY)) == (content, first)
    with pytest.raises(covsim.InputError, match="none of the exported samples"):
        covsim.score(rows, samples=str(second.parent))
    assert covsim.score(rows, samples=str(first.parent)).summary.coverage[0] == covered(rows.assign(truth=0))


@pytest.mark.ci
def test_other_scores_get_a_folder_of_their_own_and_no_replay_command(limits):
    limits.assign(low=limits.low.where(limits.index > 0)).to_csv("a.csv", index=False)
    limits.to_csv("b.csv", index=False)
    printed = [command("score", name).stdout for name in ("a.csv", "b.csv")]
    assert "a limit is NaN" in printed[0]
    assert "covsim replay" not in printed[0] + Path("outputs/scored/report.html").read_text()
    assert [covsim.load(f"outputs/{name}").summary.failed[0] for name in ("scored", "scored-2")] == [1, 0]


@pytest.mark.usefixtures("no_report")
@pytest.mark.ci
def test_each_row_may_have_a_truth_of_its_own(rng):
    truth = rng.normal(5, 2, 400)
    estimate = truth + rng.normal(0.3, 1, 400)
    rows = pd.DataFrame({"truth": truth, "estimate": estimate, "low": estimate - 1.5, "high": estimate + 1.5})
    result = covsim.score(rows, null_value=4, out="out")
    for found in (result, covsim.load("out")):
        pd.testing.assert_frame_equal(found.experiments[list(rows)], rows)
        expected = {
            "truth": truth.mean(),
            "coverage": rows.truth.between(rows.low, rows.high).mean(),
            "bias": (estimate - truth).mean(),
            "rejection": ((rows.low > 4) | (rows.high < 4)).mean(),
        }
        assert found.summary.iloc[0][list(expected)].to_dict() == pytest.approx(expected)
    other = covsim.score(rows.assign(truth=truth[::-1]), out="out").summary
    assert other.coverage.item() == pd.Series(truth[::-1]).between(rows.low, rows.high).mean()
