"""One refit of a model to a resample."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize

import covsim
from covsim import populations

RNG = np.random.default_rng(1)
THEOPH = Path(__file__).parents[1] / "fixtures/theoph.csv"
FORMULA = {"formula": "y ~ x1 + x2 + x3"}


def sample(population, n=100):
    return pd.DataFrame({name: column[0] for name, column in population.draw(RNG, 1, n).items()})


def refits(count, population, statistic, n=100, B=1000, scheme="case"):
    covsim.run(
        population=population,
        statistic=statistic,
        scheme=scheme,
        method="percentile",
        n=n,
        B=B,
        experiments=count,
        workers=1,
    )


def batched_solve(data):
    x, rows = sm.add_constant(data.drop(columns="y")).to_numpy(), RNG.integers(100, size=(1000, 100))
    gathered = x[rows]
    transposed = gathered.swapaxes(1, 2)
    return np.linalg.solve(transposed @ gathered, transposed @ data.y.to_numpy()[rows, None])


def statsmodels_loop(data):
    x, y = sm.add_constant(data.drop(columns="y")).to_numpy(), data.y.to_numpy()
    start = sm.Logit(y, x).fit(disp=0).params
    return [sm.Logit(y[rows], x[rows]).fit(start, disp=0).params for rows in RNG.integers(100, size=(1000, 100))]


def sigmoid(x, e0, emax, ec50, hill):
    return e0 + emax * x**hill / (ec50**hill + x**hill)


def curve_fit_loop(data):
    x, y = data.x.to_numpy(), data.y.to_numpy()
    start = optimize.curve_fit(sigmoid, x, y, [1, 10, 2, 2])[0]
    return [optimize.curve_fit(sigmoid, x[rows], y[rows], start)[0] for rows in RNG.integers(100, size=(1000, 100))]


CASES = {
    "ols": (populations.LinearModel(covariates=3), {"ols": FORMULA}, batched_solve),
    "logistic": (populations.LogisticModel(covariates=3, slope=0.5), {"logistic": FORMULA}, statsmodels_loop),
    "nonlinear": (
        populations.CurveModel(curve="sigmoid_emax"),
        {"nonlinear": {"curve": "sigmoid_emax"}},
        curve_fit_loop,
    ),
}


@pytest.mark.parametrize("is_ours", [True, False])
@pytest.mark.parametrize("name", CASES)
def test_regression(race, name, is_ours):
    population, statistic, peer = CASES[name]
    theirs = lambda count: [peer(sample(population)) for _ in range(count)]  # noqa: E731
    ours = lambda count: refits(count, population, statistic)  # noqa: E731
    race(
        f"1,000 refits of {name}",
        "covsim" if is_ours else peer.__name__,
        ours if is_ours else theirs,
        least=20 if is_ours else 1,
    )


def in_r(setup, fit, count):
    """Seconds for each fit, by R's own clock."""
    if not shutil.which("Rscript"):
        pytest.skip("needs R, with nlme and lme4")
    script = (
        f"{setup}; f <- function() {fit}; x <- f(); cat(system.time(for (i in 1:{count}) f())[['elapsed']] / {count})"
    )
    return float(subprocess.run(["Rscript", "-e", script], capture_output=True, text=True, check=True).stdout)


def test_theoph(race, times):
    model = {"population_pk": {"model": "one_compartment_ke", "random": ["ka", "cl"], "error": "additive"}}
    race(
        "a refit of Theoph",
        "covsim",
        lambda count: covsim.interval(THEOPH, statistic=model, method="percentile", B=count, workers=1),
        least=1000,
    )
    fit = (
        "nlme(conc ~ SSfol(Dose, Time, lKe, lKa, lCl), Theoph, fixed = lKe + lKa + lCl ~ 1, "
        "random = pdDiag(lKa + lCl ~ 1), start = c(-2.455, 0.466, -3.227))"
    )
    times["a refit of Theoph"]["nlme"] = in_r("library(nlme)", fit, 40)


def test_mixed(race, times, tmp_path):
    population, model = (
        populations.Hospitals(indicators=1, lacking=0),
        {"logistic_mixed": {"formula": "y1 ~ age + severity"}},
    )
    race(
        "a refit of 10,617 patients",
        "covsim",
        lambda count: refits(1, population, model, 10_617, count, "stratified"),
        least=500,
    )
    sample(population, 10_617).to_csv(tmp_path / "audit.csv")
    setup = f"suppressMessages(library(lme4)); d <- read.csv('{tmp_path}/audit.csv')"
    times["a refit of 10,617 patients"]["glmer"] = in_r(
        setup, "glmer(y1 ~ age + severity + (1 | hospital), d, binomial)", 2
    )


@pytest.mark.parametrize(("groups", "n"), [(50, 250), (30, 900), (200, 10_000)])
def test_a_parametric_refit(race, times, tmp_path, groups, n):
    population, model = populations.MixedModel(groups=groups), {"logistic_mixed": {"formula": "y ~ x + treated"}}
    data, workload = sample(population, n), f"a parametric refit of {groups} groups of {n // groups}"
    keys = {"statistic": model, "group": "group", "method": "percentile", "workers": 1}
    race(workload, "covsim", lambda count: covsim.interval(data, B=count, **keys), least=1000)
    data.to_csv(tmp_path / "groups.csv")
    setup = (
        f"suppressMessages(library(lme4)); d <- read.csv('{tmp_path}/groups.csv'); "
        "m <- glmer(y ~ x + treated + (1 | group), d, binomial)"
    )
    count = 3 + 10_000 // n
    times[workload]["bootMer"] = in_r(setup, f"suppressMessages(bootMer(m, fixef, {count}))", 1) / count
