"""The populations that an audit tries. They are fixed tables, so any statistic has an exact truth on them."""

from typing import Any

import numpy as np
from scipy import stats

from covsim.contracts import Statistic
from covsim.statistics import Function, MeanDifference, OeRatio, Proportion, RatioOfMeans
from covsim.statistics.columns import OnColumns
from covsim.study.entries import Entries

ROWS = 4000
SKEWED, TIED, TINY, OFFSET = "skewed right", "tied", "tiny scale", "large offset"


def _shapes(u: Any, floor: float) -> dict[str, Any]:
    skewed = stats.expon.ppf(u)
    return {
        SKEWED: skewed + floor,
        "symmetric": stats.norm.ppf(u) + 6 * floor,
        "skewed left": 10 - skewed,
        TIED: stats.poisson.ppf(u, 0.7) + floor,
        TINY: 1e-9 * (skewed + floor),
        OFFSET: 1e6 + skewed,
    }


def _tables(columns: dict[str, dict[str, Any]], **more: Any) -> Entries:
    return {name: {"data": table, "replace": False, **more} for name, table in columns.items()}


def batteries(statistic: Statistic) -> list[tuple[Entries, int]]:
    """Those that may suit, the likeliest first, each with how many times the usual n it needs."""
    if isinstance(statistic, Proportion):
        return [({f"p={p}": {"use": "bernoulli", "p": p} for p in (0.3, 0.5, 0.9, 0.05)}, 2)]
    if isinstance(statistic, OeRatio):
        return [({f"ratio={ratio}": {"use": "mortality", "ratio": ratio} for ratio in (1, 0.5, 2)}, 6)]
    grid = (np.arange(ROWS) + 0.5) / ROWS
    # The golden ratio scatters a second column evenly against the first.
    other = stats.norm.cdf(
        0.6 * stats.norm.ppf(grid) + 0.8 * stats.norm.ppf(np.arange(1, ROWS + 1) * 0.6180339887498949 % 1)
    )
    floor = 0.5 if isinstance(statistic, RatioOfMeans) else 0.0
    x, y = _shapes(grid, floor), _shapes(other, floor)
    single = (_tables({name: {"x": x[name]} for name in x}), 1)
    paired = (_tables({name: {"x": x[name], "y": y[name]} for name in x}), 1)
    if isinstance(statistic, MeanDifference):
        group = np.where(np.arange(ROWS) % 5 < 2, "a", "b")
        return [(_tables({name: {"x": x[name], "group": group} for name in x}, group="group"), 2)]
    if isinstance(statistic, Function):
        return [single, paired]
    return [paired if isinstance(statistic, OnColumns) and len(statistic.roles) == 2 else single]
