"""One contract suite over everything in conf/."""

import gc

import numpy as np
import pytest
from helpers import (
    assert_same_summary,
    run,
)

import covsim
from covsim.contracts import Fit
from covsim.study.catalogue import GROUPS, built_in, built_in_names
from covsim.study.importing import resolve

HOSPITALS = {"hospitals": {"hospitals": 6, "indicators": 3}}
# A setting in which each statistic makes sense.
HOMES = {
    "proportion": {"population": "bernoulli"},
    "oe_ratio": {"population": "mortality", "n": 80},
    "correlation": {"population": "bivariate_normal"},
    "spearman": {"population": "bivariate_normal"},
    "auc": {"population": "classifier"},
    "f1": {"population": "classifier"},
    "ratio_of_means": {"population": {"bivariate_normal": {"mean_y": 5}}},
    "mean_difference": {"population": "two_groups"},
    "ols": {"population": "linear_model"},
    "logistic": {"population": "logistic_model", "n": 60},
    "poisson_regression": {"population": "poisson_model"},
    "nonlinear": {"population": "curve_model"},
    "population_pk": {"population": "pk_trial", "scheme": "cluster", "n": 8},
    "logistic_mixed": {
        "population": HOSPITALS,
        "scheme": "stratified",
        "n": 200,
        "statistic": {"logistic_mixed": {"formula": "y1 ~ age + severity"}},
    },
    "league_table": {"population": HOSPITALS, "scheme": "stratified", "n": 200},
}
SUITS = {
    ("scheme", "stratified"): "oe_ratio",
    **{("scheme", name): "ols" for name in ("residual", "wild")},
    **{("method", name): "proportion" for name in ("wald", "wilson", "agresti_coull", "jeffreys", "clopper_pearson")},
    **{("method", name): "oe_ratio" for name in ("oe_normal", "oe_log", "poisson_exact")},
    ("method", "chi_square"): "sd",
    ("method", "fisher_z"): "correlation",
    ("method", "order_statistic"): "median",
    ("method", "simultaneous"): "ols",
    ("method", "permutation"): "mean_difference",
    ("method", "wild_cluster"): "ols",
    **{
        ("population", str(next(iter(h["population"])) if isinstance(h["population"], dict) else h["population"])): s
        for s, h in HOMES.items()
    },
}
EVERY = [(group, name) for group in GROUPS for name in built_in_names(group)]


def setting(group, name):
    statistic = name if group == "statistic" else SUITS.get((group, name), "mean")
    keys = {"population": "gamma", "statistic": statistic, "method": "percentile", "n": 20} | HOMES.get(statistic, {})
    if name in ("mixed_model", "predictive"):
        model = {"logistic_mixed": {"formula": "y ~ x + treated"}}
        keys = {"population": {"mixed_model": {"groups": 8}}, "statistic": model, "n": 160}
        return keys | {"scheme": "parametric", "method": "predictive"}
    keys |= {"population": "clustered"} if name == "cluster" else {}
    keys |= {"population": {"linear_model": {"cluster_size": 2}}} if name == "wild_cluster" else {}
    return keys if group == "statistic" or name in keys["population"] else keys | {group: name}


@pytest.mark.parametrize(("group", "name"), EVERY)
def test_contract(group, name):
    kind = resolve(built_in(group, name)["_target_"])
    assert kind.__doc__
    assert kind().kind == name
    keys = setting(group, name) | {"B": 39}
    short, long = run(**keys, experiments=3), run(**keys, experiments=7)
    summary, rows = long.summary, long.experiments
    outcome = next(name for name in ("high", "p", "estimate") if name in rows and rows[name].notna().any())
    if outcome == "high":
        np.testing.assert_allclose(summary.coverage + summary.too_low + summary.too_high + summary.failed / 7, 1)
        assert (rows.low <= rows.high).mean() > 0.5
    assert rows[outcome].notna().mean() > 0.5
    assert np.isfinite(summary.truth).all()
    assert_same_summary(short.experiments, rows[rows.experiment < 3].astype(short.experiments.dtypes))
    assert_same_summary(covsim.run(short.config, workers=1).summary, short.summary)
    np.testing.assert_allclose(
        np.ravel(long.replay(6).outcomes[outcome]), rows[outcome][rows.experiment == 6], rtol=1e-9
    )


@pytest.mark.parametrize(("group", "name"), EVERY)
def test_a_tasks_arrays_go_without_the_garbage_collector(group, name):
    """It counts objects and not their bytes, so a cycle through a fit would let a long run's memory grow."""
    gc.collect(generation=0)
    gc.disable()
    try:
        run(**setting(group, name), B=39, experiments=2)
        assert not [one for one in gc.get_objects(generation=0) if issubclass(type(one), Fit)]
    finally:
        gc.enable()
