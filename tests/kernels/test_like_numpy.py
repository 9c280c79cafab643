"""Each stand-in against NumPy's own function: to the bit, where a comparison could turn on it."""

import numpy as np
import pytest

from covsim.kernels import like_numpy

SIZES = [*range(1, 40), 127, 128, 129, 255, 257, 500, 1031, 9000]


def arrays():
    rng = np.random.default_rng(1)
    for n in SIZES:
        yield rng.lognormal(size=n)
        yield rng.integers(4, size=n) / 10


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        *((name, ()) for name in ("sum", "mean", "var", "std", "min", "max", "ptp", "median", "sort", "unique")),
        *((name, ()) for name in ("nansum", "nanmean", "nanmedian")),
        ("quantile", (0.3,)),
        ("percentile", (np.array([0, 2.5, 25, 50, 90, 100]),)),
        ("round", (2,)),
        ("clip", (0.1, 1.5)),
    ],
)
def test_the_very_bits(name, arguments):
    for x in arrays():
        np.testing.assert_array_equal(getattr(like_numpy, name)(x, *arguments), getattr(np, name)(x, *arguments))


@pytest.mark.ci
def test_of_two_columns_to_rounding():
    rng = np.random.default_rng(2)
    for n in SIZES[2:]:
        x, y = rng.lognormal(size=(2, n))
        np.testing.assert_allclose(like_numpy.corrcoef(x, y), np.corrcoef(x, y), rtol=0, atol=1e-14)
        np.testing.assert_allclose(like_numpy.polyfit(x, y, 1), np.polyfit(x, y, 1), rtol=0, atol=1e-12)
        assert like_numpy.average(x, None, y) == np.average(x, weights=y)


def test_a_missing_value_is_left_to_the_plain_call():
    for function in (like_numpy.sort, like_numpy.median, like_numpy.max):
        with pytest.raises(ArithmeticError):
            function(np.array([1, np.nan, 0]))
