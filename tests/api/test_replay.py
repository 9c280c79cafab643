"""Rebuilding one experiment."""

from pathlib import Path

import numpy as np
import pytest
from helpers import run

import covsim

pytestmark = pytest.mark.usefixtures("no_report", "here")


def test_replay_gives_the_sample_replicates_limits_and_traceback():
    Path("shaky.py").write_text(
        "def mine(replicates, sample):\n    assert sample[0] < 1, 'odd one'\n "
        "   return min(replicates), max(replicates)\n"
    )
    run(method=["percentile", "shaky:mine"], out="out")
    result = covsim.load("out")
    replay, rows = result.replay(57, method="percentile"), result.experiments
    assert (replay.low, replay.high, replay.estimate) == (
        rows.low[57],
        rows.high[57],
        pytest.approx(replay.sample.mean()),
    )
    np.testing.assert_allclose(np.quantile(replay.replicates, 0.975, method="weibull"), replay.high)
    first = result.incidents.iloc[0]
    assert "assert sample[0] < 1" in result.replay(first["first"], first["cell"]).traceback
    assert f"covsim replay out cell=1 experiment={first['first']}" in repr(result)
    with pytest.raises(covsim.InputError, match="2 cells match"):
        result.replay(0)
