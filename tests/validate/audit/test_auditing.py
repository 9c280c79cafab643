"""Audits of planted faults and of right code."""

from functools import partial

import numpy as np
import pytest
from arch.bootstrap import IIDBootstrap
from faults import PLANTED, bootstrap, t_interval
from helpers import run
from scipy import stats

import covsim
from covsim import adapters

slow, ci = pytest.mark.slow, pytest.mark.ci


@pytest.mark.parametrize(
    ("fault", "method", "statistic", "words"),
    [
        pytest.param(
            *case, marks=() if case[0] in ("flipped acceleration", "rounded") else (slow, pytest.mark.ci), id=case[0]
        )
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


@pytest.mark.slow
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
        pytest.param(with_its_own_B, marks=pytest.mark.slow),
        pytest.param(with_a_fixed_seed, marks=pytest.mark.slow),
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
