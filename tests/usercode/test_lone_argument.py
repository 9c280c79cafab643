"""A function whose only argument has the name of one of several columns."""

import numpy as np
import pytest
from helpers import run

import covsim


def flagged(n, rng):
    return {"p": rng.random(n), "is_false": np.zeros(n)}


def share_of_small(p):
    return np.mean(p < 0.05)


def sorted_first(p):
    p.sort()  # which no DataFrame has
    return p[0]


@pytest.mark.parametrize("function", [share_of_small, sorted_first])
@pytest.mark.parametrize("role", ["statistic", "method"])
def test_one_that_is_written_for_the_column_is_refused(role, function):
    def as_method(p):
        return {"estimate": function(p)}

    keys = {"statistic": function, "method": "percentile"} if role == "statistic" else {"method": as_method}
    with pytest.raises(covsim.InputError, match=r"name another too, as in \w+\(p, is_false\)"):
        covsim.run(population=flagged, truth=0.05, n=20, experiments=10, **keys)


@pytest.mark.parametrize(
    ("function", "truth"),
    [
        (lambda x: x.x.mean(), 0),
        (lambda x: np.asarray(x)[:, 0].mean(), 0),
        (lambda x: x.mean(axis=0), {"x": 0, "y": 0}),
        (lambda x: len(x), 10),
    ],
)
def test_a_statistic_that_is_written_for_the_table_gets_it(function, truth):
    keys = {"population": "bivariate_normal", "method": "percentile", "truth": truth, "experiments": 5}
    found, expected = (run(**keys, statistic=one) for one in (function, lambda sample: function(sample)))
    assert found.experiments.estimate.tolist() == expected.experiments.estimate.tolist()


def test_a_method_that_is_written_for_the_table_gets_it():
    def fisher(x):
        return np.tanh(np.arctanh(x.corr().iloc[0, 1]) + np.array([-1.96, 1.96]) / np.sqrt(len(x) - 3))

    result = run(population="bivariate_normal", statistic="correlation", method=[fisher, "fisher_z"], experiments=20)
    assert result.summary.width[0] == pytest.approx(result.summary.width[1], rel=1e-4)


def test_so_is_it_for_the_users_own_data():
    with pytest.raises(covsim.InputError, match="name another too"):
        covsim.interval(flagged(20, np.random.default_rng(1)), statistic=share_of_small)
