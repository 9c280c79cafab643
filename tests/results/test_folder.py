"""What a folder keeps, reuses and refuses."""

import errno
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import FIXTURES, assert_same_summary, run

import covsim
from covsim.results.disk import claim
from covsim.results.manifest import FORMAT
from covsim.study import targets
from covsim.study.study import ALGORITHM

pytestmark = pytest.mark.usefixtures("no_report", "here")


def files():
    return {path.name: path.read_bytes() for path in Path("out/experiments").glob("*.parquet")}


@pytest.mark.ci
def test_only_what_is_missing_is_computed_and_nothing_is_rewritten(computed):
    keys = {"method": ["percentile"], "out": "out"}
    for change, expected in [
        ({}, 100),
        ({}, 0),
        ({"experiments": 250}, 150),
        ({"method": ["percentile", "bca"]}, 250),
        ({"B": [99, 49]}, 500),
        ({"n": [10, 12]}, 1000),
        ({"population": ["gamma", "normal"]}, 2000),
        ({"experiments": 30}, 0),
    ]:
        keys, before = keys | change, files()
        summary = run(**keys).summary
        assert computed() == expected
        assert before.items() <= files().items()
        assert_same_summary(summary, run(**keys | {"out": None}).summary)
        computed()


def test_a_change_never_reuses_old_numbers_and_never_deletes_them(computed, monkeypatch):
    Path("data.csv").write_text("x\n1\n2\n5\n")
    keys = {"population": {"mine": {"path": "data.csv"}}, "method": "bca", "out": "out"}
    first = run(**keys).summary
    for change in ({"seed": 2}, {"overrides": ["method.bca.ties=strict"]}, {"level": 0.9}):
        run(**keys | change)
    assert computed() == 400
    assert_same_summary(run(**keys).summary, first)
    assert computed() == 0
    Path("data.csv").write_text("x\n1\n2\n6\n")
    assert run(**keys).summary.truth[0] == 3
    monkeypatch.setattr(targets, "ALGORITHM", ALGORITHM + 1)
    run(**keys)
    assert computed() == 200


def test_user_code_is_reused_only_when_asked(computed):
    half = [1.0]

    def mine(sample):
        return sample.mean() - half[0], sample.mean() + half[0]

    run(method=["t", mine], out="out")
    half[0] = 2.0
    computed()
    assert run(method=["t", mine], out="out").summary.width[1] == pytest.approx(4)
    assert computed() == 100
    assert run(method=["t", mine], out="out", resume=True, experiments=120).summary.width[1] == pytest.approx(4)
    assert computed() == 40


def test_an_earlier_run_stays_readable_and_mended_code_is_not_held_to_its_failures():
    limits = []

    def mine(sample):
        return limits[0]

    first = run(out="out").summary
    with pytest.raises(covsim.RunError):
        run(method=mine, out="out", resume=True)
    assert_same_summary(covsim.load(next(Path("out/earlier").iterdir())).summary, first)
    limits.append((-1, 1))
    assert run(method=mine, out="out", resume=True).summary.coverage[0] == 1


@pytest.mark.parametrize("harm", ["truncated", "missing", "one bit"])
def test_a_harmed_file_is_named_then_computed_again(harm, capsys):
    run(out="out")
    whole = run(out="out", experiments=300).summary
    victim = min(Path("out/experiments").glob("*.parquet"))
    content = victim.read_bytes()
    victim.write_bytes(
        content[:200] if harm == "truncated" else content[:99] + bytes([content[99] ^ 1]) + content[100:]
    )
    if harm == "missing":
        victim.unlink()
    with pytest.warns(UserWarning, match=f"unfinished.*{victim.name}"):
        assert not covsim.load("out").finished
    assert_same_summary(run(out="out", experiments=300).summary, whole)
    assert victim.name in capsys.readouterr().err
    assert covsim.load("out").finished


def test_a_full_disk_loses_nothing_that_was_stored(monkeypatch):
    run(out="out")
    real, calls = os.fsync, []

    def full(descriptor):
        calls.append(descriptor)
        if len(calls) > 1:  # the description of the run still fits
            raise OSError(errno.ENOSPC, "No space left on device")
        real(descriptor)

    with monkeypatch.context() as patch, pytest.raises(covsim.RunError, match="No space left"):
        patch.setattr(os, "fsync", full)
        run(out="out", experiments=500)
    assert not list(Path("out").rglob("*.partial"))
    with pytest.warns(UserWarning, match="20.0% is stored"):
        assert_same_summary(covsim.load("out").summary, run().summary)
    assert_same_summary(run(out="out", experiments=500).summary, run(experiments=500).summary)


def test_a_second_run_on_a_folder_is_refused():
    with claim(Path("out")), pytest.raises(covsim.InputError, match="Another covsim run"):
        run(out="out")
    run(out="out")


@pytest.mark.parametrize("name", ["summary.csv", "study.json"])
def test_a_folder_with_other_files_is_never_written_to(name):
    Path("out").mkdir()
    Path("out", name).write_text('{"mine": 1}')
    with pytest.raises(covsim.InputError, match=f"holds other files \\({name}"):
        run(out="out")
    assert [path.name for path in Path("out").iterdir()] == [name]


def test_a_newer_format_is_refused():
    run(out="out")
    manifest = Path("out/study.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 3}))
    for action in (lambda: covsim.load("out"), lambda: run(out="out")):
        with pytest.raises(covsim.InputError, match=r"format version 3.*Upgrade"):
            action()


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_each_format_opens_whole_without_its_code(version):
    shutil.copytree(FIXTURES / f"format_{version}", "old")
    result, expected = covsim.load("old"), pd.read_csv("old/summary.csv")
    numbers = expected.select_dtypes("number").columns
    np.testing.assert_allclose(result.summary[numbers].astype(float), expected[numbers], rtol=1e-9, atol=1e-12)
    assert result.summary.method.tolist() == expected.method.tolist()
    assert len(result.experiments) == expected.experiments.sum()
    assert result.experiments.failure.notna().sum() > 0


@pytest.mark.ci
@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_each_format_is_reported_without_its_code(version):
    shutil.copytree(FIXTURES / f"format_{version}", "old")
    assert "long_gone" in covsim.load("old").report().read_text()
