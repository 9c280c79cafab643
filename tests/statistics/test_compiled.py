"""A study gives the same numbers, failures and warnings, whether or not its statistic is compiled."""

from collections import Counter

import analysts
import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_summary, run
from scipy import stats

import covsim
from covsim.compiling import programs
from covsim.compiling.loop import Loop
from covsim.statistics import Function

KEYS = {"population": "lognormal", "truth": 1, "estimand": "one", "method": "bca", "n": 20, "B": 199, "experiments": 60}
SCALE = 1.0


@pytest.fixture
def compiled(monkeypatch):
    """Compiles however little work there is, and counts the loops that are made and the values that they give."""
    seen, real = Counter(), Loop.__call__

    def counting(self, *arguments):
        values = real(self, *arguments)
        seen["values"] += len(values)
        seen["loops"] += not len(values)
        return values

    monkeypatch.setattr(programs, "COMPILING_SECONDS", 0)
    monkeypatch.setattr(Loop, "__call__", counting)
    return seen


def assert_as_plain(**keys):
    found, plain = run(**KEYS | keys), run(**KEYS | keys, compile=False)
    pd.testing.assert_frame_equal(found.experiments, plain.experiments, rtol=1e-11, atol=1e-12)
    return found.experiments


@pytest.mark.ci
def test_every_scheme_with_the_jackknife_and_inner_resamples(compiled):
    schemes = ["case", "cluster", "parametric", "smoothed", "m_out_of_n", "stationary"]
    methods = {"bca": None, "percentile": None, "studentized": {"inner": 9}}
    keys = {"population": {"clustered": {"mean": 5}}, "scheme": schemes, "method": methods, "n": 23, "B": 39}
    assert_as_plain(**keys, statistic=lambda x, cluster: np.median(x) + cluster.max(), experiments=20)
    assert compiled["values"] > 20 * 39 * 40
    assert compiled["loops"] == 1


@pytest.mark.ci
def test_a_sweep_is_compiled_once_and_false_turns_it_off(compiled):
    def upper(x, q):
        return np.quantile(x, q)

    keys = KEYS | {"statistic": {"upper": {"call": upper, "q": {"sweep": [0.6, 0.8]}}}, "n": [20, 50]}
    plain = run(**keys, compile=False)
    assert not compiled
    assert_same_summary(run(**keys).summary, plain.summary)
    assert compiled["loops"] == 1


def test_too_little_work_is_not_compiled(compiled, monkeypatch):
    monkeypatch.setattr(programs, "COMPILING_SECONDS", 2.0)
    run(**KEYS | {"experiments": 2}, statistic=lambda x: x.max())
    assert not compiled


def fragile(x):
    if x.min() > 0.5:
        raise ValueError(f"no small value among {len(x)}")
    return np.nan if x.max() < 1.5 else x[x > 2].mean()


@pytest.mark.ci
def test_exceptions_nan_and_warnings(compiled):
    rows = assert_as_plain(statistic=fragile)
    assert rows.warning.str.contains("no small value among 20").any()
    assert rows.warning.str.contains("empty slice").any()
    assert compiled["values"] > 5000


@pytest.mark.ci
def test_rows_as_in_r_and_a_standard_error(compiled):
    statistic = Function(lambda data, i: data[i].mean(), se=lambda x: x.std(ddof=1) / len(x) ** 0.5)
    assert_as_plain(statistic=statistic, method=["bca", "studentized"])
    assert compiled["loops"] == 2


@pytest.mark.ci
def test_a_changed_global_is_seen(compiled, monkeypatch):
    def scaled(x):
        return SCALE * x.mean()

    before = run(**KEYS, statistic=scaled).experiments
    monkeypatch.setitem(globals(), "SCALE", 3.0)
    np.testing.assert_allclose(run(**KEYS, statistic=scaled).experiments.high, 3 * before.high)
    assert compiled["loops"] == 2


def test_random_draws_stay_plain(compiled):
    assert_as_plain(statistic=lambda x: x.mean() + np.random.normal())
    assert not compiled["values"]


def second_slope(x, y):
    """With two distinct rows, its denominator is rounding error."""
    x, y = x - x.mean(), y - y.mean()
    rest = y - (x @ y) / (x @ x) * x
    return (rest @ (x * x)) / (rest @ rest)


