"""What a run says about its length."""

import sys
import time
import types

import pytest
from helpers import run

from covsim.api import execution
from covsim.runner import progress

pytestmark = pytest.mark.usefixtures("no_report", "here")


@pytest.mark.ci
def test_a_long_study_says_so_before_it_starts(monkeypatch, capsys):
    def stop_at_once(self, pieces):
        if "will take about" in capsys.readouterr().err:
            raise KeyboardInterrupt

    monkeypatch.setattr(execution.Store, "add", stop_at_once)
    with pytest.raises(KeyboardInterrupt):
        run(method="bca", B=9999, experiments=10**9)


def test_a_notebook_gets_one_line_that_is_rewritten_and_then_wiped(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "ipykernel", types.ModuleType("ipykernel"))
    monkeypatch.setattr(progress, "REWRITE_EVERY", 0)

    def slow(x):
        time.sleep(0.01)
        return x.min(), x.max()

    assert run(method=slow, experiments=60).incidents.empty
    shown = capsys.readouterr().err
    assert "% done" in shown
    assert "\n" not in shown
    assert shown.endswith(" \r")
