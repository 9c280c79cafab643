"""What people pass on holds neither the environment's values nor the author's folders."""

from pathlib import Path

import pandas as pd
import pytest
from helpers import assert_same_summary, run

import covsim

TOKEN = "s3cr3t-t0ken"
CODE = """
import warnings
def mine(sample, key):
    warnings.warn(f"see {__file__}")
    if sample[0] > 2:
        raise ValueError(f"the server refused {key}")
    return sample.mean() - len(key), sample.mean() + len(key)
"""
STUDY = """
population: {costs: {path: costs.csv}}
statistic: mean
method: {mine: {call: "private:mine", key: "KEY"}}
n: 5
experiments: 20
"""


@pytest.fixture
def project(here, monkeypatch):
    folder = here / "home" / "someones_name" / "project"
    folder.mkdir(parents=True)
    monkeypatch.setenv("HOME", str(folder.parent))
    monkeypatch.setenv("TOKEN", TOKEN)
    monkeypatch.chdir(folder)
    Path("private.py").write_text(CODE)
    Path("costs.csv").write_text("cost\n1\n2\n3\n")
    return folder


def everything_in(folder):
    files = [path for path in Path(folder).rglob("*") if path.is_file()]
    texts = [pd.read_parquet(path).to_csv() for path in files if path.suffix == ".parquet"]
    return " ".join([*texts, *(path.read_text(errors="ignore") for path in files)])


@pytest.mark.parametrize(("key", "length"), [("${oc.env:TOKEN}", 12), ("Bearer ${oc.env:TOKEN}", 19)])
@pytest.mark.ci
def test_a_report_and_its_folder_hold_no_secret_and_no_home(project, key, length):
    Path("study.yaml").write_text(STUDY.replace("KEY", key))
    result = run(str(project / "study.yaml"), out="out" if length == 12 else project.parents[2] / "elsewhere")
    assert result.summary.width[0] == pytest.approx(2 * length)
    assert result.summary.failed[0] > 0
    passed_on = everything_in(result.out) + str(result)
    assert "${oc.env:TOKEN}" in passed_on
    assert TOKEN not in passed_on
    assert "someones_name" not in passed_on
    assert_same_summary(run(str(result.out / "config.yaml")).summary, result.summary)
    assert covsim.load(result.out).replay(0).high == result.replay(0).high


def test_nor_do_overrides_plans_exports_and_baselines(project):
    Path("study.yaml").write_text(STUDY)
    words = ["method.mine.key=${oc.env:TOKEN}"]
    covsim.export("study.yaml", out="passed/samples")
    covsim.check("study.yaml", overrides=words, baseline="passed/baseline.tsv", update=True)
    passed_on = everything_in("passed") + str(covsim.plan("study.yaml", overrides=words))
    assert TOKEN not in passed_on
    assert "someones_name" not in passed_on
