"""One bootstrap gives limits only where it has variation, and resamples enough."""

import numpy as np
import pandas as pd
import pytest

import covsim


@pytest.fixture
def pairs(rng):
    return pd.DataFrame({"pair": np.repeat(range(20), 2), "arm": ["a", "b"] * 20, "cost": rng.normal(size=40)})


@pytest.mark.parametrize("keys", [{"group": "arm", "statistic": "mean_difference"}, {}])
def test_strata_of_one_pair_are_refused(pairs, keys):
    with pytest.raises(covsim.InputError, match="cluster="):
        covsim.interval(pairs, column="cost", strata="pair", **keys)


def test_pairs_as_clusters_have_the_error_of_their_differences(pairs):
    keys = {"group": "arm", "statistic": "mean_difference", "method": "normal", "B": 20_000}
    (se,) = covsim.interval(pairs, column="cost", cluster="pair", **keys).se
    differences = np.diff(pairs.cost)[::2]
    assert se == pytest.approx(differences.std() / np.sqrt(20), rel=4 / np.sqrt(2 * 20_000))


@pytest.mark.parametrize("method", ["percentile", "basic", "studentized", "bca", "expanded"])
def test_no_limits_where_B_cannot_reach_the_tail(method, rng):
    table = covsim.interval(rng.normal(size=40), method=[method, "t"], B=199, level=[0.9, 0.999])
    short = (table.method == method) & (table.level == 0.999)
    assert table.low.isna().tolist() == table.high.isna().tolist() == short.tolist()
    assert "B=199 cannot reach the tail; it needs B=" in table.failure[short].item()


def test_the_B_that_is_named_is_the_least_that_will_do(rng):
    x = rng.normal(size=40)
    table = covsim.interval(x, method="percentile", B=[1998, 1999], level=0.999)
    assert "needs B=1999" in table.failure[0]
    assert table.low.isna().tolist() == [True, False]


@pytest.mark.ci
def test_left_to_itself_it_takes_enough_resamples(rng):
    x = rng.lognormal(size=40)
    usual, far = (covsim.interval(x, method=["percentile", "bca"], level=level) for level in (0.95, 0.999))
    assert usual.B.tolist() == [1999, 1999]
    assert far.B.min() >= 19_999
    assert far.failure.isna().all()


@pytest.mark.parametrize(("keys", "cause"), [({"cluster": "site"}, "2 clusters on average"), ({}, "3 rows on average")])
def test_strata_too_small_to_show_their_variance_are_refused(keys, cause, rng):
    data = pd.DataFrame({"site": np.arange(60) // 3, "y": rng.normal(size=60)})
    with pytest.raises(covsim.InputError, match=cause):
        covsim.interval(data.assign(region=data.site // (2 if keys else 1)), column="y", strata="region", **keys)


def test_a_formula_for_independent_rows_cannot_stand_in_for_clusters(pairs):
    with pytest.raises(covsim.InputError, match="rows count as independent for t"):
        covsim.interval(pairs, column="cost", cluster="pair", method="t")
    with pytest.warns(UserWarning, match="rows count as independent for t"):
        covsim.interval(pairs, column="cost", cluster="pair", method=["t", "expanded"])
