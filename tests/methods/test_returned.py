"""The shapes in which users return limits."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from helpers import run

import covsim


def test_limits_with_a_row_for_each_term_are_never_read_as_lows_and_highs():
    def as_frame(sample, level):
        return smf.ols("y ~ x", sample).fit().conf_int(1 - level)

    keys = {"population": "linear_model", "statistic": "ols", "n": 30, "experiments": 10}
    theirs = {"frame": as_frame, "pair": lambda sample, level: as_frame(sample, level).to_numpy().T}
    widths = run(**keys, method={"t": None} | theirs).summary.width.to_numpy().reshape(3, 2)
    np.testing.assert_allclose(widths[1:], [widths[0]] * 2)
    with pytest.raises(covsim.InputError, match="transpose"):
        run(**keys, method=lambda sample, level: as_frame(sample, level).to_numpy())
