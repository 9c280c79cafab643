"""The built-ins whose lead over plain NumPy is smallest."""

import pytest
from by_hand import CASES

import covsim

CORNERS = [
    ("method studentized, ols, wild", 100, 999),
    ("method studentized, ols, wild", 7, 20_000),
    ("method studentized, ols", 7, 20_000),
    *((f"scheme {name}", 200, 999) for name in ("residual", "parametric", "bayesian", "stratified")),
    ("statistic mean_difference", 200, 999),
    ("statistic trimmed_mean", 200, 999),
    *(("population normal, t", n, 1) for n in (100, 1000, 50_000)),
    *((f"method {name}", 100, 1) for name in ("z", "chi_square", "fisher_z", "wilson")),
]


@pytest.mark.parametrize("who", ["covsim", "plain"])
@pytest.mark.parametrize(("name", "n", "B"), CORNERS)
def test_corners(race, name, n, B, who):
    case = CASES[name]

    def run(count):
        if who == "plain":
            return case.run(count, n, B)
        return covsim.run(**case.keys, n=n, B=B, experiments=count, workers=1).summary

    race(f"{name}, n={n}, B={B}" if case.resamples else f"{name}, n={n}", who, run, least=10)
