"""Small seeded studies that pin the numbers, and the stored keys, of every built-in.

`python tests/golden.py` writes them anew. It refuses a number that moved under an unchanged key, since stored
results would then be reused for it: raise the `revision` of the component that changed.
"""

import json
import sys
from pathlib import Path

import numpy as np

import covsim
from covsim.study.catalogue import built_in_names

FILE = Path(__file__).parent / "fixtures" / "golden.json"
HOSPITALS = {"hospitals": {"hospitals": 4, "indicators": 2}}
NESTED = {"studentized": {"inner": 9}, "double": {"inner": 19}}
RESAMPLING = dict.fromkeys(["normal", "percentile", "bca"]) | NESTED
ONE_COLUMN = ["mean", "variance", "sd", "mean_over_sd", "skewness", "median", "quantile", "trimmed_mean"]
PLAIN = (
    "normal uniform exponential lognormal gamma laplace beta student_t poisson bernoulli contaminated zero_inflated "
    "expenditure ar1"
)
PINNED = ("estimate", "low", "high", "p")
TESTS = {"t_test": None, "permutation": None, "bootstrap_t": {"inner": 9}, "wild_cluster": None}
EVERY_METHOD = dict.fromkeys(name for name in built_in_names("method") if name not in TESTS) | NESTED
FAMILIES = ["normal", "lognormal", "exponential", "gamma"]
CURVES = ["emax", "sigmoid_emax", "exponential_decay"]
ERRORS = {f"t_{kind}": {"use": "t", "errors": kind} for kind in ("model", "hc3")}
REGRESSION = {
    "method": {"t": None, "percentile": None, "bca": None, "studentized": None, "simultaneous": None} | ERRORS
}
MIXED = {"population": HOSPITALS, "scheme": "stratified", "n": 200, "method": ["bca", "simultaneous"]}

