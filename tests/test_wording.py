"""Numbers as people read them."""

import numpy as np
import pytest

from covsim.wording import with_error


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ((0.93217, 0.0027, 100), "93.2 (0.3)"),
        ((0.93217, 0.0012, 100), "93.22 (0.12)"),
        ((12345.6, 230), "12300 (200)"),
        ((0.95, 0, 100), "95"),
        ((1.234e-9, 5e-12), "1.234 (0.005)e-9"),
        ((-0.0001, 0.3), "0.0 (0.3)"),
        ((np.inf, np.nan), "inf"),
        ((np.nan, np.nan), ""),
    ],
)
def test_digits_follow_the_error(arguments, expected):
    assert with_error(*arguments) == expected
