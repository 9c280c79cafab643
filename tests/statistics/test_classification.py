"""`auc` and `f1`, against scikit-learn and DeLong's definition."""

import numpy as np
import pandas as pd
import pytest
from helpers import Z, evidence_of, frames, run
from sklearn import metrics

import covsim
from covsim import schemes, statistics
from covsim.contracts import Tile


def scored(n):
    rng = np.random.default_rng(n)
    label = np.arange(n) % 3 == 0
    return {"label": label, "score": np.clip(rng.normal(0.4 + 0.2 * label, 0.2), 0, 1).round(1)}


def delong(frame):
    ones, zeros = (frame.score[frame.label == side].to_numpy() for side in (1, 0))
    wins = (np.sign(np.subtract.outer(ones, zeros)) + 1) / 2
    return np.sqrt(wins.mean(axis=1).var(ddof=1) / len(ones) + wins.mean(axis=0).var(ddof=1) / len(zeros))


PEERS = {
    statistics.Auc: lambda frame: metrics.roc_auc_score(frame.label, frame.score),
    statistics.F1: lambda frame: metrics.f1_score(frame.label, frame.score >= 0.5),
}


@pytest.mark.parametrize("scheme", [schemes.Case(), schemes.Stratified(by="label")], ids=lambda scheme: scheme.kind)
@pytest.mark.parametrize("kind", PEERS)
def test_against_scikit_learn(kind, scheme):
    evidence = evidence_of(kind(), scored(45), 30, scheme)
    drawn = frames(evidence.bootstrap.resamples(Tile(slice(0, 1), range(30))))
    np.testing.assert_allclose(evidence.replicates.ravel(), list(map(PEERS[kind], drawn)))
    left_out = frames(scheme.leave_out(evidence.fit, Tile(slice(0, 1), range(45))))
    np.testing.assert_allclose(evidence.jackknife.ravel(), list(map(PEERS[kind], left_out)))
    if kind is statistics.Auc:
        assert evidence.has_analytic_se
        np.testing.assert_allclose(evidence.standard_errors(None)[1].ravel(), list(map(delong, drawn)))


def test_one_label_alone_has_no_area_and_a_single_case_no_error():
    assert np.isnan(evidence_of(statistics.Auc(), {"label": [0, 0, 0], "score": [1, 2, 3]}).estimate).all()
    evidence = evidence_of(statistics.Auc(), {"label": [0, 0, 1], "score": [1, 3, 2]})
    assert evidence.estimate == 0.5
    assert np.isnan(evidence.se).all()


def test_the_truths_are_what_large_samples_give():
    population = {"classifier": {"prevalence": 0.2, "auc": 0.7, "spread": 2}}
    chosen = {"auc": None, "f1": {"threshold": [0.3, 0.5]}}
    summary = run(population=population, statistic=chosen, method="z", n=20_000, experiments=200).summary
    assert (summary.bias.abs() < Z * summary.bias_mcse).all()
    assert (summary.model_se_error.abs() < Z * summary.model_se_error_mcse).all()


@pytest.mark.parametrize(
    ("statistic", "data", "message"),
    [
        ("auc", {"sick": [1, 2, 2], "p": [0.2, 0.9, 0.4]}, "must be 1 for a case and 0 otherwise"),
        ("auc", {"guess": [0, 0, 1], "sick": [0, 1, 1]}, "guess and sick could both be the labels"),
        ("f1", {"label": [0, 1, 1], "score": [-2, 3, 0.1]}, "not probabilities, so give statistic.f1.threshold"),
    ],
)
def test_slips_are_refused(statistic, data, message):
    with pytest.raises(covsim.InputError, match=message):
        covsim.interval(data, statistic=statistic)


@pytest.mark.parametrize("options", [{}, {"strata": "sick"}])
def test_the_labels_are_found_in_a_file(tmp_path, options):
    data = scored(60)
    pd.DataFrame({"risk": data["score"], "sick": data["label"].astype(int)}).to_csv(tmp_path / "a.csv", index=False)
    table = covsim.interval(tmp_path / "a.csv", column=["risk", "sick"], statistic="auc", method="bca", **options)
    assert table.estimate.item() == pytest.approx(metrics.roc_auc_score(data["label"], data["score"]))
