"""Audits of planted faults and of right code."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial

import mutants
import numpy as np
import pytest
from faults import PLANTED, bootstrap, t_interval
from helpers import rest_in_ci, run
from right_code import RIGHT, binomtest, bootstrap_se, by_rule, quick_arch
from scipy import stats

import covsim
from covsim import adapters

slow, ci = pytest.mark.slow, pytest.mark.ci
audit = partial(covsim.audit, workers=1)


@ci
@pytest.mark.parametrize(("fault", "method", "statistic", "words"), PLANTED, ids=[case[0] for case in PLANTED])
def test_the_default_audit_catches_a_planted_fault_and_names_no_other(fault, method, statistic, words):
    verdict = audit(partial(bootstrap, method=method, fault=fault), like=method, statistic=statistic)
    assert not verdict.passed
    assert [words in cause for cause in verdict.causes] == ([True] if words else [])
    assert all(fault.example and fault.script for fault in verdict.faults)
    assert len(verdict.faults) <= 2


@slow
def test_the_default_audit_catches_mutants():
    with ProcessPoolExecutor(2) as pool:
        trials = list(pool.map(mutants.trial, mutants.mutants()[::2]))
    audited = [one for one in trials if one.is_caught is not None]
    missed, misnamed = [one for one in audited if not one.is_caught], [one for one in audited if one.has_wrong_cause]
    without_limits, named = sum(np.isnan(one.effect) for one in trials), sum(bool(one.causes) for one in audited)
    print(f"{len(trials)} mutants, {without_limits} without limits, {len(audited)} audited, {named} with a cause")
    for title, some in {"missed": missed, "wrong cause": misnamed}.items():
        print(title, len(some), *(f"\n  {one.mutant.name} {one.mutant.change} {one.effect:.3f}" for one in some))
    assert len(audited) >= 200
    assert len(missed) <= 0.02 * len(audited)
    assert len(misnamed) <= 0.02 * len(audited)


@slow
@pytest.mark.parametrize("name", RIGHT)
@pytest.mark.parametrize("seed", [6, 7, 8, 9])
def test_the_default_audit_passes_right_code(name, seed):
    function, keys = RIGHT[name]
    verdict = audit(function, **keys, seed=seed)
    assert verdict.passed, verdict


def test_arch_in_one_batch_is_arch():
    both = {"real": adapters.arch, "quick": partial(quick_arch, method="bca")}
    rows = run(population=["gamma", "poisson"], method=both, experiments=25).experiments
    np.testing.assert_allclose(*(rows[rows.method == name][["low", "high"]] for name in both), rtol=1e-12)


@pytest.mark.parametrize(
    "name",
    rest_in_ci(
        [
            *("plain percentile", "f1 of labels", "statsmodels welch", "scipy sem", "scipy ttest_1samp", "clusters"),
            *("f1 by the delta method", "own B of 400", "fixed seed", "permutation"),
        ]
    ),
)
@pytest.mark.ci
def test_right_code_of_each_kind_passes(name):
    function, keys = RIGHT[name]
    verdict = audit(function, **keys)
    assert verdict.passed, verdict
    assert ("scale" in verdict.checked) == (name not in ("f1 of labels", "f1 by the delta method", "scipy ttest_1samp"))


@ci
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_nan_for_a_constant_resample_is_a_note(seed):
    verdict = audit(adapters.scipy, like="bca", statistic="correlation", n=10, level=0.95, seed=seed)
    assert verdict.passed, verdict
    assert "degenerate data" in {finding.check for finding in verdict.findings}


def lower_limit(sample, level):
    return t_interval(sample, 2 * level - 1)[0]


def welch(a, b, level, equal_var=False):
    return stats.ttest_ind(a, b, equal_var=equal_var).confidence_interval(level)


@pytest.mark.parametrize(
    ("function", "keys", "cause"),
    rest_in_ci(
        [
            (partial(t_interval, fault="z for t"), {"like": "t"}, "it is the z interval"),
            (partial(t_interval, fault="n degrees of freedom"), {"like": "t"}, None),
            (partial(t_interval, fault="short table"), {"like": "z"}, None),
            (partial(t_interval, fault="longer table"), {"like": "z"}, None),
            (partial(t_interval, fault="too wide"), {"like": "t"}, "1.09 times as wide"),
            (partial(binomtest, method="wilsoncc"), {"like": "wilson"}, None),
            (lambda x, level: (lower_limit(x, level), np.inf), {"like": "t"}, "side=lower"),
            (lambda x, level: (lower_limit(x, level), np.inf), {"population": "normal"}, "side=lower"),
            (lambda x, level: t_interval(x, level)[0], {"like": "t", "side": "lower"}, "of the two-sided interval"),
            (partial(welch, equal_var=True), {"like": "t", "n": 21}, "pools the two variances"),
            (lambda x: stats.ttest_1samp(x, 0).pvalue / 2, {"like": "t_test"}, "half of the two-sided"),
            (lambda x, B, rng: 0.9 * bootstrap_se(x, B, rng), {"like": "normal", "n": 21}, "its se is 0.9"),
        ]
    ),
)
@pytest.mark.ci
def test_a_cause_is_named_only_if_it_fits(function, keys, cause):
    verdict = audit(function, **keys)
    assert not verdict.passed
    assert [cause in named for named in verdict.causes] == ([True] if cause else [])


@ci
def test_one_limit_is_audited_on_its_side():
    assert audit(lower_limit, like="t", side="lower").passed
    assert not audit(lower_limit, like="t", side="upper").passed


@ci
def test_two_samples_may_come_in_either_order():
    verdict = audit(lambda a, b, level: welch(b, a, level), like="t", n=21)
    assert verdict.passed
    assert "second sample less its first" in str(verdict)


def test_a_bare_number_must_be_told_what_it_is():
    with pytest.raises(covsim.InputError, match="returns one number"):
        audit(lambda x: x.std())


@ci
def test_without_like_a_test_is_held_to_its_size_where_its_null_is_true():
    def t_test(x, times=1):
        return {"p": times * 2 * stats.t.sf(abs(x.mean()) / x.std(ddof=1) * len(x) ** 0.5, len(x) - 1)}

    assert audit(t_test, population=["normal", "gamma"], n=20).passed
    assert not audit(partial(t_test, times=0.3), population="normal", n=20).passed
    with pytest.raises(covsim.InputError, match="true of no population"):
        audit(t_test, population="gamma", n=20, experiments=100)


def refusing(sample, level):
    if np.ptp(sample) == 0:
        raise ValueError("the sample is constant")
    return t_interval(sample, level, "divisor n")


@pytest.mark.ci
def test_conventions_and_stated_refusals_are_notes():
    verdict = audit(refusing, like="t")
    assert verdict.passed
    assert {finding.check for finding in verdict.findings} == {"convention", "degenerate data"}


@pytest.mark.ci
def test_an_invariance_that_the_reference_lacks_is_not_checked():
    def log_z(estimate, se, level):
        return stats.lognorm.interval(level, se / estimate, scale=estimate)

    verdict = audit(log_z, like="log_z", population="gamma")
    assert verdict.passed
    assert "scale" in verdict.checked
    assert not {"shift", "reflection"} & set(verdict.checked)


@pytest.mark.parametrize(
    "keys", [{"like": "t"}, {"like": "t", "population": "poisson"}, {"like": "wilson", "statistic": "proportion"}]
)
def test_a_function_that_always_raises_fails_the_audit(keys):
    verdict = audit(lambda x: int("oops"), **keys)
    assert not verdict.passed
    assert 'int("oops")' in verdict.faults[0].example.traceback
    assert "covsim/" not in verdict.faults[0].example.traceback
    assert "nan" not in str(verdict)


@pytest.mark.ci
def test_a_nan_must_not_be_turned_into_a_number():
    verdict = audit(lambda x, level: t_interval(np.nan_to_num(x, nan=-9), level), like="t")
    assert [finding.check for finding in verdict.findings if finding.fails] == ["missing value"]


@ci
def test_without_like_the_level_is_the_standard():
    assert audit(t_interval, population="normal").passed
    assert not audit(lambda x, level: t_interval(x, 2 * level - 1), population="normal").passed


@pytest.mark.parametrize("count", [200, 2000])
@pytest.mark.ci
def test_a_function_may_keep_its_own_number_of_resamples(count):
    verdict = audit(lambda x, level, rng: by_rule(x, level, count, rng, "linear"), like="percentile", n=20, level=0.95)
    assert verdict.passed, verdict


@ci
def test_a_level_under_another_name_is_varied():
    assert audit(lambda x, alpha: t_interval(x, 1 - alpha), like="t").passed
    assert "ignores the level" in audit(lambda x, confidence=0.95: t_interval(x, 0.95), like="t").causes[0]


@ci
def test_paired_samples_and_one_sided_tests():
    assert audit(lambda a, b, level: t_interval(a - b, level), like="t", paired=True).passed
    assert not audit(welch, like="t", paired=True, n=11, level=0.95)
    greater = partial(stats.ttest_1samp, popmean=0, alternative="greater")
    assert audit(lambda x: greater(x), like="t_test", side="lower", n=11).passed
    assert not audit(lambda x: greater(x), like="t_test", side="upper", n=11)


@ci
def test_a_function_that_hangs_on_a_nan_does_not_hang_the_audit():
    def looping(x, level):
        while np.isnan(x).any():
            pass
        return t_interval(x, level)

    (fault,) = audit(looping, like="t").faults
    assert "hangs" in fault.text
    assert "in looping" in fault.example.traceback
