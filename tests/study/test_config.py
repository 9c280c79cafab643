"""Study files and overrides, and the messages for bad input."""

import textwrap

import hydra
import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_summary, rest_in_ci, run
from hydra.core.global_hydra import GlobalHydra
from omegaconf import OmegaConf

import covsim
from covsim.study.building import build
from covsim.study.catalogue import shipped_studies
from covsim.study.config import configure
from covsim.study.overrides import parse

STUDY = """
defaults:
  - population: [normal, lognormal]
  - statistic: [mean]
  - method: [t, bca]
  - _self_
population:
  lognormal: {sigma: [0.5, 2]}
  claims: {_target_: covsim.populations.File, path: claims.csv, column: cost}
method:
  mine: {_target_: covsim.methods.Function, call: "my_intervals:shrunk", by: {sweep: [0.5, 1]}}
  bca_strict: {use: bca, ties: strict}
n: [10, 20]
B: 49
experiments: 2e1
"""
MODULE = """
import numpy as np
def shrunk(estimate, replicates, level, by=1.0):
    return estimate + by * (np.quantile(replicates, [(1 - level) / 2, (1 + level) / 2]) - estimate)
"""


@pytest.fixture
def study(here):
    folder = here / "my study"
    folder.mkdir()
    for name, text in {
        "study.yaml": STUDY,
        "my_intervals.py": MODULE,
        "claims.csv": "id,cost\n1,2\n2,4\n3,9\n",
    }.items():
        (folder / name).write_text(text)
    return folder / "study.yaml"


def cells(study=None, *overrides):
    return pd.DataFrame([cell.labels for cell in build(configure(study, overrides)).cells])


@pytest.mark.ci
def test_a_study_file_finds_its_module_and_data_beside_it(study):
    summary = run(study).summary
    assert list(summary.population.unique()) == ["normal", "lognormal(sigma=0.5)", "lognormal(sigma=2)", "claims"]
    assert list(summary.method.unique()) == ["t", "bca", "mine(by=0.5)", "mine(by=1)", "bca_strict"]
    assert set(summary.sigma.dropna()) == {0.5, 2}
    assert set(summary.truth[summary.population == "claims"]) == {5}
    assert set(summary.experiments) == {20}


@pytest.mark.ci
def test_the_stored_config_runs_again_from_anywhere(study, no_report):
    result = run(study, out="first")
    assert_same_summary(run("first/config.yaml").summary, result.summary)
    assert_same_summary(run(OmegaConf.create(result.config)).summary, result.summary)


@pytest.mark.ci
def test_an_edited_module_is_imported_afresh(study):
    before = run(study, method="mine").summary.width
    (study.parent / "my_intervals.py").write_text(MODULE.replace("+ by *", "+2*by*"))
    np.testing.assert_allclose(run(study, method="mine").summary.width, 2 * before)


@pytest.mark.parametrize(
    ("overrides", "column", "expected"),
    [
        (["n=25,200"], "n", [25, 200]),
        (["n=[25,200]"], "n", [25, 200]),
        (["n=range(10,31,10)"], "n", [10, 20, 30]),
        (["B=1e3"], "B", [1000]),
        (["level=range(0.7,0.95,0.1)"], "level", [0.7, 0.8, 0.9]),
        (["population=lognormal,gamma"], "population", ["lognormal(sigma=0.5)", "lognormal(sigma=2)", "gamma"]),
        (["population.lognormal.sigma=1", "population=lognormal"], "population", ["lognormal"]),
        (["population=claims"], "population", ["claims"]),
        (
            ["population=weibull_min", "population.weibull_min.c=1,2"],
            "population",
            ["weibull_min(c=1)", "weibull_min(c=2)"],
        ),
        (["method=t", "+method=z"], "method", ["t", "z"]),
        (["~method.t", "~method=mine"], "method", ["bca", "bca_strict"]),
        (["method=t", "+method.r.use=normal", "method.r.bias_correct=true"], "method", ["t", "r"]),
        (["method=mine", "method.mine.by=2,3"], "method", ["mine(by=2)", "mine(by=3)"]),
    ],
)
def test_overrides(study, overrides, column, expected):
    assert cells(study, *overrides)[column].dropna().unique().tolist() == expected


@pytest.mark.parametrize(
    ("word", "value"),
    [
        ("column=Cost (USD)", "Cost (USD)"),
        ("out=résultats", "résultats"),
        ("out=007", "007"),
        ("column='a,b'", "a,b"),
        ("statistic.ols.formula=y ~ x + I(x**2) + poly(z, 2)", "y ~ x + I(x**2) + poly(z, 2)"),
        ("column=[décès,Cost (USD)]", ["décès", "Cost (USD)"]),
    ],
)
def test_text_needs_no_inner_quotes(word, value):
    assert parse([word])[0].value == value


def test_scenarios_are_a_union_and_a_study_may_extend_another(study):
    child = study.parent / "child.yaml"
    child.write_text(
        textwrap.dedent("""
        defaults: [study, _self_]
        scenarios:
          small: {n: 5, method: t, population: [normal]}
          wide: {population: {lognormal: {sigma: 3}}, method: [bca_strict], experiments: 7}
    """)
    )
    summary = run(child).summary
    assert summary[["scenario", "population", "n", "method", "experiments"]].to_numpy().tolist() == [
        ["small", "normal", 5, "t", 20],
        ["wide", "lognormal", 10, "bca_strict", 7],
        ["wide", "lognormal", 20, "bca_strict", 7],
    ]
    assert summary.truth[1] == pytest.approx(np.exp(4.5))
    assert set(cells(child, "n=12").n) == {12}
    assert set(cells(child, "scenarios=wide").scenario) == {"wide"}


