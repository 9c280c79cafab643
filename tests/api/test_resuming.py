"""Which folder a run takes, and which earlier work it goes on from."""

import json
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest
from helpers import FIXTURES, assert_same_summary, command, run
from typer.testing import CliRunner

import covsim
from covsim.cli.commands import app
from covsim.results import manifest

pytestmark = pytest.mark.usefixtures("no_report", "here")
WORDS = ["population=normal", "statistic=mean", "method=t", "n=10", "experiments=100", "workers=1", "progress=false"]


def folders_after(*words):
    done = CliRunner().invoke(app, ["run", *WORDS, *words], catch_exceptions=False)
    assert done.exit_code == 0
    return sorted(path.name for path in Path("outputs").iterdir())


@pytest.mark.parametrize("word", ["n=10", "method=t,z", "n=10,20", "experiments=200", "population=normal,gamma"])
def test_the_same_study_continues_and_a_larger_one_extends(word, computed):
    folders_after()
    assert computed() == 100
    assert folders_after(word) == ["study"]
    assert computed() == (0 if word == "n=10" else 100)


@pytest.mark.parametrize("word", ["n=20", "seed=2", "method=z", "population.normal.sd=2", "experiments=50", "truth=1"])
def test_another_study_replaces_nothing(word, computed):
    folders_after()
    before = covsim.load("outputs/study").summary
    assert folders_after(word) == ["study", "study-2"]
    assert_same_summary(covsim.load("outputs/study").summary, before)
    computed()
    assert folders_after(word) == folders_after() == ["study", "study-2"]
    assert computed() == 0


def test_a_named_folder_keeps_the_study_that_it_held():
    before = run(out="out").summary
    run(out="out", n=20)
    (earlier,) = Path("out/earlier").iterdir()
    assert_same_summary(covsim.load(earlier).summary, before)


MINE = "HALF = 0.6\ndef mine(sample):\n    return sample.mean() - HALF, sample.mean() + HALF\n"


@pytest.mark.parametrize(("edit", "left"), [("0.6", 680), ("0.7", 1000)])
def test_resume_takes_the_furthest_run_of_the_same_code(computed, edit, left):
    Path("mine.py").write_text(MINE)
    run(method="mine:mine", experiments=320, out="out")
    Path("mine.py").write_text(MINE.replace("0.6", edit))
    run(method="mine:mine", experiments=2, out="out")
    computed()
    resumed = run(method="mine:mine", experiments=1000, out="out", resume=True).summary
    assert computed() == min(left, 998)
    assert_same_summary(resumed, run(method="mine:mine", experiments=1000).summary)


@pytest.mark.ci
def test_each_stored_piece_keeps_its_versions(monkeypatch):
    now = dict(manifest.library_versions())
    with monkeypatch.context() as patch:
        patch.setitem(manifest.library_versions(), "numpy", "2.0.0")
        run(out="out", experiments=100)
    run(out="out", experiments=200)
    assert sorted(one["numpy"] for one in covsim.load("out").versions) == ["2.0.0", now["numpy"]]
    assert "2.0.0" in covsim.load("out").report().read_text()


@pytest.mark.ci
def test_the_replay_command_that_is_printed_works():
    Path("mine.py").write_text("def mine(sample):\n    return (0, 1) if sample[0] < 1 else 1 / 0\n")
    (line,) = (line for line in str(run(method="mine:mine", out="my out")).splitlines() if "replay" in line)
    assert "ZeroDivisionError" in command(*shlex.split(line)[1:]).stdout
    result = run(method=lambda sample: (0, 1) if sample[0] < 1 else 1 / 0)
    (line,) = (line for line in str(result).splitlines() if "replay" in line)
    assert "ZeroDivisionError" in eval(line, {"result": result}).traceback


def test_a_study_in_format_1_is_extended(computed):
    shutil.copytree(FIXTURES / "format_1_built_in", "out")
    before = covsim.load("out")
    assert json.loads(Path("out/study.json").read_text())["format"] == 1
    after = run("out/config.yaml", out="out", overrides=["+method=z"])
    # Of the old cells, only those of a method whose numbers have been mended.
    assert computed() == 2 * 50
    kept = "method in ['ideal', 'bca']"
    assert_same_summary(after.summary.query(kept), before.summary.query(kept))
    assert [series.is_yardstick for series in before.manifest.cells] == [True, False, False]


def test_other_intervals_in_the_same_folder_are_set_aside(tmp_path, monkeypatch):
    monkeypatch.setattr("covsim.report.output.write_page", lambda *_: None)
    for values in ([1, 2, 4], [1, 2, 4], [10, 20, 60]):
        covsim.analyse(values, method="t", out=str(tmp_path))
    (earlier,) = (tmp_path / "earlier").iterdir()
    assert [pd.read_csv(file).estimate.item() for file in (earlier, tmp_path / "intervals.csv")] == pytest.approx(
        [7 / 3, 30]
    )
