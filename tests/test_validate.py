"""Audits, the sequential test, baselines, and limits from other programs."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from arch.bootstrap import IIDBootstrap
from faults import PLANTED, bootstrap, t_interval
from helpers import RARE, assert_same_summary, run
from scipy import stats

import covsim
from covsim import adapters
from covsim.testing import assert_coverage
from covsim.validate import baseline, sequential

slow, ci = pytest.mark.slow, pytest.mark.ci


@pytest.mark.parametrize(
    ("fault", "method", "statistic", "words"),
    [
        pytest.param(*case, marks=() if case[0] in ("flipped acceleration", "rounded") else (slow, ci), id=case[0])
        for case in PLANTED
    ],
)
def test_the_default_audit_catches_and_names_a_planted_fault(fault, method, statistic, words):
    verdict = covsim.audit(partial(bootstrap, method=method, fault=fault), like=method, statistic=statistic, workers=1)
    assert not verdict.passed
    assert words in " ".join(str(verdict).split())
    assert all(finding.example for finding in verdict.findings if finding.fails)


class ArchInOneBatch(IIDBootstrap):
    """arch resamples in a Python loop, at four minutes an audit. This draws the same rows all at once."""

    def _construct_bootstrap_estimates(self, func, reps, *args, **kwargs):
        (x,) = self._args
        self._base = np.atleast_1d(func(x))
        self._results = x[self.generator.integers(len(x), size=(reps, len(x)))].mean(axis=1, keepdims=True)
        self._studentized_results = None


def quick_arch(sample, level, B, rng, method):
    return ArchInOneBatch(sample, seed=rng).conf_int(lambda x: np.atleast_1d(x.mean()), B, method, level)


def test_arch_in_one_batch_is_arch():
    both = {"real": adapters.arch, "quick": partial(quick_arch, method="bca")}
    rows = run(population=["gamma", "poisson"], method=both, experiments=25).experiments
    np.testing.assert_allclose(*(rows[rows.method == name][["low", "high"]] for name in both), rtol=1e-12)


@slow
@pytest.mark.parametrize(
    ("library", "method"),
    [(adapters.scipy, "percentile"), (adapters.scipy, "basic"), (adapters.scipy, "BCa"), (quick_arch, "bca")],
)
@pytest.mark.parametrize("seed", range(1, 21))
def test_the_default_audit_passes_the_libraries(library, method, seed):
    verdict = covsim.audit(partial(library, method=method), like=method.lower(), seed=seed, workers=1)
    assert verdict.passed, verdict


def with_its_own_B(sample, level):
    return np.quantile(np.random.choice(sample, (400, len(sample))).mean(axis=1), [(1 - level) / 2, (1 + level) / 2])


def with_a_fixed_seed(sample, level, B):
    return np.quantile(
        np.random.default_rng(0).choice(sample, (B, len(sample))).mean(axis=1), [(1 - level) / 2, (1 + level) / 2]
    )


@pytest.mark.parametrize(
    "function",
    [
        partial(bootstrap, method="percentile"),
        pytest.param(with_its_own_B, marks=slow),
        pytest.param(with_a_fixed_seed, marks=slow),
    ],
)
def test_right_code_passes_however_it_draws(function):
    verdict = covsim.audit(function, like="percentile", workers=1)
    assert verdict.passed, verdict
    assert {"shift", "scale", "reflection", "row order", "nesting of levels", "repeatability"} <= set(verdict.checked)


def refusing(sample, level):
    if np.ptp(sample) == 0:
        raise ValueError("the sample is constant")
    return t_interval(sample, level, "divisor n")


def test_conventions_and_stated_refusals_are_notes():
    verdict = covsim.audit(refusing, like="t", workers=1)
    assert verdict.passed
    assert {finding.check for finding in verdict.findings} == {"convention", "degenerate data"}


@pytest.mark.parametrize(("fault", "cause"), [("z for t", ["it is the z interval"]), ("n degrees of freedom", [])])
def test_a_formula_must_match_closely(fault, cause):
    verdict = covsim.audit(partial(t_interval, fault=fault), like="t", workers=1)
    assert (verdict.passed, verdict.causes) == (False, cause)


def test_an_invariance_that_the_reference_lacks_is_not_checked():
    def log_z(estimate, se, level):
        return stats.lognorm.interval(level, se / estimate, scale=estimate)

    verdict = covsim.audit(log_z, like="log_z", population="gamma", workers=1)
    assert verdict.passed
    assert "scale" in verdict.checked
    assert not {"shift", "reflection"} & set(verdict.checked)


@pytest.mark.parametrize(
    "keys", [{"like": "t"}, {"like": "t", "population": "poisson"}, {"like": "wilson", "statistic": "proportion"}]
)
def test_a_function_that_always_raises_fails_the_audit(keys):
    verdict = covsim.audit(lambda x: int("oops"), workers=1, **keys)
    assert not verdict.passed
    assert "ValueError" in str(verdict)


def test_a_nan_must_not_be_turned_into_a_number():
    verdict = covsim.audit(lambda x, level: t_interval(np.nan_to_num(x, nan=-9), level), like="t", workers=1)
    assert [finding.check for finding in verdict.findings if finding.fails] == ["missing value"]


def test_without_like_the_level_is_the_standard():
    assert covsim.audit(t_interval, population="normal", workers=1).passed
    assert not covsim.audit(lambda x, level: t_interval(x, 2 * level - 1), population="normal", workers=1).passed


def sequential_outcomes(rng, count, coverage, paired=None):
    """Passes and lengths over simulated streams; `paired` is how often two right methods would disagree."""
    outcomes = []
    for _ in range(count):
        u, decision = np.empty(0), None
        while decision is None:
            u = np.append(u, rng.random(max(1500, len(u))))
            other = 0.95 if paired is None else 1.0 * ((u + paired / 2) % 1 < 0.95)
            decision = sequential.decide(1.0 * (u < coverage), other, 0.01, 0.03, at_least=False)
        outcomes.append(decision)
    return np.transpose(outcomes)


@pytest.mark.parametrize("count", [300, pytest.param(20_000, marks=slow)])
@pytest.mark.parametrize("paired", [None, 0.04])
@pytest.mark.parametrize(
    ("coverage", "should_pass", "rate"), [(0.94, 1, 1e-3), (0.96, 1, 1e-3), (0.92, 0, 1e-2), (0.98, 0, 1e-2)]
)
def test_the_sequential_tests_error_rates(coverage, should_pass, rate, paired, count, rng):
    count //= 4 if paired else 1
    wrong = int((sequential_outcomes(rng, count, coverage, paired)[0] != should_pass).sum())
    print(f"coverage {coverage}, paired {paired}: {wrong} wrong in {count}")
    assert stats.binomtest(wrong, count, rate, "greater").pvalue > RARE


def test_assert_coverage_stops_early_on_right_code():
    used = [
        assert_coverage(t_interval, population="normal", statistic="mean", n=30, seed=seed).experiments
        for seed in range(12)
    ]
    assert np.mean(used) < 4729 / 4


def test_assert_coverage_says_what_it_saw():
    keys = {"population": "normal", "statistic": "mean", "n": 4}
    with pytest.raises(AssertionError, match=r"(?s)coverage \d+.*expected 95.0%.*too low .*too high .*failed 0"):
        assert_coverage(partial(t_interval, fault="z for t"), **keys)
    assert_coverage(partial(t_interval, fault="z for t"), **keys, expected=2 * stats.t.cdf(1.96, 3) - 1)
    with pytest.raises(AssertionError, match="first failure: raised ZeroDivisionError"):
        assert_coverage(lambda x: 1 / 0, **keys)
    with pytest.raises(AssertionError, match="coverage 100"):
        assert_coverage(lambda x: (-9, 9), **keys)
    assert_coverage(lambda x: (-9, 9), **keys, at_least=True)


def test_assert_coverage_like_needs_no_known_figure():
    keys = {"population": "lognormal", "statistic": np.mean, "truth": np.exp(0.5), "n": 10, "B": 199}
    assert assert_coverage(bootstrap, like="bca", **keys).coverage < 0.9
    with pytest.raises(AssertionError, match="covsim's bca covers"):
        assert_coverage(partial(bootstrap, method="basic"), like="bca", **keys)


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
    quantiles = {name: np.quantile(widths, p, method="inverted_cdf") for name, p in baseline.WIDTHS.items()}
    return {("cell",) * 9: baseline.Line(len(widths), shares | quantiles, widths)}


@pytest.mark.parametrize("count", [100, pytest.param(8000, marks=slow)])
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


def test_the_fixture(pytester):
    source = (
        "def test_mine(coverage_baseline):\n    coverage_baseline(population='normal', "
        "statistic='mean', method={{'m': '{}'}}, n=4, experiments=2000)"
    )
    quiet = ("-p", "no:hypothesispytest", "-p", "no:benchmark")
    pytester.makepyfile(test_theirs=source.format("t"))
    pytester.runpytest(*quiet).stdout.fnmatch_lines(["*no baseline*--covsim-update*"])
    pytester.runpytest(*quiet, "--covsim-update").assert_outcomes(passed=1)
    assert (pytester.path / "baselines/test_theirs.test_mine.tsv").exists()
    pytester.runpytest(*quiet).assert_outcomes(passed=1)
    pytester.makepyfile(test_theirs=source.format("z") + "\n")
    pytester.runpytest(*quiet).stdout.fnmatch_lines(["*coverage went from*"])


def test_built_ins(coverage_baseline):
    everything = [
        "t",
        "z",
        "normal",
        "basic",
        "percentile",
        "expanded",
        "bc",
        "bca",
        "abc",
        "studentized",
        "double",
        "order_statistic",
        "chi_square",
    ]
    scenarios = {
        "methods": {"statistic": ["mean", "median", "sd"], "method": everything},
        "schemes": {"scheme": ["bayesian", "smoothed", "parametric", "m_out_of_n", "circular_block", "stationary"]},
        "counts": {
            "population": "mortality",
            "statistic": "oe_ratio",
            "n": 80,
            "method": ["oe_normal", "oe_log", "poisson_exact", "bca"],
            "scheme": "stratified",
        },
        "regression": {"population": "linear_model", "statistic": "ols", "scheme": ["case", "residual", "wild"]},
    }
    coverage_baseline(
        population="gamma",
        statistic="mean",
        method="percentile",
        n=15,
        B=99,
        experiments=2000,
        scenarios=scenarios,
        workers=1,
        overrides=["method.double.inner=49", "method.studentized.inner=9"],
    )


def test_export_of_subjects_with_several_rows(here):
    path = covsim.export(population="pk_trial", statistic="population_pk", n=5, experiments=3, out="samples")
    assert pd.read_csv(path).groupby("sample").subject.agg(["nunique", "size"]).to_numpy().tolist() == [[5, 70]] * 3


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_export_and_score_give_what_run_gives(here, kind, no_report):
    keys = {"population": ["normal", "poisson"], "statistic": "mean", "n": [5, 9], "experiments": 60}
    samples = getattr(pd, f"read_{kind}")(covsim.export(**keys, format=kind, out="samples"))
    by = samples.groupby("sample").x
    margin = by.sem() * stats.t.ppf(0.975, by.size() - 1)
    limits = pd.DataFrame({"method": "t", "estimate": by.mean(), "low": by.mean() - margin, "high": by.mean() + margin})
    limits.sample(frac=1, random_state=0).to_csv("limits.csv", sep=";", decimal=",")
    scored = covsim.score("limits.csv", samples="samples").summary.sort_values(["population", "n"])
    assert_same_summary(scored, run(**keys).summary)
    fewer = covsim.score(limits.iloc[3:].reset_index(), samples="samples").summary.iloc[0]
    assert (fewer.experiments, fewer.failed) == (60, 3)
    assert (
        "no rows at all for poisson at n=9"
        in covsim.score(limits.head(180).reset_index(), samples="samples").manifest.notes[0]
    )
    with pytest.raises(covsim.InputError, match="has come before"):
        covsim.score(pd.concat([limits, limits.head(1)]).reset_index(), samples="samples")


def test_any_table_of_limits_and_truths(here):
    rows = pd.DataFrame(
        {"method": "a", "low": [0, 2, 0, np.nan, 5], "high": [1, 3, 0.5, 1, 4], "truth": [1, 1, 0.7, 1, 1]}
    )
    result = covsim.score(rows, out="out")
    assert result.summary.loc[0, ["coverage", "too_low", "too_high", "failed"]].tolist() == [0.2, 0.2, 0.2, 2]
    assert_same_summary(covsim.load("out").summary, result.summary)
    assert Path("out/report.html").exists()


@pytest.mark.parametrize("adapter", [adapters.scipy, adapters.arch, adapters.resample])
@pytest.mark.parametrize(("population", "statistic"), [("gamma", "mean"), ("bivariate_normal", "correlation")])
def test_adapters_give_about_our_limits(adapter, population, statistic):
    rows = run(
        population=population, statistic=statistic, method=["bca", adapter], n=30, B=2999, level=0.8, experiments=1
    ).experiments
    # At this level and B a limit's Monte Carlo error is about 1.5% of the width.
    np.testing.assert_allclose(
        rows.loc[0, ["low", "high"]].astype(float),
        rows.loc[1, ["low", "high"]].astype(float),
        atol=0.1 * (rows.high[0] - rows.low[0]),
    )
