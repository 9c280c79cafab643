"""Paired differences against SciPy and statsmodels."""

import numpy as np
import pytest
from helpers import run
from scipy import stats
from statsmodels.stats.multitest import multipletests

import covsim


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


@pytest.mark.parametrize(("by", "baseline"), [("B", 19), ("scheme", "case"), ("statistic", "mean")])
def test_cells_are_paired_along_any_axis_that_shares_samples(by, baseline):
    result = run(statistic=["mean", "median"], method="percentile", scheme=["case", "smoothed"], B=[19, 99])
    table, summary = result.compare(baseline, by=by), result.summary
    others, bases = summary[summary[by] != baseline], summary[summary[by] == baseline]
    assert table[by].tolist() == others[by].tolist()
    np.testing.assert_allclose(table.width_difference, others.width.to_numpy() - bases.width.to_numpy())
    with pytest.raises(covsim.InputError, match="the samples differ"):
        result.compare(10, by="n")


def test_failures_of_one_method_do_not_make_the_other_seem_less_precise():
    def frail(x):
        return {"estimate": np.nan if abs(x.mean()) > 0.3 else x[::-1].sum() / len(x)}

    result = run(method={"sound": lambda x: {"estimate": x.mean()}, "frail": frail}, experiments=400)
    row = result.compare("sound").iloc[0]
    assert (row.relative_precision, row.mse_difference) == pytest.approx((0, 0), abs=1e-12)
    assert np.isnan(row.mse_p)
    assert "which these figures leave out" in result._repr_html_()
    assert "Least mean squared error" not in result._repr_html_()


def test_a_methods_own_true_or_false_takes_the_exact_test():
    methods = {"never": lambda x: {"stops": False}, "rarely": lambda x: {"stops": x[0] > 1.7}}
    result = covsim.run(population="normal", method=methods, n=5, experiments=100)
    stops = round(100 * result.summary.stops[1])
    assert result.compare("never").stops_p.item() == pytest.approx(stats.binomtest(stops, stops).pvalue)