def test_ties_that_no_resample_will_have_do_not_keep_it_from_being_compiled(compiled, monkeypatch):
    monkeypatch.setattr("covsim.statistics.compiled.PROBED_EVERY", 1)
    found = run(**KEYS | {"population": "bivariate_normal", "n": 50, "experiments": 200}, statistic=second_slope)
    assert not found.manifest.miscompiled
    assert compiled["values"] > 150 * 199


def rarely_chaotic(x):
    """Its cubes differ from NumPy's in their last bit, on which its value then turns."""
    return 100 + np.sum(x**3) / x.max() ** 3 * 2.0**48 % 1 if x.max() > 25 else x.mean()


@pytest.mark.ci
def test_a_late_disagreement_leaves_no_compiled_value(compiled, tmp_path):
    keys = KEYS | {"statistic": rarely_chaotic, "experiments": 1500, "method": "percentile", "B": 99}
    found = run(**keys, out=tmp_path)
    assert compiled["values"] > 50 * 99
    assert found.manifest.miscompiled == ["statistic rarely_chaotic"]
    plain = run(**keys, compile=False).experiments
    pd.testing.assert_frame_equal(covsim.load(tmp_path).experiments, plain, check_exact=True)
    files = set((tmp_path / "experiments").iterdir())
    run(**keys, out=tmp_path, resume=True)
    assert set((tmp_path / "experiments").iterdir()) == files
    assert "its compiled values differ" in str(covsim.plan(**keys))


def test_interval(compiled):
    x = np.random.default_rng(1).lognormal(size=400)
    found = covsim.interval(x, statistic=analysts.cv, method="bca", B=4999, workers=1)
    assert compiled["values"] > 4000
    plain = covsim.interval(x, statistic=analysts.cv, method="bca", B=4999, workers=1, compile=False)
    pd.testing.assert_frame_equal(found, plain, rtol=1e-11)


@pytest.mark.ci
def test_the_plan_gives_each_path():
    def skew(x):
        return stats.skew(x)

    keys = KEYS | {"statistic": [analysts.cv, skew], "experiments": 10_000}
    plan = covsim.plan(**keys)
    assert plan.paths[0] == "The statistic cv is compiled"
    assert plan.paths[1].startswith(
        "The statistic skew runs as plain Python: skew is not compiled, in test_compiled.py"
    )
    assert "return stats.skew(x)" in " ".join(str(plan).split())
    assert covsim.plan(**keys, compile=False).paths[0].endswith("plain Python: compile=false")


@pytest.mark.ci
@pytest.mark.parametrize("engine", ["local", "dask"])
def test_on_workers(engine):
    def chaotic(x):
        return np.sum(x**3) / x.max() ** 3 * 2.0**48 % 1

    keys = KEYS | {"statistic": [lambda x: np.percentile(x, 30), chaotic], "B": 999, "experiments": 300}
    found = covsim.run(**keys, engine=engine, workers=2)
    plain = covsim.run(**keys | {"experiments": 40}, workers=1, compile=False).experiments
    rows = found.experiments
    assert_same_summary(rows[rows.experiment < 40], plain)


def slope(x, y):
    return np.polyfit(x, y, 1)[0] if np.ptp(x) else np.nan


@pytest.mark.ci
def test_ties_that_differ_by_rounding_are_ties_on_both_paths(compiled):
    def coarse(n, rng):
        return {"x": rng.integers(2, size=n) * 1.0, "y": rng.integers(120, 124, n) * 1.0}

    found = run(**KEYS | {"population": coarse, "statistic": slope, "truth": 0}).experiments
    exact = run(**KEYS | {"population": coarse, "statistic": "ols", "terms": "x", "truth": 0}).experiments
    assert compiled["values"]
    np.testing.assert_allclose(found[["low", "high"]], exact[["low", "high"]], atol=1e-9)
    assert_as_plain(population=coarse, statistic=slope, truth=0)


@pytest.mark.ci
def test_an_audit_passes_with_compiled_references(compiled):
    def percentile(replicates, level):
        return np.quantile(replicates, [(1 - level) / 2, (1 + level) / 2])

    keys = {"statistic": analysts.skewness, "population": "gamma", "truth": 2**0.5, "n": 30, "B": 199}
    assert covsim.audit(percentile, like="percentile", **keys, experiments=100, workers=1).passed
    assert compiled["values"] > 10 * 100 * 199
