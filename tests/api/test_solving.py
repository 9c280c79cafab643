"""`covsim.solve`."""

import numpy as np
import pandas as pd
import pytest
from helpers import RARE, command
from scipy import optimize, special, stats
from statsmodels.stats.power import TTestIndPower, TTestPower

import covsim

POWER = {"statistic": "mean", "method": "t_test", "target": {"rejection": 0.8}, "workers": 1}


def assert_near(row, exact):
    """Within twice its 95% limits' reach, which right code misses once in 10,000."""
    assert abs(row.solution - exact) <= row.solution_high - row.solution_low, row


def test_each_cell_has_its_own_n_whatever_the_others_are():
    found = covsim.solve(population={"normal": {"mean": [0.2, 0.4, 0]}}, between=(10, 1000), **POWER)
    for row in found.head(2).itertuples():
        assert_near(row, TTestPower().solve_power(row.mean, alpha=0.05, power=0.8))
    assert "under the target throughout" in found.reason[2]
    alone = covsim.solve(population={"normal": {"mean": [0.4]}}, between=(10, 1000), **POWER)
    assert alone.loc[0, "solution":"experiments"].tolist() == found.loc[1, "solution":"experiments"].tolist()


def test_a_parameter_of_the_population():
    (row,) = covsim.solve(population="normal", n=20, vary="mean", between=(0, 3), **POWER).itertuples()
    assert_near(row, TTestPower().solve_power(nobs=20, alpha=0.05, power=0.8))


def test_a_mean_and_a_measure_of_ones_own():
    exact = optimize.brentq(
        lambda n: 2 * stats.t.ppf(0.975, n - 1) * stats.chi.mean(n - 1) / np.sqrt(n * (n - 1)) - 0.5, 5, 99
    )
    keys = {"population": "normal", "statistic": "mean", "method": "t", "between": (5, 500), "workers": 1}
    for name in ("width", "own"):
        (row,) = covsim.solve(**keys, measure={"own": lambda low, high: high - low}, target={name: 0.5}).itertuples()
        assert_near(row, exact)


def test_the_number_of_resamples():
    """The extremes of B replicates hold the truth with the chance (B - 1) / (B + 1), where the bootstrap is exact."""
    keys = {"population": "normal", "statistic": "mean", "scheme": "parametric", "n": 5, "level": 0.999, "workers": 1}
    found = covsim.solve(
        **keys, method=["studentized", "t"], vary="B", between=(2, 200), target={"coverage": 0.87}, tolerance=0.1
    )
    assert_near(found.iloc[0], 1.87 / 0.13)
    assert found.reason[1] == "it does not resample"


def shifted(n, rng):
    return rng.normal(0.3, 1, n)


def z_test(x):
    return {"p": 2 * special.ndtr(-abs(x.sum()) / np.sqrt(len(x)))}


@pytest.mark.ci
def test_it_stores_and_resumes_like_a_run(here, computed, no_report):
    keys = {"population": shifted, "method": z_test, "between": (10, 500), "target": {"rejection": 0.8}, "workers": 1}
    first = covsim.solve(**keys, tolerance=0.06, out="out")
    spent = computed()
    assert spent == first.experiments.item()
    pd.testing.assert_frame_equal(covsim.solve(**keys, tolerance=0.06, out="out", resume=True), first)
    assert computed() == 0
    covsim.solve(**keys, tolerance=0.06, out="out")  # the code may have changed, also for the values that came later
    assert computed() == spent
    loaded = covsim.load("out")
    assert loaded.summary.experiments.sum() == spent
    assert (
        loaded.replay(5, cell=3).outcomes["p"]
        == loaded.experiments.p[loaded.experiments.n == loaded.summary.n[3]].iloc[5]
    )


@pytest.mark.ci
def test_the_command(here):
    words = ["population=normal", "population.normal.mean=0.5", "statistic=mean", "method=t_test", "between=5,90"]
    done = command("solve", *words, "target.rejection=0.8")
    assert "The n at which rejection is 0.8" in done.stdout, done.stderr
    assert_near(pd.read_csv("outputs/study_solved/solutions.csv").iloc[0], 34)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"target": {"rejection": 80}}, "a share"),
        ({"target": {"rejections": 0.8}}, "Did you mean 'rejection'"),
        ({"between": (50, 10)}, "least and the greatest"),
        ({"between": (1, 10)}, "n=1 is not valid"),
        ({"n": 10}, "n has no meaning"),
        ({"vary": "mu", "n": 10}, "Unknown parameter"),
    ],
)
def test_slips_are_refused(keys, message):
    with pytest.raises(covsim.InputError, match=message):
        covsim.solve(**{"population": "normal", "between": (10, 100)} | POWER | keys)


@pytest.mark.slow
def test_over_100_seeds_its_limits_hold_the_exact_n():
    keys = {"population": {"normal": {"mean": 0.25}}, "between": (10, 1000), **POWER}
    found = pd.concat(covsim.solve(**keys, seed=seed) for seed in range(100))
    exact = np.ceil(TTestPower().solve_power(0.25, alpha=0.05, power=0.8))
    held = int(((found.solution_low <= exact) & (exact <= found.solution_high)).sum())
    print(f"{held} of 100 hold {exact}; experiments {np.percentile(found.experiments, [50, 95, 100])}")
    assert stats.binomtest(held, 100, 0.95, "less").pvalue > RARE


@pytest.mark.ci
def test_a_share_of_ones_own_is_solved_as_the_built_in_one_is():
    keys = {"population": shifted, "method": z_test, "between": (5, 2000), "workers": 1, "tolerance": 0.08}
    own = covsim.solve(**keys, measure={"small": lambda p: p <= 0.05}, target={"small": 0.9})
    pd.testing.assert_frame_equal(own, covsim.solve(**keys, target={"rejection": 0.9}))


@pytest.mark.ci
def test_a_groups_own_size_with_its_report(here):
    population = {"two_groups": {"second": {"mean": 0.7}, "n_first": 40}}
    keys = POWER | {"population": population, "statistic": "mean_difference", "tolerance": 0.1}
    (row,) = covsim.solve(**keys, vary="n_second", between=(10, 1000), out="out").itertuples()
    assert_near(row, 40 * TTestIndPower().solve_power(0.7, 40, 0.05, 0.8, ratio=None))
    assert (here / "out/figures/solution.png").exists()
