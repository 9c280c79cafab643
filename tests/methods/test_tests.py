"""The built-in tests, against SciPy and theory."""

import numpy as np
import pytest
from helpers import assert_share, run
from scipy import stats

ALTERNATIVES = {"two": "two-sided", "lower": "greater", "upper": "less"}
UNEQUAL = {"two_groups": {"first": "poisson", "second": {"use": "poisson"}, "n_first": 4, "n_second": 6}}


def arms(replay):
    return [replay.sample.x[replay.sample.group == name].to_numpy() for name in ("second", "first")]


def welch_t(a, b, axis=-1):
    return stats.ttest_ind(a, b, equal_var=False, axis=axis).statistic


@pytest.mark.filterwarnings("ignore:Precision loss")
@pytest.mark.parametrize("side", ALTERNATIVES)
def test_welch_and_every_permutation_against_scipy(side):
    keys = {"statistic": "mean_difference", "method": ["t_test", "permutation"], "side": side, "null_value": 1}
    result = run({"population": UNEQUAL}, **keys, B=210, experiments=6)
    for experiment in range(6):
        ours = {name: result.replay(experiment, method=name) for name in keys["method"]}
        second, first = arms(ours["t_test"])
        theirs = stats.ttest_ind(second - 1, first, equal_var=False, alternative=ALTERNATIVES[side])
        assert ours["t_test"].outcomes["p"] == pytest.approx(theirs.pvalue)
        sign = {"two": np.abs, "lower": np.positive, "upper": np.negative}[side]
        null = stats.permutation_test((second - 1, first), welch_t, n_resamples=np.inf).null_distribution
        assert ours["permutation"].outcomes["p"] == pytest.approx(np.mean(sign(null) >= sign(theirs.statistic) - 1e-9))


def test_random_permutations_estimate_the_p_of_them_all():
    keys = {"population": "two_groups", "statistic": "mean_difference", "method": "permutation", "n": 16}
    rows = run(**keys, B=[9999, 12870], experiments=20).experiments.pivot(index="experiment", columns="B", values="p")
    for drawn, exact in rows.to_numpy():
        assert_share((drawn * 10_000 - 1) / 9999, exact, 9999)


def test_a_permutation_test_is_exact_however_skewed_the_groups():
    population = {"two_groups": {"first": "lognormal", "second": "lognormal", "share": 0.2}}
    summary = run(
        population=population, statistic="mean_difference", method="permutation", n=25, B=19, experiments=20_000
    ).summary
    assert_share(summary.rejection.item(), 0.05, 20_000)


@pytest.mark.parametrize(("side", "level"), [("two", 0.95), ("lower", 0.9)])
def test_power_against_the_non_central_t(side, level):
    summary = run(
        population={"normal": {"mean": 0.6}}, method=["t_test", "t"], n=15, side=side, level=level, experiments=20_000
    ).summary
    law, critical = stats.nct(14, 0.6 * np.sqrt(15)), stats.t.isf((1 - level) / (2 if side == "two" else 1), 14)
    assert_share(summary.rejection[0], law.sf(critical) + (law.cdf(-critical) if side == "two" else 0), 20_000)
    assert summary.rejection[0] == summary.rejection[1]


def test_the_bootstrap_t_test_is_students_under_the_normal_model():
    """There (t* - t) / se* has Student's law exactly."""
    rows = run(
        method=["t_test", "bootstrap_t"], scheme="parametric", n=5, B=9999, null_value=0.3, experiments=12
    ).experiments
    for drawn, exact in rows.pivot(index="experiment", columns="method", values="p").to_numpy():
        assert_share((drawn * 10_000 - 1) / 9999, exact, 9999)


@pytest.mark.parametrize("side", ALTERNATIVES)
def test_the_equal_tailed_bootstrap_t_test_rejects_where_its_interval_does(side):
    method = {"bootstrap_t": {"symmetric": False}, "studentized": None}
    result = run(population="exponential", method=method, B=199, side=side, null_value=1.2, experiments=500)
    paired = result.compare("studentized")
    assert result.summary.rejection.min() > 0
    assert (paired.rejection_difference.item(), paired.rejection_difference_mcse.item()) == (0, 0)


@pytest.mark.ci
def test_units_do_not_move_a_p_value():
    def p_values(scale, shift):
        def population(n, rng):
            return {"x": shift + scale * rng.poisson(2, n), "arm": np.arange(n) % 2}

        keys = {"statistic": "mean_difference", "method": ["t_test", "permutation", "bootstrap_t"], "null_value": scale}
        return run(population={"own": {"call": population, "group": "arm"}}, **keys, n=14).experiments.p

    for scale, shift in ((1e-9, 0), (1e9, 0), (0.1, 1e5)):
        np.testing.assert_allclose(p_values(scale, shift), p_values(1, 0), rtol=1e-6, atol=1e-8)
