"""The commands, as a person types them."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from helpers import FIXTURES, command

from covsim.cli import main

SMALL = ["population=normal", "statistic=mean", "method=t,bca", "n=10", "B=99", "experiments=50", "workers=1"]


@pytest.fixture
def covsim(here, monkeypatch, capsys):
    """Runs the command in this process, and gives its status, output and messages."""
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr("warnings.formatwarning", __import__("warnings").formatwarning)

    def call(*words):
        monkeypatch.setattr(sys, "argv", ["covsim", *map(str, words)])
        with pytest.raises(SystemExit) as leaving:
            main()
        return leaving.value.code, *capsys.readouterr()

    return call


def test_run_report_and_replay(covsim):
    status, table, _ = covsim("run", "-m", *SMALL)
    assert status == 0
    assert "coverage %" in table
    assert table.strip().endswith("Report: outputs/study/report.html")
    assert pd.read_csv("outputs/study/summary.csv").method.tolist() == ["t", "bca"]
    Path("outputs/study/report.html").unlink()
    assert covsim("report", "outputs/study")[0] == 0
    assert Path("outputs/study/report.html").exists()
    status, shown, _ = covsim("replay", "outputs/study", "method=bca", "experiment=7", "out=seven")
    assert (status, "Replicates" in shown, len(pd.read_csv("seven/replicates.csv"))) == (0, True, 99)


def test_plan_writes_nothing_and_shows_config_cells_skips_and_cost(covsim):
    status, shown, _ = covsim("plan", *SMALL, "statistic=mean,median")
    assert status == 0
    assert all(words in shown for words in ("quantile_rule: weibull", "3 cells", "Skipped method t", "MB on disk"))
    assert not list(Path().iterdir())


def test_interval_and_audit(covsim):
    status, shown, _ = covsim("interval", FIXTURES / "files/semicolons.csv", "column=cost", "method=t")
    assert (status, "750" in shown) == (0, True)
    Path("narrow.py").write_text("def mine(x):\n    return x.mean() - x.std() / 9, x.mean() + x.std() / 9\n")
    status, shown, _ = covsim("audit", "narrow:mine", "like=t", "out=verdict", "workers=1")
    assert (status, shown[:4], json.loads(Path("verdict/audit.json").read_text())["passed"]) == (1, "FAIL", False)
    assert "FAIL" in Path("verdict/report.html").read_text()


def test_check(covsim):
    assert covsim("check", *SMALL, "baseline=base.tsv")[0] == 2
    assert covsim("check", *SMALL, "baseline=base.tsv", "update=true")[0] == 0
    assert covsim("check", *SMALL, "baseline=base.tsv", "seed=2")[0] == 0
    assert covsim("check", *SMALL, "baseline=base.tsv", "method=t")[0] == 1


def test_bad_input_exits_2_with_one_message(here):
    done = command("run", *SMALL, "method=bcaa")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert "Did you mean 'bca'" in done.stderr
    assert not list(here.iterdir())


@pytest.mark.parametrize(
    ("words", "unwanted"),
    [
        (["--help"], "numpy pandas hydra"),
        (["list"], "numba matplotlib"),
        (["run", *SMALL, "method.bca.ties=x"], "numba matplotlib"),
        (["run", *SMALL, "n=1e9"], "numpy scipy"),
    ],
)
def test_what_needs_no_work_imports_no_heavy_library(here, words, unwanted):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "covsim", *words], capture_output=True, text=True, check=False
    )
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "covsim.cli" in imported
    assert not imported & set(unwanted.split())


def test_the_pytest_plugin_imports_next_to_nothing():
    code = "import sys, covsim.pytest_plugin; print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    ours = {name for name in imported if name.startswith(("covsim", "numpy"))}
    assert ours == {"covsim", "covsim.pytest_plugin", "covsim.version"}


@pytest.mark.ci
def test_a_plan_draws_nothing_and_so_does_not_wait_for_matplotlib():
    words = ["plan", "population=normal", "statistic=mean", "method=t", "n=10"]
    done = subprocess.run([sys.executable, "-X", "importtime", "-m", "covsim", *words], capture_output=True, check=True)
    assert b"pandas" in done.stderr
    assert b"matplotlib" not in done.stderr


@pytest.mark.parametrize("words", [["--n", "25"], ["--n=25"], ["-n", "25"]])
def test_an_option_is_taken_as_other_programs_write_it(words, covsim):
    status, shown, _ = covsim("plan", "--population", "normal", "statistic=mean", "method=t", *words)
    assert status == 0
    assert "n: [25]" in shown


@pytest.mark.parametrize(
    ("word", "advice"),
    [
        ("level=95", "write 0.95"),
        ("level=95%", "write 0.95"),
        ("method=BCa", "Did you mean 'bca'?"),
        ("b=99", "Did you mean 'B'?"),
        ("--resume", "resume=true"),
    ],
)
def test_a_usual_slip_is_told_what_to_type(word, advice, covsim):
    status, _, said = covsim(
        "plan", "population=normal", "statistic=mean", "n=25", word, *(["method=t"] if "BCa" not in word else [])
    )
    assert status == 2
    assert advice in said
