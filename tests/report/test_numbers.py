"""Columns of numbers."""

import re

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from covsim.report.numbers import percentages, plain, with_errors

VALUES = st.lists(st.floats(-1e6, 1e6).map(lambda x: round(x, 4)), min_size=1, max_size=8)


def decimals_in(texts):
    return {len(number.partition(".")[2]) for text in texts for number in re.findall(r"[\d.]+", text)}


@given(VALUES, st.floats(1e-4, 100))
def test_a_column_has_one_number_of_decimals_and_reads_back(values, error):
    shares = [value / 1e6 for value in values]
    errors = [error * (1 + at) for at in range(len(values))]
    columns = [(plain(values), values), (with_errors(values, errors), values)]
    for texts, meant in [*columns, (percentages(shares, [0.003] * len(shares)), [100 * x for x in shares])]:
        (decimals,) = decimals_in(texts)
        assert not any("," in text or re.match(r"-0\.?0*( |$)", text) for text in texts)
        np.testing.assert_allclose([float(text.split()[0]) for text in texts], meant, atol=0.5001 * 10.0**-decimals)


def test_what_is_out_of_scale_keeps_its_digits():
    assert with_errors([1.5, 2e13, np.inf, np.nan], [0.03, 3e12, np.nan, np.nan]) == [
        "1.50 (0.03)",
        "2.0 (0.3)e13",
        "inf",
        "",
    ]
    assert with_errors([1.5e-9, 2.5e-9], [3e-11, 3e-11]) == ["1.50 (0.03)e-9", "2.50 (0.03)e-9"]
    assert with_errors([0.0012, 520.0], [0.0002, 4.0]) == ["0.0012 (0.0002)", "520.0000 (4.0000)"]
    assert with_errors([500.0, 600.0, 2e-7], [4.0, 4.0, 3e-8])[2] == "2.0 (0.3)e-7"
