"""The shipped studies' own estimators, against statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
from covsim.studies import few_clusters, missing_data, survival
from scipy import optimize, stats
from statsmodels.tools.numdiff import approx_hess


def test_the_survival_estimators(rng):
    sample = survival.trial(300, rng, shape=1.5)
    time, event, x = sample.values()

    def loss(at):
        law = stats.weibull_min(at[2], scale=np.exp(-(at[0] + at[1] * x) / at[2]))
        return -np.where(event, law.logpdf(time), law.logsf(time)).sum()

    best = optimize.minimize(loss, [-2, 0, 1], method="Nelder-Mead", options={"xatol": 1e-7, "fatol": 1e-10}).x
    cox = sm.PHReg(time, x[:, None], event).fit()
    poisson = sm.GLM(event, sm.add_constant(x), sm.families.Poisson(), exposure=time).fit()
    expected = {
        survival.weibull: (best[1], np.sqrt(np.linalg.inv(approx_hess(best, loss))[1, 1])),
        survival.cox: (cox.params[0], cox.bse[0]),
        survival.exponential: (poisson.params[1], poisson.bse[1]),
    }
    for method, theirs in expected.items():
        ours = method(**sample)
        assert (ours["estimate"], ours["se"]) == pytest.approx(theirs, rel=1e-4)


def test_complete_cases_and_the_cluster_jackknife(rng):
    x, y, z, _ = missing_data.cohort(100, rng).values()
    theirs = sm.OLS(y, sm.add_constant(np.column_stack([x, z])), missing="drop").fit()
    assert list(missing_data.complete_cases(x, y, z).values()) == pytest.approx(
        [theirs.params[1], theirs.bse[1], theirs.df_resid]
    )

    y, treated, school = few_clusters.schools(9, rng, spread=0.8).values()
    slopes = np.array([np.polyfit(treated[school != g], y[school != g], 1)[0] for g in range(-1, 9)])
    expected = [slopes[0], np.sqrt(8 / 9 * np.sum((slopes[1:] - slopes[0]) ** 2)), 8]
    assert list(few_clusters.jackknife(y, treated, school).values()) == pytest.approx(expected)
