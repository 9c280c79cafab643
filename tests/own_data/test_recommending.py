"""The one interval that `interval` recommends."""

import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import covsim
from covsim.own_data.recommending import FOR_ROWS


def analyse(data, **keys):
    return covsim.analyse(data, workers=1, **keys)


def recommended(analysis):
    return analysis.table[analysis.table.recommended]


@pytest.mark.ci
def test_each_statistic_level_and_side_has_one_and_keeps_the_methods_that_suit_it(rng):
    costs = pd.DataFrame({"cost": rng.lognormal(7, 1, 40)})
    analysis = analyse(costs, statistic=["mean", "median"], level=[0.9, 0.95], side=["two", "upper"])
    assert recommended(analysis).method.tolist() == ["studentized"] * 4 + ["order_statistic"] * 4
    assert "studentized" not in set(analysis.table.method[analysis.table.statistic == "median"])
    row = recommended(analysis).query("level == 0.95 and side == 'two'").iloc[0]
    sentence = f"The mean of cost was {row.estimate:.0f} (95% CI {row.low:.0f} to {row.high:.0f}; studentized bootstrap"
    assert sentence in " ".join(str(analysis).split())


def test_limits_that_are_infinite_a_point_or_blind_to_clusters_are_passed_over(rng):
    assert recommended(analyse([1.0, 2, 4, 8, 16], statistic="median")).method.item() == "expanded"
    rows = {"x": rng.normal(size=60), "ward": np.arange(60) // 5}
    assert recommended(analyse(rows, column="x", cluster="ward", method=["t", "basic"])).method.item() == "basic"
    assert (
        recommended(analyse(np.zeros(20), statistic="proportion", method=["wald", "jeffreys"])).method.item()
        == "jeffreys"
    )


def test_a_sentence_keeps_to_the_possible_range():
    analysis = analyse(np.arange(20) < 1, statistic="proportion", method="wald")
    assert analysis.table.low.item() < 0
    assert "CI 0.000 to 0.146, cut off at the possible range" in " ".join(str(analysis).split())


def test_a_sentence_does_not_take_the_datas_range_for_the_possible_one():
    assert "CI 1.7 to 33.1;" in " ".join(str(analyse([12.5, 8.25, 31, 17.75], method="t")).split())
    assert "CI 5.0 to 33.1, cut" in " ".join(str(analyse([12.5, 8.25, 31, 17.75], method="t", low=5)).split())


@pytest.mark.ci
def test_one_event_gets_safe_limits_and_no_limit_moves_inward():
    rare = np.arange(25) < 1
    assert recommended(analyse(rare, statistic="proportion", calibrate=True)).high.item() > 0.19
    row = analyse(rare, statistic="proportion", method="wilson", calibrate=True).table.iloc[0]
    assert row.low_adjusted <= row.low < row.high <= row.high_adjusted


def test_few_clusters_and_too_few_rows_are_warned_of(rng):
    trial = {"y": rng.normal(size=96), "site": np.arange(96) // 12, "arm": np.arange(96) // 48}
    text = " ".join(str(analyse(trial, column="y", group="arm", cluster="site", statistic="mean_difference")).split())
    assert "With only 8 clusters" in text
    assert "n = 96 in 8 clusters" in text
    assert "calibrate" not in text
    assert "too few for this level" in " ".join(
        str(analyse(trial["y"][:40], statistic={"quantile": {"q": 0.95}})).split()
    )


@pytest.mark.ci
def test_the_calibration_overrules_the_usual_order(rng):
    def short(x, level):
        return stats.norm.interval(level, x.mean(), 0.6 * stats.sem(x))

    keys = {"method": {"short": short, "z": "z"}}
    x = rng.normal(size=150)
    assert recommended(analyse(x, **keys)).method.item() == "short"
    calibrated = analyse(x, **keys, calibrate=True)
    assert recommended(calibrated).method.item() == "z"
    assert "low_adjusted" not in calibrated.table


def test_adjusted_limits_against_normal_theory(rng):
    def lopsided(estimate, se):
        return estimate - 0.5 * se, estimate + 1.5 * se

    x = stats.norm.ppf((np.arange(200) + 0.5) / 200)
    row = analyse(x, method=lopsided, calibrate=True, experiments=20_000).table.iloc[0]
    # The 2.5% point of 20,000 has an error of 0.02 standard errors.
    np.testing.assert_allclose(
        [row.low_adjusted, row.high_adjusted], stats.t.interval(0.95, 199, 0, stats.sem(x)), atol=0.08 * stats.sem(x)
    )


def test_the_choice_is_among_the_nearest_in_the_published_study():
    summary = pd.read_csv(Path(__file__).parents[2] / "reports/which_interval/summary.csv")
    gaps = (summary.coverage - summary.level).abs().groupby([summary.statistic, summary.method]).mean()
    for name, own in gaps.groupby("statistic"):
        kind = next(
            one
            for one in vars(covsim.statistics).values()
            if isinstance(one, type) and one.__name__.lower() == name.replace("_", "")
        )
        first = next(method for method in (*kind.best_methods, *FOR_ROWS) if method in own[name])
        assert own[name][first] <= own.min() + 0.016, name


FRESH = [stats.gamma(0.5), stats.weibull_min(0.8), stats.lognorm(1.25), stats.pareto(4.5)]


def covered(number, statistic, calibrate):
    """For that one of the fresh samples: whether each kind of interval holds the truth."""
    law, n = FRESH[number % 4], (20, 40, 100)[number % 3]
    truth = {"mean": law.mean(), "median": law.median(), "sd": law.std()}[statistic]
    with warnings.catch_warnings(action="ignore"):
        table = covsim.interval(
            law.rvs(n, random_state=number), statistic=statistic, calibrate=calibrate, seed=number + 1, workers=1
        )
    rows = {"recommended": table[table.recommended], "bca": table[table.method == "bca"]}
    limits = {name: row[["low", "high"]].to_numpy()[0] for name, row in rows.items()}
    adjusted = table.reindex(columns=["low_adjusted", "high_adjusted"]).dropna().to_numpy()
    limits["adjusted where given"] = adjusted[0] if len(adjusted) else limits["recommended"]
    return {name: low <= truth <= high for name, (low, high) in limits.items()}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("statistic", "calibrate", "count"),
    [("mean", False, 1200), ("median", False, 1200), ("sd", False, 1200), ("mean", True, 600)],
)
def test_on_fresh_skewed_samples_it_beats_bca(statistic, calibrate, count):
    with ProcessPoolExecutor(2) as pool:
        found = pd.DataFrame(pool.map(covered, range(count), [statistic] * count, [calibrate] * count, chunksize=20))
    print(statistic, calibrate, {name: f"{100 * x.mean():.1f} ({100 * x.sem():.1f})" for name, x in found.items()})
    gained, lost = (found.recommended & ~found.bca).sum(), (found.bca & ~found.recommended).sum()
    assert stats.binomtest(gained, gained + lost, alternative="greater").pvalue < 0.01