def test_a_study_may_extend_a_shipped_one(here):
    (here / "mine.yml").write_text("defaults:\n  - expenditure\n  - method: [basic]\nn: 50\n")
    found = cells("mine.yml")
    assert {"bca", "basic"} <= set(found.method)
    assert set(found.n) == {50}


@pytest.mark.parametrize("name", rest_in_ci([name for name in shipped_studies() if name != "binomial"]))
def test_every_shipped_study_plans(name):
    assert len(cells(name)) > 1


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["method=bcaa"], "Unknown method 'bcaa'. Did you mean 'bca'"),
        (["experimnts=5"], "Did you mean 'experiments'"),
        (["+typo=1"], "Unknown key 'typo'"),
        (["hydra.run.dir=x"], "has no effect"),
        (["population.lognormal.sigm=1"], "Did you mean 'sigma'"),
        (["population.lognormal.sigma=-1"], "population.lognormal.sigma=-1 is not valid: it must be greater than 0"),
        (["population.gamma.shape=1"], r"not chosen.*\+population=gamma"),
        (["method.bca.ties=all"], "'half', 'strict'"),
        (["level=95"], "write 0.95"),
        (["reps=100"], "Did you mean 'experiments'"),
        (["alpha=0.05"], "'level', which is 1 - alpha"),
        (["side=greater"], "write side=lower"),
        (["by=2"], "Did you mean method.mine.by"),
        (["method=Mine"], "Did you mean 'mine'"),
        (["n=1"], "n=1 is not valid"),
        (["n=2.5"], "n=2.5 is not valid"),
        (["+method=wilson"], "method=wilson ends up in no cell.*for a proportion"),
        (["population=cauchy"], "grid is empty.*no finite mean"),
        (["method=t", "scheme=bayesian"], "scheme=bayesian ends up in no cell"),
        (["population=mortality", "population.mortality.ratio=3"], "passes 1"),
        (["method=nowhere:f"], "Cannot import nowhere"),
        (["method.mine.bye=1"], "Did you mean 'by'"),
        (["exact=true"], "needs `proportion`"),
        (["n"], "an override is key=value"),
    ],
)
def test_errors_name_the_value_and_the_fix(study, overrides, message):
    with pytest.raises(covsim.InputError, match=message):
        cells(study, *overrides)


@pytest.mark.parametrize(
    "overrides",
    [
        ["n=1e12"],
        ["B=1e12"],
        ["experiments=1e12"],
        ["n=range(2,1000000000000)"],
        ["n=range(2,1000)", "B=range(1,1000)"],
        ["workers=99999"],
    ],
)
def test_limits_are_refused_before_any_work(study, overrides):
    with pytest.raises(covsim.InputError, match="limit"):
        cells(study, *overrides)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("n: [1, 2", "not valid YAML"),
        ("n: 5\nn: 6", "duplicate key"),
        ("- a", "keys and values"),
        ("defaults:\n  - method: [bcaa]", "Did you mean 'bca'"),
        ("hydra: {run: {dir: x}}", "no effect"),
        ("n: ${nope}", "nope"),
        ("# " + "x" * 2**20, "larger than the limit"),
        (
            "a0: &a0 [1, 2]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(40)),
            "more than the limit",
        ),
    ],
    ids=range(8),
)
def test_bad_files(here, text, message):
    (here / "bad.yaml").write_text(text)
    with pytest.raises(covsim.InputError, match=message):
        cells("bad.yaml")


def test_a_group_file_is_found_unless_it_has_a_built_ins_name(study):
    (study.parent / "population").mkdir()
    (study.parent / "population/wide.yaml").write_text("wide: {use: normal, sd: 9}")
    study.write_text(STUDY.replace("[normal, ", "[wide, normal, "))
    assert "wide" in set(cells(study).population)
    (study.parent / "population/normal.yaml").write_text("normal: {use: gamma}")
    with pytest.raises(covsim.InputError, match="name of the built-in"):
        cells(study)


def test_a_callers_own_hydra_app_is_left_alone(study):
    with hydra.initialize_config_dir(str(study.parent), version_base=None):
        theirs = GlobalHydra.instance().hydra
        cells(study)
        assert GlobalHydra.instance().hydra is theirs
    assert not GlobalHydra.instance().is_initialized()


@pytest.mark.parametrize(
    ("parent", "child", "expected"),
    [("[t, z]", "{basic: {}}", ["t", "z", "basic"]), ("{t: null, r: {use: normal}}", "[r, z]", ["r", "z"])],
)
def test_a_list_and_a_mapping_may_extend_each_other(here, parent, child, expected):
    (here / "parent.yaml").write_text(f"population: normal\nstatistic: mean\nn: 5\nmethod: {parent}")
    (here / "child.yaml").write_text(f"defaults: [parent, _self_]\nmethod: {child}")
    assert cells("child.yaml").method.tolist() == expected
