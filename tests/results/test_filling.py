"""What an experiment counts as does not depend on its batch."""

import numpy as np
import pytest
from helpers import assert_same_summary, run

from covsim.runner import evaluation


def moody(x, estimate):
    if x[0] > 1:
        raise ValueError("no fit")
    if x[0] > 0.5:
        return {"converged": False}
    if x[0] < -1:
        return {"estimate": 99.0, "converged": True}
    return {"estimate": estimate + 5, "se": 1.0, "converged": True}


def moody_test(x):
    return {"p": 0.01} if x[0] < 1 else {"steps": 1 / int(x[1] > 0)}


@pytest.mark.parametrize("method", [moody, moody_test])
def test_batches_of_one_give_what_one_batch_gives(method, monkeypatch, here, no_report):
    whole = run(method=method, experiments=150)
    monkeypatch.setattr(evaluation, "CHUNK", 1)
    single = run(method=method, experiments=150, out="out")
    assert_same_summary(single.summary, whole.summary)
    assert_same_summary(single.experiments, whole.experiments[single.experiments.columns])
    row = whole.summary.iloc[0]
    assert row.failed == whole.experiments.failure.notna().sum() > 0
    if method is moody:
        assert row.bias == pytest.approx(5, abs=0.3)
    else:
        assert np.isnan(row.coverage)
        assert row.rejection == pytest.approx(1 - row.failed / 150)
