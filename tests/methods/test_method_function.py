"""A user's function as the method."""

import numpy as np
import pytest
from helpers import run
from scipy import stats

from covsim import methods


def test_a_method_is_handed_what_it_names():
    seen = {}

    def everything(data, statistic, estimate, replicates, jackknife, se, replicate_se, level, B, rng, own):
        seen.update(locals())
        return 0, 1

    run(method=methods.Function(everything, own=[1, 2]), experiments=1)
    assert seen["estimate"] == pytest.approx(seen["statistic"](seen["data"])) == pytest.approx(seen["jackknife"].mean())
    assert seen["se"] == pytest.approx(stats.sem(seen["data"]))
    assert (len(seen["replicates"]), len(seen["replicate_se"]), seen["B"], seen["level"], seen["own"]) == (
        99,
        99,
        99,
        0.95,
        [1, 2],
    )
    assert len(seen["rng"].spawn(2)) == 2


def own_bca(estimate, replicates, jackknife, level):
    z0 = stats.norm.ppf(np.mean(replicates < estimate) + np.mean(replicates == estimate) / 2)
    z = z0 + stats.norm.ppf([(1 - level) / 2, (1 + level) / 2])
    c = -stats.skew(jackknife) / (6 * np.sqrt(len(jackknife)))
    return np.quantile(replicates, stats.norm.cdf(z0 + z / (1 - c * z)), method="weibull")


def test_bca_as_a_users_function_equals_bca_experiment_by_experiment():
    rows = run(
        population="lognormal",
        statistic=["mean", "median", "sd"],
        method=["bca", own_bca],
        n=14,
        B=[99, 200],
        experiments=40,
    ).experiments
    ours, theirs = (rows[rows.method == name][["low", "high"]] for name in ("bca", "own_bca"))
    assert len(ours) == 240
    np.testing.assert_allclose(ours, theirs, rtol=1e-9)
