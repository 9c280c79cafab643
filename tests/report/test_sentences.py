"""A report follows what its study has: estimators, tests, or both."""

import numpy as np
import pytest
from helpers import run
from scipy import special

import covsim
from covsim.report import study, tables
from covsim.report.blocks import Table
from covsim.report.sentences import findings_of


def z_test(x, inflate=1.0, fails=False):
    return {"p": np.nan if fails and x[0] > 1 else 2 * special.ndtr(-abs(inflate * x.mean()) * np.sqrt(len(x)))}


@pytest.fixture(scope="module")
def of_tests():
    variants = {"right": {}, "bold": {"inflate": 1.3}, "shy": {"inflate": 0.6}, "frail": {"fails": True}}
    methods = {name: {"call": z_test, **keys} for name, keys in variants.items()}
    return run(population={"normal": {"mean": [0, 0.7]}}, method=methods, null_value=0, experiments=4000)


@pytest.fixture(scope="module")
def of_estimators():
    methods = {
        "mean": lambda x: {"estimate": x.mean(), "se": len(x) ** -0.5},
        "shifted": lambda x: {"estimate": x.mean() + 0.2, "se": 0.5 * len(x) ** -0.5},
        "first": lambda x: {"estimate": x[0]},
    }
    return covsim.run(population="normal", method=methods, truth=0, n=[5, 20], experiments=1500, workers=1)


@pytest.mark.ci
def test_verdicts_on_size_and_on_power_that_is_not_earned(of_tests):
    assert tables.tests(of_tests._view).columns["verdict"] == [
        *("holds", "misses: rejects too often", "conservative", "misses: fails"),
        *("power", "power, but its size misses", "power", "power, but its size misses"),
    ]
    assert of_tests.summary.verdict.tolist() == tables.tests(of_tests._view).columns["verdict"]
    assert of_tests.answer.use.tolist() == ["right", "right"]
    assert "use right; it keeps within its size" in repr(of_tests)


def test_without_a_null_value_nothing_is_called_size():
    result = run(method=z_test)
    assert "verdict" not in repr(result)
    assert "give `null_value` and `truth`" in result.answer.why.item()


def test_what_is_said_of_estimators(of_estimators):
    mean, shifted, first = findings_of(of_estimators._view)[:3]
    assert mean == "mean shows no bias beyond Monte Carlo error and a tenth of its se."
    assert "is biased in all 2 settings" in shifted
    assert "Its se is off in all 2 settings" in shifted
    assert "no bias" in first
    assert "For an estimate: use mean; averaged over 2 settings, it has the least mean squared error" in repr(
        of_estimators
    )


@pytest.mark.parametrize(
    ("name", "figures"),
    [
        ("of_tests", {"lollipop", "size", "power", "p_values"}),
        ("of_estimators", {"lollipop", "bias", "estimates", "zip"}),
    ],
)
@pytest.mark.ci
def test_the_page_has_the_studys_own_figures_and_no_blank_column(name, figures, request):
    result = request.getfixturevalue(name)
    assert figures <= result.figures().keys()
    assert ("coverage" in repr(result)) == (name == "of_estimators")
    for table in study.page(result._view, result._answer).every(Table):
        assert table.name == "verdicts" or all(map(any, table.columns.values())), table.name


def test_well_inside_a_one_sided_null_only_rejecting_too_often_has_a_verdict():
    methods = {"t_test": None, "coin": lambda x, side: {"p": special.ndtr(x[0] + 1) / 10}}
    result = run(population={"normal": {"mean": -1}}, method=methods, side="lower", null_value=0, experiments=500)
    assert tables.tests(result._view).columns["verdict"] == ["", "misses: rejects too often"]
