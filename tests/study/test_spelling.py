"""Values as people type them, on the command line and in YAML."""

from pathlib import Path

import pytest
from helpers import run

import covsim

pytestmark = pytest.mark.usefixtures("here")
STUDY = "population: normal\nstatistic: mean\nmethod: percentile\nn: 10\nB: 99\nexperiments: 3\n"


def from_yaml(**lines):
    kept = [line for line in STUDY.splitlines() if line.partition(":")[0] not in lines]
    Path("study.yaml").write_text("\n".join([*kept, *(f"{key}: {text}" for key, text in lines.items())]))
    return run("study.yaml").summary


def from_words(*words):
    return run(method="percentile", experiments=3, overrides=words).summary


@pytest.mark.parametrize(
    ("word", "readings"),
    [
        ("B=1,999", "1999.*1, 999"),
        ("B=9,999", "9999.*9, 999"),
        ("B=2.000", "2 or 2000"),
        ("experiments=10.000", "10 or 10000"),
        ("experiments=1,000,000", "1000"),
        ("n=10,000", "10000.*10, 0"),
        ("n=25,1,000", "1000"),
        ("n=[1,000]", "1000"),
        ("population.normal.sd=1,500.5", r"1500\.5.*1, 500\.5"),
    ],
)
def test_a_number_with_two_readings_is_refused_with_both(word, readings):
    with pytest.raises(covsim.InputError, match=readings):
        from_words(word)


@pytest.mark.parametrize(("key", "text"), [("n", "[10,000]"), ("B", "[1,999]"), ("B", "2.000"), ("B", "1,999")])
def test_so_it_is_in_yaml(key, text):
    with pytest.raises(covsim.InputError, match=key):
        from_yaml(**{key: text})


@pytest.mark.parametrize(
    ("word", "values"),
    [
        ("n=25,200", [25, 200]),
        ("n=10,100", [10, 100]),
        ("n=2,5,100", [2, 5, 100]),
        ("n=5, 100", [5, 100]),
        ("n=[5,100]", [5, 100]),
        ("B=199,999", [199, 999]),
        ("B=2e3", [2000]),
        ("B=1_999", [1999]),
        ("n=010,025", [10, 25]),
        ("level=0.900,0.950", [0.9, 0.95]),
    ],
)
def test_ordinary_lists_are_read(word, values):
    assert from_words(word)[word.partition("=")[0]].tolist() == values


def test_a_leading_zero_is_not_octal():
    assert from_yaml(n="[010, 025, 08]").n.tolist() == [10, 25, 8]
    assert from_yaml(population="{normal: {mean: 010}}").truth.tolist() == [10]


def test_labels_stay_text():
    labels = ["no", "off", "on", "yes", "null", "1.10", "1.1", "010", "1e3", "12:30"]
    entries = ", ".join(f"{label}: {{use: normal, mean: {k}}}" for k, label in enumerate(labels))
    summary = from_yaml(population=f"{{{entries}}}")
    assert dict(zip(summary.population, summary.truth, strict=True)) == {x: k for k, x in enumerate(labels)}


@pytest.mark.parametrize(("name", "mean"), [("1.10", 3), ("1.1", 2), ("007", 4), ("7", 5), ("no", 6), ("1e3", 7)])
def test_names_of_columns_stay_text(name, mean):
    rows = [",".join(str(mean + shift) for mean in range(2, 8)) for shift in (-1, 0, 1)]
    Path("a.csv").write_text("\n".join(["1.1,1.10,007,7,no,1e3", *rows]))
    assert covsim.interval("a.csv", overrides=[f"column={name}"], method="t").estimate.item() == mean
    assert from_yaml(population=f"{{mine: {{path: a.csv, column: {name}}}}}").truth.item() == pytest.approx(mean)


def test_a_code_reaches_user_code_as_text_and_a_number_as_a_number():
    Path("mine.py").write_text("def f(sample, code, k):\n    return (0, 1) if (code, k) == ('007', 1.5) else None")
    assert from_words("method=mine:f", "method.f.code=007", "method.f.k=1.50").failed.item() == 0


def test_scenarios_that_an_override_makes_alike_give_one_row():
    Path("study.yaml").write_text(STUDY + "scenarios: {small: {n: 5}, large: {n: 50, experiments: 7}}")
    summary = run("study.yaml", overrides=["n=20"]).summary
    assert summary[["n", "experiments"]].to_numpy().tolist() == [[20, 7]]


def test_a_thousands_mark_within_braces_is_refused(tmp_path):
    (tmp_path / "study.yaml").write_text("population: {normal: {mean: 1,500}}\nstatistic: mean\nmethod: t\nn: 10\n")
    with pytest.raises(covsim.InputError, match="mean: 1,500 is not valid"):
        covsim.run(tmp_path / "study.yaml")
