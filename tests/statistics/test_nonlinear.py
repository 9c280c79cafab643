"""Curves against SciPy's least squares."""

import numpy as np
import pandas as pd
import pytest
from helpers import fit_to, frames
from scipy import optimize

from covsim import populations, schemes, statistics
from covsim.bootstrap.loop import Bootstrap
from covsim.contracts import Tile
from covsim.models.curves import CURVES

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def decay(x, top, speed):
    return top * np.exp(-speed * x)


@pytest.mark.parametrize("curve", [*CURVES, decay])
def test_nonlinear_against_least_squares(curve, rng):
    population = populations.CurveModel(curve="exponential_decay" if curve is decay else curve)
    data = pd.DataFrame({name: column[0] for name, column in population.draw(rng, 1, 60).items()})
    fit = fit_to(statistics.Nonlinear(curve=curve, start={"top": 5, "speed": 1} if curve is decay else None), data)
    resamples, function = (
        Bootstrap(fit, schemes.Case()).resamples(Tile(slice(0, 1), range(4))),
        CURVES.get(curve, decay),
    )
    values = np.hstack([fit.estimate.T, fit.evaluate(resamples)[0]]).T
    for frame, value in zip([data, *frames(resamples)], values, strict=True):
        found = optimize.least_squares(
            lambda p, d=frame: function(d.x, *p) - d.y, 1.2 * value, jac="3-point", xtol=1e-15, ftol=1e-15, gtol=1e-15
        )
        np.testing.assert_allclose(value, found.x, rtol=1e-5, atol=1e-5)
    covariance = optimize.curve_fit(function, data.x, data.y, values[0])[1]
    np.testing.assert_allclose(fit.se[0], np.sqrt(np.diag(covariance)), rtol=1e-4)
