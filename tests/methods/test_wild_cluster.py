"""The restricted wild cluster bootstrap, against wildboottest and against refitting."""

import itertools

import numpy as np
import pytest
import statsmodels.api as sm
from helpers import assert_share, run


def clusters(n, rng):
    cluster = np.repeat(np.arange(n), rng.integers(3, 9, n))
    x, z = rng.normal(size=(2, n))[:, cluster] + rng.normal(size=(2, len(cluster)))
    order = rng.permutation(len(cluster))
    return {"x": x[order], "z": z[order], "y": (0.3 * x + z + rng.normal(size=len(x)))[order], "g": cluster[order]}


def study(n, **keys):
    population = {"own": {"call": clusters, "cluster": "g"}}
    keys = {"statistic": {"ols": {"formula": "y ~ x + z"}}, "method": "wild_cluster", "B": 999, "experiments": 4} | keys
    return run(population=population, n=n, **keys)


def refitted_p(sample, null_value, factors, sign):
    """By the definition: fit under the null, make each response, and fit it again."""
    g, design = sample.g.to_numpy(int), sm.add_constant(sample[["x", "z"]]).to_numpy()
    residuals = sm.OLS(sample.y - null_value * sample.x, design[:, [0, 2]]).fit().resid.to_numpy()
    responses = sample.y.to_numpy() - residuals + np.vstack([np.ones(g.max() + 1), factors])[:, g] * residuals
    solver = np.linalg.pinv(design)
    coefficients = responses @ solver.T
    scores = ((responses - coefficients @ design.T) * solver[1]) @ (g[:, None] == np.unique(g))
    t = sign((coefficients[:, 1] - null_value) / np.linalg.norm(scores, axis=1))
    return np.mean(t[1:] > t[0] + 1e-9)


@pytest.mark.parametrize(("side", "sign"), [("two", np.abs), ("lower", np.positive), ("upper", np.negative)])
def test_every_choice_of_signs_against_refitting(side, sign):
    result = study(7, side=side, null_value=0.2, terms="x")
    for replay in map(result.replay, range(4)):
        signs = np.array(list(itertools.product([-1, 1], repeat=7)))
        assert replay.outcomes["p"] == refitted_p(replay.sample, 0.2, signs, sign)


def test_webbs_weights_against_all_of_their_choices():
    result = study(5, method={"wild_cluster": {"weights": "webb"}}, terms="x", B=19_999)
    six = [sign * np.sqrt(square) for sign in (-1, 1) for square in (0.5, 1, 1.5)]
    for replay in map(result.replay, range(4)):
        exact = refitted_p(replay.sample, 0, np.array(list(itertools.product(six, repeat=5))), np.abs)
        assert_share((replay.outcomes["p"] * 20_000 - 1) / 19_999, exact, 19_999)


@pytest.mark.ci
def test_against_wildboottest():
    """Two choices of signs give back the sample's own t, and rounding decides whether wildboottest counts them."""
    from wildboottest.wildboottest import wildboottest

    result, gaps = study(9, experiments=10), []
    for replay in map(result.replay, range(10)):
        sample = replay.sample
        model = sm.OLS(sample.y, sm.add_constant(sample[["x", "z"]]))
        theirs = wildboottest(model, 999, sample.g.astype(int), "x", parallel=False, show=False)["p-value"].item()
        gaps.append((theirs - replay.outcomes["p"]["x"]) * 2**9)
    print(gaps)
    assert set(gaps) <= {0, 2}
    assert 0 in gaps
