"""What a run says about its length."""

import pytest
from helpers import run

from covsim.api import execution

pytestmark = pytest.mark.usefixtures("no_report", "here")


def test_a_long_study_says_so_before_it_starts(monkeypatch, capsys):
    def stop_at_once(self, pieces):
        if "will take about" in capsys.readouterr().err:
            raise KeyboardInterrupt

    monkeypatch.setattr(execution.Store, "add", stop_at_once)
    with pytest.raises(KeyboardInterrupt):
        run(method="bca", B=9999, experiments=10**9)
