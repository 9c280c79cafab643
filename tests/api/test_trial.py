"""Code that never works stops a run; code that sometimes fails does not."""

import sys

import numpy as np
import pytest
from helpers import run

import covsim


def test_code_that_always_raises_stops_the_run_with_its_error():
    def broken(sample):
        sys.exit("no licence")

    with pytest.raises(covsim.RunError, match=r"(?s)broken raised in all of its first 50.*Traceback.*no licence"):
        run(method=["t", broken], experiments=10**9)


def test_defined_failures_never_stop_the_run():
    assert run(
        population={"normal": {"mean": -9}}, method=["log_z", lambda x: (np.nan, 1)]
    ).summary.failed.tolist() == [100, 100]
