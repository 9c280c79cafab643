"""Paired differences against SciPy and statsmodels."""

import numpy as np
import pytest
from helpers import run
from scipy import stats
from statsmodels.stats.multitest import multipletests


def test_compare_against_scipy_and_statsmodels():
    result = run(population="lognormal", method=["t", "percentile", "bca"], experiments=2000)
    table, rows = result.compare(baseline="percentile").set_index("method"), result.experiments
    rows = rows.assign(width=rows.high - rows.low, hit=(rows.low <= np.exp(0.5)) & (rows.high >= np.exp(0.5)))
    width, hit = (rows.pivot(index="experiment", columns="method", values=name) * 1.0 for name in ("width", "hit"))
    gained = hit.bca - hit.percentile
    assert table.coverage_difference["bca"] == pytest.approx(gained.mean())
    assert table.coverage_p["bca"] == pytest.approx(
        stats.binomtest(int((gained > 0).sum()), int((gained != 0).sum())).pvalue
    )
    assert table.width_difference_mcse["t"] == pytest.approx((width.t - width.percentile).sem())
    assert table.width_p["bca"] == pytest.approx(stats.ttest_rel(width.bca, width.percentile).pvalue, rel=1e-6)
    raw, adjusted = (table.filter(regex=f"_p{end}$").to_numpy().ravel() for end in ("", "_holm"))
    assert np.isnan(raw).sum() == 4  # the methods share their estimate, so bias and mse are not tested
    np.testing.assert_allclose(adjusted[~np.isnan(raw)], multipletests(raw[~np.isnan(raw)], method="holm")[1])
