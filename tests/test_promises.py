"""What a result promises."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import RARE, Z, assert_same_summary, rest_in_ci, run
from scipy import stats

import covsim
from covsim import populations, statistics


@pytest.mark.ci
def test_1_experiments_are_independent_so_reported_errors_match_the_spread_over_200_seeds():
    summaries = pd.concat(
        [
            run(population="gamma", method="percentile", n=8, B=19, experiments=400, seed=seed).summary
            for seed in range(200)
        ]
    )
    for name in (
        "coverage",
        "too_low",
        "width",
        "width_median",
        "interval_score",
        "bias",
        "mse",
        "empirical_se",
        "bootstrap_se",
        "bootstrap_bias",
    ):
        ratio = 199 * summaries[name].var() / (summaries[f"{name}_mcse"] ** 2).mean()
        assert RARE / 20 < stats.chi2.cdf(ratio, 199) < 1 - RARE / 20, name


def test_1_no_two_experiments_share_resamples():
    result = run(
        population=populations.Function(lambda n, rng: np.arange(n) + rng.random(), truth=0),
        method="percentile",
        experiments=2,
    )
    assert stats.pearsonr(result.replay(0).replicates, result.replay(1).replicates).pvalue > RARE


def test_2_comparisons_are_paired():
    result = run(
        statistic=["mean", "median"],
        scheme=["case", "smoothed"],
        method=["percentile", "basic"],
        B=[50, 700],
        level=[0.8, 0.9],
        experiments=3,
    )
    replays = [result.replay(2, cell) for cell in range(len(result.summary))]
    assert all(np.array_equal(replay.sample, replays[0].sample) for replay in replays)
    firsts = pd.Series([tuple(replay.replicates[:50]) for replay in replays])
    assert (firsts.groupby([result.summary.statistic, result.summary.scheme]).nunique() == 1).all()


def test_3_a_cell_depends_on_nothing_but_itself_and_the_seed():
    alone = run(population="lognormal", statistic="median", method="bca", n=15, B=120, experiments=700)
    crowd = run(
        population={"normal": None, "other name": "lognormal"},
        statistic=["sd", "median"],
        method=["studentized", "normal", "bca"],
        n=[9, 15],
        B=[300, 120],
        level=[0.8, 0.95],
        experiments=700,
        overrides=["method.studentized.inner=5"],
    ).summary
    same = crowd.query(
        "population == 'other name' and statistic == 'median' and method == "
        "'bca' and n == 15 and B == 120 and level == 0.95"
    )
    assert_same_summary(same.assign(population="lognormal").drop(columns="verdict"), alone.measured)
    longer = run(population="lognormal", statistic="median", method="bca", n=15, B=120, experiments=1500).experiments
    assert_same_summary(longer.head(700), alone.experiments)
    assert run(seed=2).summary.width[0] != run().summary.width[0]


@pytest.mark.ci
def test_3_workers_change_nothing_even_for_a_lambda_that_uses_the_global_generator(eager_workers):
    keys = {"method": ["bca", lambda x: (x.mean() - np.random.random(), x.mean())], "experiments": 3000}
    one, two = run(**keys), run(**keys, workers=2)
    assert eager_workers
    assert_same_summary(one.experiments, two.experiments)
    margins = one.experiments.query("method == 'lambda'").eval("high - low")
    assert margins.nunique() > 2990


def unruly(sample):
    if sample[0] > 1:
        raise ValueError("too large")
    low, high = sample.mean() - 0.5, sample.mean() + 0.5
    return (high, low) if sample[0] > 0.5 else (np.nan, high) if sample[0] < -1 else (low, high)


def test_4_nothing_is_dropped():
    result = run(method=unruly, experiments=1000)
    row, rows = result.summary.iloc[0], result.experiments
    assert set(rows.failure.dropna()) == {"raised ValueError: too large", "the limits are reversed", "a limit is NaN"}
    assert (len(rows), row.failed) == (1000, rows.failure.notna().sum())
    assert row.coverage + row.too_low + row.too_high + row.failed / 1000 == pytest.approx(1)
    assert row.coverage_if_ok == pytest.approx(row.coverage * 1000 / (1000 - row.failed))
    assert result.incidents["count"].sum() == row.failed


def test_5_a_simulated_truth_is_the_large_sample_value_and_precise():
    row = run(population="exponential", statistic=np.std, method="percentile", n=8, experiments=2000).summary.iloc[0]
    assert 0 < row.truth_mcse < 0.005 * row.empirical_se
    assert abs(row.truth - 1) < Z * row.truth_mcse  # the mean estimate at n=8 is 0.84


def test_5_truth_on_all_rows_of_an_array():
    x = np.array([1.0, 2, 4, 9])
    summary = run(population=x, statistic=["variance", "median", np.median], method="basic").summary
    assert summary.truth.tolist() == [x.var(), 2, 3]
    assert run(population=populations.Data(data=x, replace=False), statistic="variance", n=3).summary.truth[
        0
    ] == pytest.approx(x.var(ddof=1))
    assert "not unique" in run(population=x, statistic="median", method="basic").manifest.notes[0]


@pytest.mark.parametrize(
    ("population", "statistic", "why"),
    [
        ("poisson", np.median, "discrete"),
        ("normal", np.max, "does not settle"),
        (stats.cauchy(), np.mean, "does not settle"),
    ],
)
def test_5_the_run_asks_for_a_truth_that_it_cannot_simulate(population, statistic, why):
    with pytest.raises(covsim.InputError, match=f"{why}.*`truth`"):
        run(population=population, statistic=statistic, method="basic")


def test_5_one_truth_is_not_taken_for_another():
    with pytest.raises(covsim.InputError, match="would serve mean, median"):
        run(
            population=populations.Function(lambda n, rng: rng.exponential(size=n), truth=1),
            statistic=["mean", "median"],
            method="basic",
        )
    with pytest.raises(covsim.InputError, match="not what mean tends to for exponential"):
        run(population=["normal", "exponential"], statistic=statistics.Function(np.mean, truth=0), method="basic")
    swept = populations.Function(
        lambda n, rng, scale: rng.exponential(scale, n), scale={"sweep": [1, 3]}, truth=lambda scale: scale
    )
    assert run(population=swept).summary.truth.tolist() == [1, 3]


@pytest.mark.parametrize(
    "change",
    rest_in_ci([lambda x: x * 1e-9, lambda x: x * 1e9, lambda x: x + 1e6 * x.std()]),
    ids=["tiny", "huge", "shifted"],
)
@pytest.mark.parametrize("tied", [True, False])
@pytest.mark.ci
def test_6_units_do_not_matter(change, tied, rng):
    x = rng.poisson(1.5, 41) * 0.1 if tied else rng.lognormal(size=41)
    keys = {
        "statistic": ["mean", "median", "sd", "variance", "skewness", np.mean, np.std],
        "n": 8,
        "experiments": 60,
        "B": 59,
        "method": ["t", "normal", "basic", "bca", "studentized", "double", "abc"],
        "overrides": ["method.double.inner=9", "method.studentized.inner=5"],
    }
    counts = ["statistic", "method", "coverage", "too_low", "too_high", "failed", "degenerate"]
    assert_same_summary(run(population=x, **keys).summary[counts], run(population=change(x), **keys).summary[counts])


def test_7_stored_results_are_whole_and_are_data(tmp_path, no_report):
    result = run(method=["bca", unruly], out=tmp_path / "out")
    loaded = covsim.load(tmp_path / "out")
    assert_same_summary(loaded.summary, result.summary)
    assert_same_summary(loaded.experiments, run(method=["bca", unruly]).experiments)
    manifest = json.loads((tmp_path / "out/study.json").read_text())
    assert (manifest["format"], manifest["versions"]["numpy"], manifest["config"]["n"]) == (2, np.__version__, [10])
    assert {path.suffix for path in (tmp_path / "out/experiments").iterdir()} == {".parquet", ".json"}


def test_5_a_discrete_statistic_of_a_continuous_population_needs_its_truth():
    with pytest.raises(covsim.InputError, match="the statistic is discrete"):
        run(statistic=lambda x: (x > 0).mean(), method="basic")
    with pytest.raises(covsim.InputError, match="Did you mean 'mean'"):
        run(statistic=np.mean, method="basic", truth={"maen": 0})


def test_5_a_truth_function_must_answer_to_a_swept_statistic():
    keys = {"statistic": {"quantile": {"q": [0.5, 0.9]}}, "method": "basic"}
    uniform = populations.Function(lambda n, rng: rng.random(n), truth=lambda q: q)
    assert run(population=uniform, **keys).summary.truth.tolist() == [0.5, 0.9]
    with pytest.raises(covsim.InputError, match="is one value"):
        run(population=populations.Function(uniform.call, truth=lambda: 0.5), **keys)


@pytest.mark.parametrize(("shape", "have"), [(0.4, []), (0.8, []), (1.5, ["mean"]), (2.5, ["mean", "variance"])])
def test_5_an_infinite_moment_is_no_truth_whatever_scipy_says(shape, have):
    study = {"population": stats.invweibull(shape), "statistic": ["mean", "variance", "median"], "method": "basic"}
    assert run(study, n=5, experiments=2).summary.statistic.tolist() == [*have, "median"]