STUDIES = {
    "populations": {"population": PLAIN.split(), "statistic": ["mean", "sd", "median"], "method": ["oracle", "basic"]},
    "scipy and tables": {
        "population": {"weibull_min": {"c": 1.5}, "data": {"data": [1, 2, 2, 7.5, 30]}},
        "statistic": ["mean", "trimmed_mean"],
    },
    "methods": {"statistic": ONE_COLUMN, "method": EVERY_METHOD, "level": [0.8, 0.95]},
    "proportion": {"population": {"bernoulli": {"p": [0.02, 0.4]}}, "statistic": "proportion", "method": EVERY_METHOD},
    "exact": {"population": "bernoulli", "statistic": "proportion", "method": EVERY_METHOD, "exact": True, "n": 4},
    "oe_ratio": {
        "population": "mortality",
        "statistic": "oe_ratio",
        "method": EVERY_METHOD,
        "scheme": ["case", "stratified"],
        "n": 80,
    },
    "pairs": {
        "population": {"bivariate_normal": {"mean_y": 5}},
        "statistic": ["correlation", "ratio_of_means"],
        "method": EVERY_METHOD,
        "scheme": ["case", "parametric"],
    },
    "labels": {"population": "classifier", "statistic": ["auc", "f1"], "method": RESAMPLING | {"z": None}},
    "ranks": {"population": ["bivariate_normal", "gamma"], "statistic": ["spearman", "gini"], "method": RESAMPLING},
    "groups": {
        "population": "two_groups",
        "statistic": "mean_difference",
        "method": EVERY_METHOD,
        "scheme": ["case", "smoothed"],
    },
    "tests": {
        "population": {"two_groups": None, "linear_model": {"cluster_size": [2, 4]}},
        "statistic": ["mean_difference", "ols"],
        "method": TESTS | {"wild_cluster": {"weights": ["rademacher", "webb"]}, "simultaneous": None},
        "side": ["two", "lower"],
        "null_value": 0.5,
    },
    "schemes": {
        "population": "clustered",
        "statistic": ["mean", "median", "trimmed_mean"],
        "scheme": [name for name in built_in_names("scheme") if name != "stratified"],
        "method": RESAMPLING,
    },
    "families": {"scheme": {"parametric": {"family": FAMILIES}, "m_out_of_n": {"replace": False}}},
    "counts": {"population": "bernoulli", "scheme": {"parametric": {"family": ["poisson", "bernoulli"]}}},
    "ols": {
        "population": {"linear_model": {"errors": "heteroscedastic", "cluster_size": [1, 2]}},
        "statistic": "ols",
        "scheme": dict.fromkeys(["case", "cluster", "residual", "parametric", "bayesian"])
        | {"wild": {"weights": ["rademacher", "mammen"]}},
        **REGRESSION,
    },
    "a scheme's own formula": {
        "population": {"linear_model": {"x": "fixed", "errors": "skewed"}},
        "statistic": "ols",
        "scheme": {"residual": {"formula": "y ~ x"}, "wild": {"formula": "y ~ x + I(x**2)"}},
    },
    "logistic": {
        "population": "logistic_model",
        "statistic": "logistic",
        "scheme": ["case", "parametric"],
        "n": 60,
        **REGRESSION,
    },
    "poisson_regression": {
        "population": "poisson_model",
        "statistic": "poisson_regression",
        "scheme": ["case", "parametric"],
        **REGRESSION,
    },
    **{
        curve: {
            "population": {"curve_model": {"curve": curve}},
            "statistic": {"nonlinear": {"curve": curve}},
            "scheme": ["case", "residual"],
            "method": ["t", "percentile"],
            "n": 30,
        }
        for curve in CURVES
    },
    **{
        model: {
            "population": {"pk_trial": {"model": model}},
            "statistic": {"population_pk": {"model": model}},
            "scheme": "cluster",
            "n": 26 if model == "transit" else 12,  # with fewer, rounding decides which of its refits converge
            "B": 9,
            "experiments": 2,
        }
        for model in ("one_compartment", "one_compartment_ke", "transit")
    },
    "logistic_mixed": {
        "statistic": {"logistic_mixed": {"formula": "y1 ~ age + severity", "prediction": ["mode", "mean"]}},
        **MIXED,
    },
    "league_table": {"statistic": "league_table", **MIXED},
    "new effects": {
        "population": {"mixed_model": {"groups": 6}},
        "statistic": {"logistic_mixed": {"formula": "y ~ x + treated"}},
        "scheme": ["parametric", "cluster"],
        "method": ["predictive", "percentile"],
        "n": 240,
    },
    "new league tables": {"statistic": "league_table", **MIXED, "scheme": "parametric", "method": "predictive"},
}
USUAL = {"population": "gamma", "statistic": "mean", "method": "percentile", "n": 20, "B": 39, "experiments": 3}
# Iterated fits end within their own tolerance, at a point that depends on the processor's rounding.
ITERATED = {"logistic", "poisson_regression", "nonlinear", "population_pk", "logistic_mixed", "league_table"}


def compute(name):
    """For each cell: its stored key, then its truths, estimates, limits and p-values."""
    result, found = covsim.run(USUAL | STUDIES[name], workers=1), {}
    for cell in result.manifest.cells:
        (piece,) = result.store.blocks(cell.key, cell.experiments)
        numbers = np.concatenate([cell.truth, *(piece[name].ravel() for name in PINNED if name in piece)])
        label = " | ".join(str(value) for value in cell.labels if value not in (None, "two"))
        found[label] = [cell.key, *(f"{number:.10g}" for number in numbers)]
    return found, result.summary


def has_moved(label, before, now):
    tolerance = 1e-3 if label.split(" | ")[1].partition("(")[0] in ITERATED else 1e-7
    old, new = np.array(before[1:], dtype=float), np.array(now[1:], dtype=float)
    return old.shape != new.shape or not np.allclose(new, old, rtol=tolerance, atol=tolerance / 10, equal_nan=True)


def read():
    stored = json.loads(FILE.read_text()) if FILE.exists() else {}
    return {name: {label: text.split() for label, text in series.items()} for name, series in stored.items()}


def write():
    stored, written = read(), {}
    for name in STUDIES:
        written[name] = {}
        for label, now in compute(name)[0].items():
            before = stored.get(name, {}).get(label)
            same_key = before is not None and before[0] == now[0]
            if same_key and has_moved(label, before, now):
                sys.exit(f"{name}: {label} moved, but its key did not. Raise the component's `revision`.")
            written[name][label] = " ".join(before if same_key else now)
    FILE.write_text(json.dumps(written, indent=0) + "\n")


if __name__ == "__main__":
    write()
