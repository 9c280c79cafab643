"""Samples for other programs, and their limits back."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_summary, run
from scipy import stats

import covsim


def test_export_of_subjects_with_several_rows(here):
    path = covsim.export(population="pk_trial", statistic="population_pk", n=5, experiments=3, out="samples")
    assert pd.read_csv(path).groupby("sample").subject.agg(["nunique", "size"]).to_numpy().tolist() == [[5, 70]] * 3


@pytest.mark.parametrize("kind", ["csv", "parquet"])
@pytest.mark.ci
def test_export_and_score_give_what_run_gives(here, kind, no_report):
    keys = {"population": ["normal", "poisson"], "statistic": "mean", "n": [5, 9], "experiments": 60}
    samples = getattr(pd, f"read_{kind}")(covsim.export(**keys, format=kind, out="samples"))
    by = samples.groupby("sample").x
    margin = by.sem() * stats.t.ppf(0.975, by.size() - 1)
    limits = pd.DataFrame({"method": "t", "estimate": by.mean(), "low": by.mean() - margin, "high": by.mean() + margin})
    limits["se"] = by.sem()
    limits.sample(frac=1, random_state=0).to_csv("limits.csv", sep=";", decimal=",")
    scored = covsim.score("limits.csv", samples="samples").summary.sort_values(["population", "n"])
    assert_same_summary(scored, run(**keys).summary)
    fewer = covsim.score(limits.iloc[3:].reset_index(), samples="samples").summary.iloc[0]
    assert (fewer.experiments, fewer.failed) == (60, 3)
    assert (
        "no rows at all for poisson at n=9"
        in covsim.score(limits.head(180).reset_index(), samples="samples").manifest.notes[0]
    )
    with pytest.raises(covsim.InputError, match="has come before"):
        covsim.score(pd.concat([limits, limits.head(1)]).reset_index(), samples="samples")


@pytest.mark.ci
def test_any_table_of_limits_and_truths(here):
    rows = pd.DataFrame(
        {"method": "a", "low": [0, 2, 0, np.nan, 5], "high": [1, 3, 0.5, 1, 4], "truth": [1, 1, 0.7, 1, 1]}
    )
    result = covsim.score(rows, out="out")
    assert result.summary.loc[0, ["coverage", "too_low", "too_high", "failed"]].tolist() == [0.2, 0.2, 0.2, 2]
    assert_same_summary(covsim.load("out").summary, result.summary)
    assert Path("out/report.html").exists()
