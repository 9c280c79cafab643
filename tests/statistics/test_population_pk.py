"""Pharmacokinetic fits against nlme and the differential equations."""

import numpy as np
import pandas as pd
import pytest
from helpers import FIXTURES, RARE, fit_to, frames
from scipy import integrate, stats

from covsim import kernels, populations, schemes, statistics
from covsim.bootstrap.evidence import LazyEvidence
from covsim.bootstrap.loop import Bootstrap
from covsim.contracts import Tile
from covsim.models import dosing

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def test_theoph_against_nlme():
    statistic = statistics.PopulationPk(model="one_compartment_ke", random=["ka", "cl"], error="additive")
    fit = fit_to(statistic, pd.read_csv(FIXTURES / "theoph.csv"))
    cl, ke, ka, omega_cl, omega_ka, sigma = fit.estimate[0]
    # nlme linearises where this keeps the curve, so they differ by a fraction of a standard error (0.05 to 0.2).
    np.testing.assert_allclose(
        [*np.log([ke, ka, cl]), omega_ka, omega_cl, sigma], [-2.455, 0.466, -3.227, 0.644, 0.167, 0.709], atol=0.02
    )


def trial(rng, n, **parameters):
    population = populations.PkTrial(**parameters)
    return population, pd.DataFrame({name: column[0] for name, column in population.draw(rng, 1, n).items()})


@pytest.mark.ci
@pytest.mark.parametrize(
    ("made", "fitted"),
    [
        ({}, {}),
        ({"lag": True}, {"lag": True}),
        ({"additive": 0}, {"error": "proportional"}),
        ({"model": "transit"}, {"model": "transit"}),
    ],
)
def test_pk_recovers_a_large_trial(made, fitted, rng):
    population, data = trial(rng, 600, **made)
    fit = fit_to(statistics.PopulationPk(**fitted), data, cluster="subject")
    truth, se = (
        population.known(fit.statistic).values,
        LazyEvidence(fit, schemes.Cluster(), 12).bootstrap_se[0],
    )
    # The conditional method is an approximation, with a bias of a few percent that more subjects do not remove.
    assert (np.abs(fit.estimate[0] - truth) < stats.t.isf(RARE, 11) * se + 0.03 * truth).all()


def test_a_pk_refit_equals_a_fit_to_the_resample_and_ignores_units(rng):
    _, data = trial(rng, 12)
    fit = fit_to(statistics.PopulationPk(), data, cluster="subject")
    resamples = Bootstrap(fit, schemes.Cluster()).resamples(Tile(slice(0, 1), range(3)))
    expected = [fit_to(statistics.PopulationPk(), frame).estimate[0] for frame in frames(resamples)]
    np.testing.assert_allclose(fit.evaluate(resamples)[0].T, expected, rtol=2e-3)
    scaled = fit_to(
        statistics.PopulationPk(), data.assign(dose=data.dose * 1e6, concentration=data.concentration * 1e6)
    )
    np.testing.assert_allclose(scaled.estimate[0] / fit.estimate[0], [1, 1, 1, 1, 1, 1, 1e6, 1], rtol=1e-4)


@pytest.mark.parametrize("changes", [{}, {"v": 5.0}, {"v": 418 / 0.29}, {"mtt": 12 / 7.346}, {"ka2": 9.0, "mtt": 6.0}])
def test_transit_curve_against_its_differential_equations(changes):
    p, times = dosing.SUMATRIPTAN | changes, np.array([0.1, 0.25, 0.5, 1, 2, 3, 6, 12.0])
    k, chain = p["cl"] / p["v"], 12 / p["mtt"]
    flows = np.zeros((15, 15))  # twelve stages, the depot behind them, the direct depot, the centre
    for source, target, rate in [*((i, i + 1, chain) for i in range(12)), (12, 14, p["ka2"]), (13, 14, p["ka"])]:
        flows[source, source], flows[target, source] = -rate, rate
    flows[14, 14] = -k

    def centre(start, t):
        return (
            integrate.solve_ivp(lambda _, a: flows @ a, (0, t), np.eye(15)[start], rtol=1e-10, atol=1e-16).y[14, -1]
            if t > 0
            else 0
        )

    expected = [(p["f"] * centre(0, t) + (1 - p["f"]) * centre(13, t - p["lag"])) / p["v"] for t in times]
    logs = dosing.to_curve(list(p)) @ np.log(list(p.values()))
    values, slopes = np.empty(8), np.empty((8, 7))
    kernels.kinetics.curve(logs, times, 1.0, values, slopes)
    np.testing.assert_allclose(values, expected, rtol=5e-6, atol=1e-15)

    def at(point):
        return kernels.kinetics.concentrations(np.tile(point, (8, 1)), times, np.ones(8))

    differences = [(at(logs + step) - at(logs - step)) / 2e-4 for step in 1e-4 * np.eye(7)]
    np.testing.assert_allclose(slopes.T, differences, atol=2e-3 * values.max())


def test_the_predictive_check_holds_data_from_the_model(rng):
    check = fit_to(statistics.PopulationPk(), trial(rng, 40)[1]).predictive_check()
    assert check.observed.shape == (3, 14)
    assert ((check.low <= check.observed) & (check.observed <= check.high)).mean() > 0.8
