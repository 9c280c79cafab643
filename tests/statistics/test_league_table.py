"""League tables against the laws that they are drawn from."""

import numpy as np
import pandas as pd
import pytest
from helpers import RARE, Z, fit_to, run, sample_of
from scipy import stats

import covsim
from covsim import populations, statistics
from covsim.models.league import league_terms

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def test_league_terms_against_a_singular_value_decomposition(rng):
    effects = rng.normal(size=(9, 1)) + rng.normal(size=(9, 4))
    left, sizes, right = np.linalg.svd(effects - effects.mean(axis=0), full_matrices=False)
    sign = np.sign(right[0].sum())
    scores = sign * left[:, 0] * sizes[0]
    expected = [*sign * right[0], sizes[0] ** 2 / (sizes**2).sum(), *scores, *pd.Series(scores).rank(ascending=False)]
    np.testing.assert_allclose(league_terms(effects[None])[0], expected)
    np.testing.assert_allclose(league_terms(effects[None], -sign * right[0])[0, :4], -sign * right[0])


def test_a_league_table_of_very_many_patients_is_the_true_one():
    summary = run(
        population={"hospitals": {"hospitals": 5, "indicators": 3}},
        statistic={"league_table": {"formula": "~ age + severity"}},
        method=lambda estimate: (0, 1),
        n=100_000,
        experiments=2,
    ).summary
    assert summary.bias.abs().max() < 0.1
    assert summary["size"].sum() == 200_000


@pytest.mark.parametrize("within", [0, 0.5])
def test_the_joint_law_finds_the_correlations_of_effects_and_of_patients(within, rng):
    population = populations.Hospitals(hospitals=400, indicators=4, correlation=0.5, within=within)
    league = statistics.LeagueTable(formula="~ age + severity", group="hospital")
    fit = fit_to(league, sample_of(population, 20_000, rng))
    pairs = np.triu_indices(4, 1)
    of_effects, of_rows = ((root @ root.T)[pairs].mean() for root in fit.laws[0])
    # Each correlation of effects has an error of about 0.03, and that of rows is right to first order.
    assert of_effects == pytest.approx(np.corrcoef(population.truths.effects.T)[pairs].mean(), abs=Z * 0.02)
    assert of_rows == pytest.approx(within, abs=0.05)


def test_a_league_tables_resamples_keep_the_gaps_and_the_patients_correlation(rng):
    data = sample_of(populations.Hospitals(hospitals=50, indicators=2, sd=0.3, within=0.6), 5000, rng)
    analysis = covsim.analyse(data, group="hospital", statistic="league_table", B=39, workers=1)
    resample = analysis.resample(5)
    assert resample.isna().equals(data[resample.columns].isna())
    assert resample.y1.corr(resample.y2) == pytest.approx(data.y1.corr(data.y2), abs=Z * np.sqrt(2 / 3000))
    assert analysis.table.low.notna().all()


@pytest.mark.ci
def test_scores_and_the_variance_share_are_covered_where_resampling_patients_fails():
    summary = run(
        population={"hospitals": {"hospitals": 60, "indicators": 6, "correlation": 0.7}},
        statistic={"league_table": {"formula": "~ age + severity"}},
        scheme=["parametric", "stratified"],
        method=["predictive", "percentile"],
        n=1200,
        B=39,
        experiments=25,
    ).summary
    family = summary.term.str.partition("[")[0]
    coverage = summary.groupby(["scheme", "method", family]).coverage.mean()
    least = stats.binom.ppf(RARE, 25, 0.9) / 25
    assert coverage["parametric", "predictive"].min() >= least > coverage["stratified", "percentile", "variance_share"]
    assert coverage["parametric", "predictive", "score"] > 0.9
