"""Which truth a study is scored against, and which measures a method gets."""

import numpy as np
import pandas as pd
import pytest
from helpers import Z, assert_share, run
from scipy import special, stats

import covsim
from covsim import populations, statistics
from covsim.populations.from_scipy import Scipy


def missing_at_random(n, rng):
    """The mean of y is 0, but its larger values go missing more often."""
    x = rng.normal(size=n)
    y = x + rng.normal(size=n)
    return pd.DataFrame({"x": x, "y": np.where(rng.random(n) < special.expit(x), np.nan, y)})


def nanmean(y):
    return np.nanmean(y)


def complete_case(sample):
    seen = sample.y.dropna()
    return stats.t.interval(0.95, len(seen) - 1, seen.mean(), seen.sem())


def imputation(sample):
    x, y = sample.x.to_numpy(), sample.y.to_numpy()
    seen = ~np.isnan(y)
    line, covariance = np.polyfit(x[seen], y[seen], 1, cov=True)
    centre = np.array([x.mean(), 1])
    return stats.norm.interval(0.95, line @ centre, np.sqrt(centre @ covariance @ centre + line[0] ** 2 / len(x)))


def confounded(n, rng):
    z = rng.normal(size=n)
    return {"x": z + rng.normal(size=n), "y": z + rng.normal(size=n)}


def censored(n, rng):
    x = rng.normal(size=n)
    return np.where(x > 1, np.nan, x)


def skewed(n, rng):
    return rng.gamma(2, size=n)


def around_the_median(sample):
    return np.median(sample) - 1, np.median(sample) + 1


MISSING = {"population": missing_at_random, "method": [complete_case, imputation], "n": 200}


@pytest.mark.parametrize(
    ("keys", "why"),
    [
        (MISSING | {"statistic": nanmean}, "does not use that statistic"),
        ({"population": missing_at_random, "statistic": nanmean, "method": "basic"}, "several columns"),
        ({"population": confounded, "statistic": "ols"}, "several columns"),
        ({"population": confounded, "statistic": "correlation"}, "several columns"),
        ({"population": censored, "statistic": np.nanmean, "method": "basic"}, "missing values"),
        ({"population": skewed, "method": ["t", around_the_median]}, "does not use that statistic"),
        ({"population": "gamma", "statistic": np.ptp, "method": around_the_median}, "does not use that statistic"),
    ],
)
def test_no_truth_is_taken_from_an_estimator_that_may_be_biased(keys, why):
    with pytest.raises(covsim.InputError, match=f"{why}.*`truth`.*truth=simulate"):
        run(**keys)


@pytest.mark.ci
def test_with_its_truth_the_study_of_missing_values_agrees_with_a_plain_loop(rng):
    found = run(**MISSING, statistic=nanmean, truth=0, experiments=600).summary.set_index("method")
    samples = [missing_at_random(200, rng) for _ in range(600)]
    for method in (complete_case, imputation):
        hits = sum(low <= 0 <= high for low, high in map(method, samples))
        ours = round(600 * found.coverage[method.__name__])
        assert stats.fisher_exact([[hits, 600 - hits], [ours, 600 - ours]]).pvalue > 1e-4
    assert found.coverage["complete_case"] < 0.25
    assert_share(found.coverage["imputation"], 0.95, 600)


@pytest.mark.ci
def test_a_method_that_does_not_use_the_statistic_has_none_of_its_measures_or_failures():
    result = run(**MISSING, statistic={"mean": {"column": "y"}}, truth=0, overrides=["+method=t"])
    rows = result.summary.set_index("method")
    assert rows.failed.to_dict() == {"complete_case": 0, "imputation": 0, "t": 100}
    keys = MISSING | {"statistic": lambda sample: nanmean(sample.y), "overrides": ["+method=basic"]}
    own = run(**keys, truth=0, experiments=10).summary
    assert own.set_index("method")[["bias", "mse", "empirical_se", "coverage_unbiased"]].isna().sum(
        axis=1
    ).to_dict() == {
        "complete_case": 4,
        "imputation": 4,
        "basic": 0,
    }


@pytest.mark.ci
def test_a_simulated_truth_is_asked_for_and_said_everywhere(tmp_path):
    result = run(population=confounded, statistic="ols", truth="simulate", out=tmp_path / "out")
    slope = result.summary.iloc[1]
    assert abs(slope.truth - 0.5) < Z * slope.truth_mcse  # cov(x, y) / var(x)
    names = ("report.html", "summary.csv", "tables/results.tex", "tables/estimates.md", "tables/further.tex")
    texts = [(tmp_path / "out" / name).read_text() for name in names]
    for text in (*texts, str(result), result._repr_html_(), str(result.replay(0, cell=1))):
        assert "simulated" in text
    assert "simulated" in str(covsim.plan(population=skewed, statistic="mean", method="t", n=10))
    assert "simulated" not in str(run())


def test_one_complete_column_under_methods_that_use_the_statistic_needs_no_truth():
    row = run(population=skewed).summary.iloc[0]
    assert abs(row.truth - 2) < Z * row.truth_mcse


@pytest.mark.parametrize(
    ("statistic", "truth"),
    [
        ({"correlation": {"x": "x", "y": "x"}}, 1),
        ({"correlation": {"x": "y", "y": "x"}}, 0.5),
        ({"ratio_of_means": {"numerator": "y", "denominator": "y"}}, 1),
    ],
)
def test_the_truth_follows_the_columns_that_a_statistic_takes(statistic, truth):
    row = run(population={"bivariate_normal": {"mean_y": 5}}, statistic=statistic, method="percentile").summary.iloc[0]
    assert row.truth == pytest.approx(truth)


class Renamed(populations.BivariateNormal):
    pass


class RenamedCorrelation(statistics.Correlation):
    pass


class Shifted(populations.Normal):
    def draw(self, rng, experiments, n):
        return {"x": super().draw(rng, experiments, n)["x"] + 3}


def test_a_subclass_keeps_its_truth_only_while_it_draws_the_same():
    row = run(population=Renamed(rho=0.3), statistic=RenamedCorrelation()).summary.iloc[0]
    assert (row.truth, row.truth_mcse) == (0.3, 0)
    row = run(population=Shifted()).summary.iloc[0]
    assert abs(row.truth - 3) < Z * row.truth_mcse


@pytest.mark.parametrize(
    "law",
    [stats.vonmises(2), stats.beta(0.01, 0.02), stats.pareto(1.1), stats.binom(3, 0.01), stats.lognorm(3, loc=1e6)],
    ids=lambda law: law.dist.name,
)
def test_awkward_but_right_distributions_keep_their_exact_truth(law):
    assert Scipy.of(law).law("x") is not None
