"""The measures against their definitions."""

import numpy as np
import pandas as pd
import pytest
from helpers import Z, run
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

import covsim
from covsim import methods
from covsim.contracts import Limits
from covsim.results import store
from covsim.results.measures import measure
from covsim.results.reducers import Average, Share


def test_measures_against_pandas(monkeypatch):
    monkeypatch.setattr(store, "BLOCK", 50)  # so that blocks must be merged
    result = run(population="exponential", method="basic", n=5, level=0.9, experiments=3000, null_value=0.5)
    row, rows = result.summary.iloc[0], result.experiments
    width, error = rows.high - rows.low, rows.estimate - 1
    score = width + 20 * ((rows.low - 1).clip(0) + (1 - rows.high).clip(0))
    centre = rows.estimate.mean()
    shares = {
        "coverage": (rows.low <= 1) & (rows.high >= 1),
        "too_low": rows.high < 1,
        "too_high": rows.low > 1,
        "illegal": rows.low < 0,
        "rejection": (rows.low > 0.5) | (rows.high < 0.5),
        "coverage_unbiased": (rows.low <= centre) & (rows.high >= centre),
    }
    for name, mask in shares.items():
        assert (row[name], row[f"{name}_mcse"]) == pytest.approx((mask.mean(), mask.sem(ddof=0))), name
    for name, values in {"width": width, "interval_score": score, "bias": error, "mse": error**2}.items():
        assert (row[name], row[f"{name}_mcse"]) == pytest.approx((values.mean(), values.sem())), name
    assert (row.width_median, row.empirical_se) == pytest.approx((width.median(), error.std()))
    assert (row.coverage_low, row.coverage_high) == pytest.approx(
        proportion_confint(shares["coverage"].sum(), 3000, method="wilson")
    )
    assert abs(row.bootstrap_se - np.sqrt(4 / 25)) < Z * row.bootstrap_se_mcse
    assert abs(row.bootstrap_bias) < Z * row.bootstrap_bias_mcse


def test_summary_columns_and_a_method_that_does_not_resample_appears_once():
    summary = run(method=["t", "bca"], B=[9, 19]).summary
    assert " ".join(summary.columns[:20]) == (
        "population statistic term n scheme B method level truth experiments failed coverage coverage_mcse "
        "too_low too_high width width_mcse width_median illegal degenerate"
    )
    assert summary.B.isna().tolist() == summary.scheme.isna().tolist() == [True, False, False]


def test_an_infinite_interval_leaves_the_median_width_finite():
    row = run(population={"poisson": {"mean": 2}}, method="studentized", n=6, experiments=500).summary.iloc[0]
    assert row.width == np.inf
    assert np.isfinite(row.width_median)


@pytest.fixture
def new_measures(own_measures):
    @measure(Average, ("low",))
    def lower_margin(scores):
        """How far the lower limit lies under the truth."""
        return scores.truth - scores["low"]

    @measure(Share, ("p",), table="main")
    def small_p(scores):
        """The share of p-values under a tenth."""
        return scores["p"] < 0.1


@pytest.mark.ci
def test_a_new_measure_is_in_the_summary_the_comparison_and_the_report(new_measures, here):
    result = run(method=["t", "z"], experiments=300, out="out")
    margins = -result.experiments.pivot(index="experiment", columns="method", values="low")
    np.testing.assert_allclose(result.summary.lower_margin, margins.mean())
    np.testing.assert_allclose(result.summary.lower_margin_mcse, margins.sem())
    (paired,) = result.compare("t").itertuples()
    assert paired.lower_margin_difference == pytest.approx((margins.z - margins.t).mean())
    assert paired.lower_margin_p == pytest.approx(stats.ttest_rel(margins.z, margins.t).pvalue, rel=1e-6, abs=0)
    assert "lower margin" in pd.read_csv(here / "out/tables/further.csv")
    assert "How far the lower limit lies under the truth." in (here / "out/report.html").read_text()
    assert "small_p" not in result.summary


