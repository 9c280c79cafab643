"""Other libraries' intervals as methods."""

import numpy as np
import pytest
from helpers import run

from covsim import adapters


@pytest.mark.parametrize("adapter", [adapters.scipy, adapters.arch, adapters.resample])
@pytest.mark.parametrize(("population", "statistic"), [("gamma", "mean"), ("bivariate_normal", "correlation")])
def test_adapters_give_about_our_limits(adapter, population, statistic):
    rows = run(
        population=population, statistic=statistic, method=["bca", adapter], n=30, B=2999, level=0.8, experiments=1
    ).experiments
    # At this level and B a limit's Monte Carlo error is about 1.5% of the width.
    np.testing.assert_allclose(
        rows.loc[0, ["low", "high"]].astype(float),
        rows.loc[1, ["low", "high"]].astype(float),
        atol=0.1 * (rows.high[0] - rows.low[0]),
    )
