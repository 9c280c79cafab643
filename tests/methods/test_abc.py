"""ABC against R's boot."""

import numpy as np
import pytest
from helpers import evidence_of, limits_of
from hours_data import HOURS, MEAN

from covsim import methods, statistics

CITY = {"x": [143, 104, 69, 260, 75, 63, 50, 48, 111, 50], "u": [138, 93, 61, 179, 48, 37, 29, 23, 30, 2]}


@pytest.mark.parametrize(
    ("statistic", "data", "level", "expected"),
    [
        (MEAN, HOURS, 0.95, (57.64057932979437027, 227.07286553930785544)),
        (statistics.Sd(ddof=0), HOURS, 0.9, (68.67827051966634144, 205.27630579985125792)),
        (statistics.RatioOfMeans(), CITY, 0.95, (1.26182415161716421, 2.07808503786910581)),
        (statistics.Correlation(), CITY, 0.95, (np.nan, np.nan)),  # R's lower limit is NaN too
    ],
)
def test_abc_against_r(statistic, data, level, expected):
    # R differentiates numerically, which is good to six digits.
    np.testing.assert_allclose(limits_of(methods.Abc(), evidence_of(statistic, data), level), expected, rtol=2e-6)
