"""The `coverage_baseline` fixture."""

import pytest


@pytest.mark.ci
def test_the_fixture(pytester):
    source = (
        "def test_mine(coverage_baseline):\n    coverage_baseline(population='normal', "
        "statistic='mean', method={{'m': '{}'}}, n=4, experiments=2000)"
    )
    quiet = ("-p", "no:hypothesispytest", "-p", "no:benchmark")
    pytester.makepyfile(test_theirs=source.format("t"))
    pytester.runpytest(*quiet).stdout.fnmatch_lines(["*no baseline*--covsim-update*"])
    pytester.runpytest(*quiet, "--covsim-update").assert_outcomes(passed=1)
    assert (pytester.path / "baselines/test_theirs.test_mine.tsv").exists()
    pytester.runpytest(*quiet).assert_outcomes(passed=1)
    pytester.makepyfile(test_theirs=source.format("z") + "\n")
    pytester.runpytest(*quiet).stdout.fnmatch_lines(["*coverage went from*"])


@pytest.mark.ci
def test_built_ins(coverage_baseline):
    everything = [
        "t",
        "z",
        "normal",
        "basic",
        "percentile",
        "expanded",
        "bc",
        "bca",
        "abc",
        "studentized",
        "double",
        "order_statistic",
        "chi_square",
    ]
    scenarios = {
        "methods": {"statistic": ["mean", "median", "sd"], "method": everything},
        "schemes": {"scheme": ["bayesian", "smoothed", "parametric", "m_out_of_n", "circular_block", "stationary"]},
        "counts": {
            "population": "mortality",
            "statistic": "oe_ratio",
            "n": 80,
            "method": ["oe_normal", "oe_log", "poisson_exact", "bca"],
            "scheme": "stratified",
        },
        "regression": {"population": "linear_model", "statistic": "ols", "scheme": ["case", "residual", "wild"]},
    }
    coverage_baseline(
        population="gamma",
        statistic="mean",
        method="percentile",
        n=15,
        B=99,
        experiments=2000,
        scenarios=scenarios,
        workers=1,
        overrides=["method.double.inner=49", "method.studentized.inner=9"],
    )
