"""Baselines: what they see, and how rarely they raise a false alarm."""

import re
from pathlib import Path

import numpy as np
import pytest
from helpers import RARE, rest_in_ci
from scipy import stats

import covsim
from covsim.results.measures import MEASURES, measure
from covsim.results.reducers import Share
from covsim.validate.baselines.lines import Line
from covsim.validate.baselines.traces import Trace, blocks_of
from covsim.validate.baselines.verdicts import compare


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


@pytest.mark.ci
def test_a_baseline_sees_changes_but_not_other_random_numbers(here):
    check("percentile", update=True)
    lines = Path("base.tsv").read_text().splitlines()
    assert [line.split("\t")[3] for line in lines[1:4]] == ["n", "9", "15"]
    same = check("percentile", seed=2)
    assert same.passed
    assert "points in coverage" in same.summary

    def changed(how):
        return str(
            check(
                lambda replicates, level, sample: how(np.quantile(replicates, [0.025, 0.975], method="weibull"), sample)
            )
        )

    assert changed(lambda limits, x: limits).startswith("PASS: 2 cell(s) are identical")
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
    high = np.where(noisy > 2.5, np.inf, np.exp(2 * noisy).round(2))
    shares = {"too_low": np.mean(noisy < -1.5), "too_high": np.mean(noisy > 2), "failed": 0.0}
    shares["coverage"] = 1 - shares["too_low"] - shares["too_high"]
    quantiles = {f"width_{p}": np.quantile(high, p / 100, method="inverted_cdf") for p in (10, 50, 90)}
    marks = ((noisy < -1.5) + 2 * (noisy > 2)).astype(np.uint8)
    trace = Trace(str(samples[0]), "own", (), marks, {"high": blocks_of(high)})
    return {("cell",) * 11: Line(len(high), shares | quantiles, {"width": np.sort(high)}, trace, {"high": high})}


@pytest.mark.parametrize("count", [100, pytest.param(8000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("same_samples", [False, True])
@pytest.mark.ci
def test_the_baselines_false_alarm_rate(count, same_samples, rng):
    alarms = 0
    for _ in range(count):
        first, second = rng.normal(size=(2, 1000))
        alarms += not compare(simulated_cell(rng, first), simulated_cell(rng, first if same_samples else second)).passed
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
    rest_in_ci(
        [
            ({"estimate": lambda x: x.mean() + 0.1}, "the estimate's 50th percentile"),
            ({"se": lambda x: 1.1 * x.std()}, "the se's"),
            ({"p": lambda x: stats.norm.cdf(x[0]) ** 1.5}, "rejection went from"),
            ({"converged": lambda x: x[1] < 1.5}, "converged zeros went from"),
            ({"converged": None}, "converged 10 is gone"),
        ]
    ),
)
@pytest.mark.ci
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


def small(method, **keys):
    design = {"population": "lognormal", "statistic": "mean", "n": 12, "B": 199, "experiments": 1000}
    return covsim.check(method={"mine": method}, workers=1, baseline="b.tsv", **design | keys)


def z(x, times=1.0):
    return x.mean() + times * 1.96 * x.std(ddof=1) / len(x) ** 0.5 * np.array([-1, 1])


def test_the_same_samples_show_basic_in_the_place_of_percentile(here):
    small("percentile", update=True)
    assert "identical to the baseline, experiment by experiment" in small("percentile").summary
    (change,) = small("basic").changes
    assert "coverage went from" in change
    assert Path("b.tsv").stat().st_size < 1500


@pytest.mark.ci
def test_code_without_randomness_fails_on_any_real_change_but_not_on_rounding(here):
    small(z, update=True)
    assert "identical" in small(lambda x: z(x[::-1] * 3) / 3).summary
    assert "none of it is chance" in small(lambda x: z(x, 1.0002)).summary
    assert not small(lambda x: z(x, 1.0002))
    largest = covsim.run(population="lognormal", statistic=np.max, truth=0, method="estimate", n=12, experiments=1000)
    top = largest.experiments["estimate"].max()
    assert not small(lambda x: z(x, 1.01 if x.max() == top else 1))
    assert small(z, experiments=1500).passed
    assert not small(lambda x: z(x, 1.0002), experiments=1500)
    assert small(z, experiments=500).passed


def resampled(x, rng, times=1.0):
    means = rng.choice(x, (199, len(x))).mean(axis=1)
    return x.mean() + times * (np.quantile(means, [0.025, 0.975]) - x.mean())


@pytest.mark.parametrize(
    ("before", "now"),
    rest_in_ci(
        [
            (lambda x, rng: resampled(x, rng), lambda x, rng: resampled(x[::-1], rng)),
            (lambda x: resampled(x, np.random), lambda x: resampled(x[::-1], np.random)),
            (lambda x: resampled(x, np.random.default_rng(0)), lambda x: resampled(x, np.random.default_rng(1))),
        ]
    ),
)
@pytest.mark.ci
def test_code_that_draws_differently_passes(before, now, here):
    small(before, update=True)
    assert "identical" in small(before).summary
    verdict = small(now)
    assert verdict.passed, verdict
    assert "identical" not in verdict.summary


@pytest.mark.ci
def test_pairing_shows_what_fresh_samples_would_hide(here):
    def wider(x, rng):
        return resampled(x[::-1], rng, 1.03)

    small(lambda x, rng: resampled(x, rng), update=True)
    assert re.search("lower limit fell|upper limit rose", small(wider).changes[0])
    assert small(wider, seed=2).passed


def fragile(x, rng, error=KeyError):
    if x[0] > 10:
        raise error(f"no room for {x[0]}")
    return resampled(x, rng)


@pytest.mark.ci
def test_a_new_exception_fails_is_shown_and_is_not_recorded_unasked(here):
    small(lambda x, rng: resampled(x, rng), update=True)
    stored = Path("b.tsv").read_text()
    for verdict in (small(fragile), small(fragile, seed=2), small(fragile, update=True)):
        assert not verdict.passed
        assert "raise error(" in str(verdict)
    assert Path("b.tsv").read_text() == stored
    assert small(fragile, update=True, exceptions=True).passed
    assert small(fragile, seed=2).passed
    assert small(fragile, update=True).passed
    assert "ZeroDivisionError" in str(small(lambda x, rng: fragile(x, rng, ZeroDivisionError)))


@pytest.mark.parametrize("version", [1, 2])
def test_each_format_still_checks(version, here):
    stored = Path(__file__).parents[2] / f"fixtures/baseline_format_{version}.tsv"
    Path("b.tsv").write_bytes(stored.read_bytes())
    assert "identical" in small("t").summary
    assert small("t", seed=2).passed
    assert not small(lambda x: z(x, 0.7))
    assert "KeyError" in str(small(lambda x, rng: z(x, 1.123) + 0 * fragile(x, rng)))


@pytest.mark.parametrize(
    "damage",
    [lambda text: text[: text.index("# exp")], lambda text: text[:-40], lambda text: text.replace("\teN", "\t")],
)
def test_a_damaged_baseline_is_refused_and_can_be_written_again(damage, here):
    small("t", update=True)
    Path("b.tsv").write_text(damage(Path("b.tsv").read_text()))
    with pytest.raises(covsim.InputError, match="Restore the file"):
        small("t")
    assert small("t", update=True).passed
    assert small("t").passed
