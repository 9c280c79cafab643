"""Each experiment must get a sample of its own, and the same one whenever it is run."""

import itertools
import random

import numpy as np
import pytest
from helpers import assert_share, run
from scipy import stats

import covsim

OWN = np.random.default_rng(0)
COUNTER = itertools.count()


def seeds_numpy(n, rng):
    np.random.seed(1)
    return np.random.normal(size=n)


def seeds_python(n, rng):
    random.seed(1)
    return [random.gauss(0, 1) for _ in range(n)]


def seeds_one_part(n, rng):
    np.random.seed(1)
    return rng.normal(size=n) + np.random.normal(size=n)


@pytest.mark.parametrize(
    ("population", "cause"),
    [
        (seeds_numpy, "calls np.random.seed"),
        (seeds_python, "calls random.seed"),
        (seeds_one_part, "calls np.random.seed"),
        (lambda n, rng: np.random.default_rng(1).normal(size=n), "same sample"),
        (lambda n, rng: np.random.default_rng(1).integers(2, size=n), "same sample"),
        (lambda n, rng: stats.norm.rvs(size=n, random_state=1), "same sample"),
        (lambda n, rng: OWN.normal(size=n), "not repeatable"),
        (lambda n, rng: OWN.random(n) < 0.01, "not repeatable|same sample"),
        (lambda n, rng: np.random.default_rng().normal(size=n), "not repeatable"),
        (lambda n, rng: rng.normal(size=n) + next(COUNTER), "not repeatable"),
    ],
)
def test_a_population_that_does_not_follow_from_rng_is_stopped(population, cause):
    with pytest.raises(covsim.InputError, match=f"({cause}).*Draw from the `rng`"):
        run(population=population, truth=0)


@pytest.mark.parametrize(
    "population",
    [
        lambda n, rng: np.random.normal(size=n),
        lambda n, rng: stats.norm.rvs(size=n),
        lambda n, rng: np.random.default_rng(rng.integers(2**32)).normal(size=n),
        lambda n, rng: rng.spawn(1)[0].normal(size=n),
        lambda n, rng: np.random.seed(rng.integers(2**32)) or np.random.normal(size=n),
    ],
)
def test_other_ways_to_draw_give_samples_of_their_own(population):
    result = run(population=population, truth=0, experiments=1000)
    assert result.experiments.estimate.nunique() == 1000
    assert_share(result.summary.coverage[0], 0.95, 1000)


@pytest.mark.parametrize("chance", [0.01, 1e-7])
def test_a_rare_event_may_give_equal_samples(chance):
    result = run(population=lambda n, rng: rng.random(n) < chance, truth=chance, experiments=2000)
    assert_share((result.experiments.estimate == 0).mean(), (1 - chance) ** 10, 2000)


def test_a_fixed_design_is_allowed_and_noted():
    def fixed_x(n, rng):
        x = np.random.default_rng(1).normal(size=n)
        return {"x": x, "y": x + rng.normal(size=n)}

    assert "x is the same in every sample" in str(run(population=fixed_x, statistic="ols", truth=[0, 1]))


@pytest.mark.parametrize(
    ("population", "remark"),
    [
        (lambda n, rng: np.random.default_rng(rng.integers(100)).normal(size=n), "whole samples repeat"),
        (lambda n, rng: rng.permutation(np.random.default_rng(1).normal(size=n)), "10 values of x are in every"),
        (lambda n, rng: np.append(stats.norm.rvs(size=4, random_state=1), rng.normal(size=n - 4)), "4 values of x"),
    ],
)
def test_what_may_be_a_partly_fixed_seed_is_noted(population, remark):
    assert remark in " ".join(run(population=population, truth=0).manifest.notes)
