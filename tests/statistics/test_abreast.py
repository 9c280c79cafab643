"""Least squares in lanes, against the general way."""

import numpy as np
import pytest
from helpers import fit_to, regression_data

from covsim import schemes, statistics
from covsim.bootstrap.loop import Bootstrap
from covsim.contracts import Tile
from covsim.statistics import abreast
from covsim.statistics.regression import RegressionFit

WILD = schemes.Wild(weights="webb")


@pytest.mark.parametrize("n", [9, 80, 300])
@pytest.mark.parametrize("formula", ["y ~ 1", "y ~ x", "y ~ x + I(x**2) + I(x**3)"])
@pytest.mark.parametrize(
    ("scheme", "errors"),
    [(scheme, errors) for scheme in (schemes.Case(), schemes.Residual(), WILD) for errors in ("model", "hc3")]
    + [(WILD, "cluster")],
)
def test_replicates_and_errors(scheme, errors, formula, n):
    frame = regression_data("ols", np.random.default_rng(n), n)
    design = {"cluster": "ward"} if errors == "cluster" else {}
    fit = fit_to(statistics.Ols(formula=formula), frame, **design).with_errors(errors)
    resamples = Bootstrap(fit, scheme).resamples(Tile(slice(0, 1), range(6, 150)))
    assert abreast.suits_errors(fit, resamples, errors)
    with np.errstate(all="ignore"):
        for name in ("evaluate", "evaluate_se"):
            expected = getattr(RegressionFit, name)(fit, resamples)
            np.testing.assert_allclose(getattr(fit, name)(resamples), expected, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("errors", ["model", "hc3"])
def test_a_line_through_two_points_has_no_error(errors):
    fit = fit_to(statistics.Ols(), regression_data("ols", np.random.default_rng(1), 5)).with_errors(errors)
    resamples = Bootstrap(fit, schemes.Case()).resamples(Tile(slice(0, 1), range(2000)))
    is_two_points = np.isin(resamples.weights()[0], (0, 2, 3)).all(axis=1)
    se = fit.evaluate_se(resamples)[0, 1]
    assert is_two_points.any()
    assert (se[is_two_points] == 0).all()
    assert not (se[(resamples.weights()[0] > 0).sum(axis=1) > 2] == 0).any()
