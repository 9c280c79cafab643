"""What a report says to use. The intervals have coverage that is known from theory."""

import numpy as np
import pytest
from helpers import run
from scipy import special, stats

import covsim
from covsim.report import formats


def known(x, level, times=1.0):
    """For the mean of standard normal data. It covers 2 Phi(times z) - 1."""
    return x.mean() + times * special.ndtri((1 + level) / 2) / np.sqrt(len(x)) * np.array([-1, 1])


def with_times(**factors):
    return {name: covsim.methods.Function(known, times=times) for name, times in factors.items()}


def lines(result):
    return result._answer.sentences


def test_the_narrowest_that_holds_is_named_with_its_cost():
    result = run(method=with_times(wide=1.1, right=1, short=0.8), experiments=5000)
    (line,) = lines(result)
    assert line.startswith("Mean: use right; it covers 9")
    assert "25% wider than short" in line
    assert result.answer[["use", "holds"]].values.tolist() == [["right", True]]
    assert result.summary.verdict.tolist() == ["holds", "holds", "misses: both sides"]
    assert repr(result).endswith(formats.wrapped(line, "  "))


@pytest.mark.ci
def test_it_says_from_which_n_and_what_serves_from_a_larger_one():
    def late(x, level):
        return known(x, level, 1 if len(x) > 50 else 0.7)

    def earlier(x, level):
        return known(x, level, 1.1 if len(x) > 5 else 0.8)

    result = run(method=[late, earlier], n=[4, 16, 64], experiments=4000)
    (line,) = lines(result)
    assert "use earlier from n=16" in line
    assert "At n=4, earlier is nearest" in line
    assert "From n=64, late holds too, and is 9.1% narrower" in line
    assert result.answer[["n", "use", "holds"]].values.tolist() == [
        [4, "earlier", False],
        [16, "earlier", True],
        [64, "late", True],
    ]


def test_where_nothing_holds_the_nearest_is_named_and_a_yardstick_never_is():
    methods = {"ideal": {"use": "oracle"}, "cheat": {"call": known, "yardstick": True}, **with_times(a=0.7, b=0.85)}
    (line,) = lines(run(method=methods, experiments=3000))
    assert line.startswith("Mean: no method reaches 95%; b is nearest, at ")
    assert float(line.split("at ")[1].split()[0]) == pytest.approx(200 * stats.norm.cdf(0.85 * 1.96) - 100, abs=2.2)


@pytest.mark.ci
def test_what_chance_cannot_part_is_named_together():
    def jittered(x, level, rng):
        return known(x, level, 1 + 0.05 * rng.normal())

    result = run(method={"a": jittered, **with_times(b=1, c=1.07)}, experiments=5000)
    assert set(result.answer.use.item().split(" or ")) == {"a", "b"}


@pytest.mark.parametrize("limit", [1e6, np.inf])
def test_an_interval_that_says_nothing_is_not_recommended(limit):
    result = run(method={"vast": lambda x: (-limit, limit)}, experiments=1000)
    assert result.summary.verdict.item() == "conservative"
    assert not result.answer.holds.item()
    assert "use" not in lines(result)[0]


def test_one_that_holds_with_some_infinite_limits_is_mentioned():
    def open_ended(x, level):
        return (-np.inf, np.inf) if x[0] > 2.5 else known(x, level)

    result = run(method={"open_ended": open_ended, **with_times(a=0.5, b=0.6)}, experiments=3000)
    (line,) = lines(result)
    assert "no method with finite limits reaches 95%; b is nearest" in line
    assert "; open_ended holds, at 9" in line
    assert "open_ended holds" in result.answer.why.item()


def test_failures_that_offset_too_much_coverage_are_told():
    def vast_or_nothing(x, rng):
        return (np.nan, np.nan) if rng.random() < 0.04 else (-9.0, 9.0)

    result = run(method=vast_or_nothing, experiments=3000)
    assert f"counting as misses its failures in {result.summary.failed.item() / 30:.1f}%" in lines(result)[0]


def test_an_average_of_errors_does_not_hide_a_setting_that_goes_the_other_way():
    """The mean's mse is 1/n. The constant's is 0.01, which is ten times less at n=10, and twice as much at n=200."""
    methods = {"mean": lambda x: {"estimate": x.mean()}, "constant": lambda x: {"estimate": 0.1}}
    (line,) = lines(covsim.run(population="normal", method=methods, truth=0, n=[10, 200], experiments=2000))
    assert "use constant" in line
    assert float(line.partition("in 1 setting that of mean is smaller, by ")[2][:2]) == pytest.approx(50, abs=6)


def test_scenarios_that_differ_only_in_their_methods_have_one_answer():
    scenarios = {"formula": {"method": "t"}, "resampled": {"method": "percentile", "B": 199}}
    (line,) = lines(run({"scenarios": scenarios}, population="normal", statistic="mean", n=5, experiments=3000))
    assert line.startswith("Mean: use t; it covers 9")
    assert "than percentile" in line


def test_with_too_few_experiments_nothing_is_claimed():
    assert "is not shown to hold" in lines(run(method="t", experiments=20))[0]


def test_a_method_must_hold_in_every_population():
    result = run(population=["normal", "laplace", "uniform", "lognormal", "exponential"], method="t", experiments=2000)
    (line,) = lines(result)
    assert "does not hold 95% in all 5 settings" in line
    assert result.answer.holds.tolist()[::3] == [True, False]


def test_a_large_study_has_a_short_answer():
    statistics = {"quantile": {"q": np.linspace(0.1, 0.9, 12).round(2).tolist()}}
    result = run(statistic=statistics, method=["percentile", "basic"], n=[9, 19], level=[0.9, 0.95], experiments=20)
    assert len(lines(result)) == 10
    assert lines(result)[-1].startswith("For 15 more questions")
    assert len(result.answer) == 48


def test_a_method_that_holds_only_while_n_is_small_is_said_to():
    result = run(method={"biased": lambda x, level: known(x, level) + 0.05}, n=[4, 900], experiments=3000)
    assert "at n=900: it covers" in lines(result)[0]
    assert "though biased holds at n=4" in lines(result)[0]


def test_no_test_is_recommended_without_its_size():
    result = run(population={"normal": {"mean": 0.5}}, method=with_times(bold=0.5, right=1), null_value=0)
    assert "no size is known; bold rejects most" in lines(result)[-1]
