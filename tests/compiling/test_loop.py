"""Compiled code gives the plain call's value, or leaves the resample to it; and says why it cannot compile."""

import math
import warnings
from typing import NamedTuple

import analysts
import numba
import numpy as np
import pytest
from scipy import stats

from covsim.compiling.loop import Loop
from covsim.compiling.obstacle import Obstacle
from covsim.usercode import as_terms

RNG = np.random.default_rng(1)
TOTALS, TALLY, WEIGHTS = np.zeros(12), [0], np.arange(12.0)


def plainly(function, *columns, **parameters):
    """NaN where it raises or warns."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        try:
            return as_terms(function(*(column.copy() for column in columns), **parameters), "it returned")
        except Exception:
            return None


def share_compiled(function, columns, **parameters):
    """Of 400 resamples, having checked each against the plain call."""
    n = len(columns[0])
    rows = RNG.integers(n, size=(400, n), dtype=np.int32)
    rows[:n] = np.arange(n)[:, None]  # constant ones
    rows[n : 2 * n] %= 2
    plain = [plainly(function, *(column[one] for column in columns), **parameters) for one in rows]
    samples = [column[None] for column in columns]
    loop = Loop(function, samples, parameters, False, tuple(next(filter(None, plain))))
    values = loop(samples, parameters, rows, len(rows))
    is_given = np.isfinite(values).all(axis=1)
    for at in np.flatnonzero(is_given):
        assert plain[at], f"the plain call raises or warns on {[column[rows[at]] for column in columns]}"
        np.testing.assert_allclose(values[at], list(plain[at].values()), rtol=1e-11, atol=1e-13)
    return is_given.mean()


@pytest.mark.ci
@pytest.mark.parametrize("function", analysts.OF_ONE_COLUMN[:-1] + analysts.OF_TWO_COLUMNS)
def test_what_analysts_write(function):
    columns = RNG.lognormal(size=(1 + (function in analysts.OF_TWO_COLUMNS), 30)).round(1) + 0.1
    assert share_compiled(function, columns) > 0.8


class Ends(NamedTuple):
    low: float
    high: float


def over_its_mean(x):
    return np.mean(x > x.mean()), x.std() == 0


def out_of_range(x):
    return x[int(x.sum() * 4)]


def writes_out_of_range(x):
    x[int(x.sum() * 4) ** 8] = 1
    return x.sum()


def taken_out_of_range(x):
    return x[(x * 60).astype(int)].sum() if x[0] > 0.15 else x[x[: 12 - int(x[1] > 0.15)] > 0].sum()


def from_a_list(x):
    return [v for v in x if v > 0.15][5]


def wraps_around(x):
    product = 1
    for value in x:
        product *= 1 + int(value * 500)
    return product % 1000


def negative_power(x):
    return 2 ** (int(x[0] * 10) - 1)


def perhaps_unset(x):
    for value in x[:3]:
        if value > 0.25:
            found = value
    return found


def warns_on_the_way(x):
    return np.exp(-1 / x[:2]).sum()


def warns_in_vain(x):
    mean = x[x > 0.25].mean()
    return mean if x.max() > 0.25 else 0.0


def keeps_quiet(x):
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = x[0] / x[1]
    return np.nan_to_num(ratio, posinf=9.0) if x[2] > 0 else min(ratio, 5)


def python_raises(x):
    return min(1.0, math.log(x[0]) ** 2) + 1 / (1 + 1 / float(x[1]))


def raises(x):
    if x[0] == 0:
        raise ValueError(f"{x} starts with {x[0]}")
    assert x[1] > 0, "so does the rest"
    return x.mean()


def adds_truths(x):
    return (x[0] > 0.15) + (x[1] > 0.15)


def overlaps(x):
    x[1:] -= x[:-1]
    x[x < 0] = 0
    x.sort()
    return Ends(x[0], x[-1])


def rounds(x):
    return dict(python=round(float(x[0]) + 0.05 * (x[1] > 0), 1), whole=round(x[2] * 5))  # noqa: C408


def with_parameters(x, centre=np.median, *, cuts, kind="mean"):
    def distance(value):
        return abs(value - centre(x))

    reach = np.array([distance(cut) for cut in np.quantile(x, cuts)])
    return (reach.mean() if kind == "mean" else float("nan")) + WEIGHTS @ x


def converges(x):
    guess = 1.0
    while abs(guess * guess - x[0] + 0.05) > 1e-9 and x[0] > 0:
        guess = (guess + (x[0] - 0.05) / guess) / 2
    return guess


TRICKY = [
    over_its_mean, out_of_range, taken_out_of_range, from_a_list, wraps_around, negative_power, perhaps_unset,
    warns_in_vain, keeps_quiet, warns_on_the_way, python_raises, raises, adds_truths, overlaps, rounds, converges,
]  # fmt: skip
TIED = np.array([[0, 0.1, 0.1, 0.1, 0.2, 0.2, 0.2, 0.3, 0.3, 0.3, 0.7, 0]])


@pytest.mark.parametrize("function", TRICKY)
@pytest.mark.ci
def test_where_numba_would_differ(function):
    assert share_compiled(function, TIED) > 0.05


def test_writing_out_of_range_is_stopped():
    assert share_compiled(writes_out_of_range, TIED) < 0.1


@pytest.mark.ci
def test_parameters_defaults_and_inner_functions():
    assert share_compiled(with_parameters, TIED, cuts=[0.1, 0.9]) == 1


def test_an_endless_loop_is_left_to_the_plain_call():
    def endless(x):
        while x[0] > 0:
            x[1] = 0
        return 1

    loop = Loop(endless, [TIED], {}, False, ("value",))
    np.testing.assert_array_equal(loop([TIED], {}, np.array([[0, 0], [1, 1]]), 2), [[1], [np.nan]])


def counting():
    calls = 0

    def counted(x):
        nonlocal calls
        calls += 1
        return x.mean()

    return counted


def noisy(x):
    return x.mean() + np.random.normal()


def by_helper(x):
    return 2 * noisy(x)


def adds_to_a_global(x):
    totals = TOTALS
    totals += x
    return x.mean()


def tallies(x):
    TALLY[0] += 1
    return x.mean()


def catches(x):
    try:
        return x[20]
    except IndexError:
        return 0


def recursive(x):
    return x[0] if len(x) == 1 else recursive(x[1:])


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (by_helper, r"normal is not compiled, in test_loop.py line \d+: return x.mean\(\) \+ np.random.normal"),
        (counting(), "changes a variable of an outer function.*calls \\+= 1"),
        (adds_to_a_global, "numba cannot compile this.*adds_to_a_global"),
        (tallies, "TALLY"),
        (catches, "`try` is not compiled"),
        (recursive, "calls itself"),
        (lambda x: stats.skew(x), "skew is not compiled"),
        (lambda x: np.argsort(x)[0], 'only with kind="stable"'),
        (lambda x: np.quantile(x, 0.5, method="lower"), "numba cannot compile this.*lower"),
        (lambda x: print(x), "print is not compiled"),
    ],
)
def test_obstacles_name_their_line(function, message):
    with pytest.raises(Obstacle, match=message):
        Loop(function, [TIED], {}, False, ("value",))


def test_numba_is_unchanged_for_other_code():
    share_compiled(analysts.cv, TIED + 1)
    with pytest.raises(numba.TypingError):
        numba.njit(analysts.cv)(TIED[0])
