"""Baselines: what they see, and how rarely they raise a false alarm."""

from pathlib import Path

import numpy as np
import pytest
from helpers import RARE
from scipy import stats

import covsim
from covsim.results.measures import MEASURES, measure
from covsim.results.reducers import Share
from covsim.validate import baseline


def check(method, **keys):
    return covsim.check(
        population="gamma",
        statistic="mean",
        method={"mine": method},
        n=[15, 9],
        B=99,
        experiments=3000,
        workers=1,
        baseline="base.tsv",
        **keys,
    )


def test_a_baseline_sees_changes_but_not_other_random_numbers(here):
    check("percentile", update=True)
    lines = Path("base.tsv").read_text().splitlines()
    assert [line.split("\t")[3] for line in lines[1:]] == ["n", "9", "15"]
    same = check("percentile", seed=2)
    assert same.passed
    assert "points in coverage" in same.summary

    def changed(how):
        return str(
            check(
                lambda replicates, level, sample: how(np.quantile(replicates, [0.025, 0.975], method="weibull"), sample)
            )
        )

    assert changed(lambda limits, x: limits).startswith("PASS")
    assert "width" in changed(lambda limits, x: limits.mean() + 1.1 * (limits - limits.mean()))
    assert "too high" in changed(lambda limits, x: limits + 0.15)
    assert "failed" in changed(lambda limits, x: limits * (np.nan if x[0] > 6 else 1))
    assert "in the baseline, but not in this run" in check("t").changes[0]
    assert not check("percentile", level=[0.9, 0.95]).passed


def test_an_update_never_overwrites_another_file(here):
    Path("base.tsv").write_text("my thesis")
    with pytest.raises(covsim.InputError, match="not a covsim baseline"):
        check("t", update=True)
    assert Path("base.tsv").read_text() == "my thesis"


def simulated_cell(rng, samples):
    """Very skewed widths, with ties and infinities, from samples that the two runs may share."""
    noisy = samples + 0.2 * rng.normal(size=len(samples))
    widths = np.sort(np.where(noisy > 2.5, np.inf, np.exp(2 * noisy).round(2)))
    shares = {"too_low": np.mean(noisy < -1.5), "too_high": np.mean(noisy > 2), "failed": 0.0}
    shares["coverage"] = 1 - shares["too_low"] - shares["too_high"]
    quantiles = {f"width_{p}": np.quantile(widths, p / 100, method="inverted_cdf") for p in (10, 50, 90)}
    return {("cell",) * 11: baseline.Line(len(widths), shares | quantiles, {"width": widths})}


@pytest.mark.parametrize("count", [100, pytest.param(8000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("same_samples", [False, True])
def test_the_baselines_false_alarm_rate(count, same_samples, rng):
    alarms = 0
    for _ in range(count):
        first, second = rng.normal(size=(2, 1000))
        alarms += not baseline.compare(
            simulated_cell(rng, first), simulated_cell(rng, first if same_samples else second)
        ).passed
    print(f"same samples {same_samples}: {alarms} alarms in {count}")
    assert stats.binomtest(alarms, count, 1e-3, "greater").pvalue > RARE


def test_a_baseline_guards_a_new_share_and_is_refused_where_that_is_unknown(here, own_measures):
    @measure(Share, ("estimate",), in_baseline=True)
    def positive(scores):
        """The share of estimates over 0."""
        return scores["estimate"] > 0

    keys = {"statistic": "mean", "method": "t", "n": 10, "experiments": 300, "baseline": "base.tsv"}
    covsim.check(population="normal", update=True, **keys)
    (change,) = covsim.check(population={"normal": {"mean": 1}}, **keys).changes
    assert "positive went from" in change
    del MEASURES["positive"]
    with pytest.raises(covsim.InputError, match="guards 'positive', which is no measure here"):
        covsim.check(population="normal", **keys)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"estimate": lambda x: x.mean() + 0.1}, "the estimate's 50th percentile"),
        ({"se": lambda x: 1.1 * x.std()}, "the se's"),
        ({"p": lambda x: stats.norm.cdf(x[0]) ** 1.5}, "rejection went from"),
        ({"converged": lambda x: x[1] < 1.5}, "converged zeros went from"),
        ({"converged": None}, "converged 10 is gone"),
    ],
)
def test_every_outcome_is_guarded(change, message, here):
    usual = {
        "estimate": np.mean,
        "se": np.std,
        "p": lambda x: 0.5 + np.sign(x[0]) * (0.5 - np.exp(-abs(x[0])) / 2),
        "converged": lambda x: x[1] < 2.5,
    }

    def check_with(outcomes, **keys):
        method = {"mine": lambda x: {name: one(x) for name, one in outcomes.items() if one}}
        return covsim.check(
            population="normal", method=method, truth=0, n=9, experiments=1500, baseline="b.tsv", **keys
        )

    check_with(usual, update=True)
    assert check_with(usual, seed=2).passed
    assert message in " ".join(check_with(usual | change).changes)


def test_sides_and_null_values_have_lines_of_their_own(here):
    keys = {
        "population": "normal",
        "statistic": "mean",
        "method": "t_test",
        "n": 9,
        "experiments": 200,
        "baseline": "b.tsv",
    }
    assert "Wrote 4 cell(s)" in covsim.check(**keys, side=["two", "upper"], null_value=[0, 1], update=True).summary
    assert covsim.check(**keys, side=["two", "upper"], null_value=[0, 1]).passed
    assert len(covsim.check(**keys, null_value=[0, 1]).changes) == 2