class WithP(methods.T):
    def limits(self, evidence, levels):
        limits = super().limits(evidence, levels)
        return Limits(limits.low, limits.high, p=2 * stats.t.sf(np.abs(evidence.estimate / evidence.se), 9))


def test_a_measure_exists_wherever_its_inputs_do(new_measures):
    result = run(method=["t", WithP()], level=0.9, experiments=500)
    without, with_p = result.summary.itertuples()
    assert np.isnan(without.small_p)
    assert with_p.small_p == pytest.approx(1 - with_p.coverage)
    assert "small p %" in repr(result)


NEW = ["relative_bias", "rmse", "model_se", "model_se_error", "mean_estimate", "median_estimate", "rejection", "steps"]
PAIRED = ["bias_difference", "mse_difference", "rejection_difference", "relative_precision"]


def scored_estimators(rng, count):
    """Skewed estimates whose se goes with them, where the normal-theory errors would be wrong."""
    x = rng.exponential(size=(count, 12))
    parts = {
        "mean": (x.mean(axis=1), stats.sem(x, axis=1)),
        "scaled": (1.3 * np.median(x, axis=1), 0.4 * x.std(axis=1)),
    }
    rows = pd.concat(
        pd.DataFrame({"method": name, "estimate": b, "se": se, "k": x[:, 0]}) for name, (b, se) in parts.items()
    )
    return rows, covsim.score(rows, truth=1, null_value=0.5, column={"steps": "k"})


def test_estimators_measures_against_their_definitions(rng):
    rows, result = scored_estimators(rng, 500)
    own, other = (rows[rows.method == name] for name in ("mean", "scaled"))
    model_se = np.sqrt(np.mean(own.se**2))
    expected = [
        own.estimate.mean() - 1,
        np.sqrt(np.mean((own.estimate - 1) ** 2)),
        model_se,
        model_se / own.estimate.std() - 1,
    ]
    expected += [
        own.estimate.mean(),
        own.estimate.median(),
        np.mean(abs(own.estimate - 0.5) > stats.norm.ppf(0.975) * own.se),
        own.k.mean(),
    ]
    np.testing.assert_allclose(result.summary.loc[0, NEW].astype(float), expected)
    paired = result.compare("mean").iloc[0]
    assert paired.relative_precision == pytest.approx(own.estimate.var() / other.estimate.var() - 1)
    assert paired.bias_p == pytest.approx(stats.ttest_rel(other.estimate, own.estimate).pvalue)


def test_for_normal_estimates_the_errors_are_those_of_morris_white_and_crowther(rng):
    R, (first, noise) = 100_000, rng.normal(size=(2, 100_000))
    second, se = 1.2 * (0.8 * first + 0.6 * noise), np.sqrt(rng.chisquare(20, R) / 20)
    rows = {"method": np.repeat(["a", "b"], R), "estimate": np.append(first, second), "se": np.tile(se, 2)}
    result = covsim.score(rows, truth=0)
    row = result.summary.iloc[0]
    assert row.model_se_mcse == pytest.approx(np.sqrt(0.1 / (4 * R)), rel=0.03)
    assert row.model_se_error_mcse == pytest.approx(np.sqrt(0.1 / (4 * R) + 1 / (2 * (R - 1))), rel=0.03)
    assert result.compare("a").relative_precision_mcse.item() == pytest.approx(
        2 / 1.2**2 * np.sqrt(0.36 / (R - 1)), rel=0.03
    )


@pytest.mark.ci
def test_over_200_seeds_each_new_measure_spreads_as_its_error_says():
    results = [scored_estimators(np.random.default_rng(seed), 1000)[1] for seed in range(200)]
    rows = pd.DataFrame([{**one.summary.iloc[0], **one.compare("mean").iloc[0]} for one in results])
    ratios = {name: rows[name].std() / np.sqrt(np.mean(rows[f"{name}_mcse"] ** 2)) for name in (*NEW, *PAIRED)}
    print({name: round(ratio, 2) for name, ratio in ratios.items()})
    assert all(abs(ratio - 1) < Z / np.sqrt(2 * 199) for ratio in ratios.values()), ratios
