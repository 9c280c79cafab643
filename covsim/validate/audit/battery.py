"""The populations that an audit tries. They are fixed tables, so any statistic has an exact truth on them."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from covsim.contracts import Columns, Floats, Population, Statistic
from covsim.contracts.estimands import DifferenceOfMeans, MeanRatio, ObservedOverExpected, Probability
from covsim.populations import Bernoulli, Data, Mortality
from covsim.study.choices import Choice

ROWS = 4000
SKEWED = "skewed right"
TIED = "tied"
TINY = "tiny scale"
OFFSET = "large offset"


class Battery(NamedTuple):
    """Populations, and how many times the usual n they need."""

    populations: list[Choice[Population]]
    factor: int = 1


def _shapes(u: Floats, floor: float) -> dict[str, Floats]:
    skewed = stats.expon.ppf(u)
    return {
        SKEWED: skewed + floor,
        "symmetric": stats.norm.ppf(u) + 6 * floor,
        "skewed left": 10 - skewed,
        TIED: stats.poisson.ppf(u, 0.7) + floor,
        TINY: 1e-9 * (skewed + floor),
        OFFSET: 1e6 + skewed,
    }


def _tables(tables: dict[str, Columns], **design: str) -> list[Choice[Population]]:
    return [Choice(name, Data(table, replace=False, **design)) for name, table in tables.items()]


def batteries(statistic: Statistic) -> list[Battery]:
    """Those that may suit, the likeliest first."""
    estimand = statistic.estimand
    if isinstance(estimand, Probability):
        return [Battery([Choice(f"p={p}", Bernoulli(p=p)) for p in (0.3, 0.5, 0.9, 0.05)], 2)]
    if isinstance(estimand, ObservedOverExpected):
        return [Battery([Choice(f"ratio={ratio}", Mortality(ratio=ratio)) for ratio in (1, 0.5, 2)], 6)]
    grid = (np.arange(ROWS) + 0.5) / ROWS
    # The golden ratio scatters a second column evenly against the first.
    scattered = np.arange(1, ROWS + 1) * 0.6180339887498949 % 1
    other = stats.norm.cdf(0.6 * stats.norm.ppf(grid) + 0.8 * stats.norm.ppf(scattered))
    floor = 0.5 if isinstance(estimand, MeanRatio) else 0.0
    x, y = _shapes(grid, floor), _shapes(other, floor)
    if isinstance(estimand, DifferenceOfMeans):
        group = np.where(np.arange(ROWS) % 5 < 2, "a", "b")
        return [Battery(_tables({name: {"x": x[name], "group": group} for name in x}, group="group"), 2)]
    single = Battery(_tables({name: {"x": x[name]} for name in x}))
    paired = Battery(_tables({name: {"x": x[name], "y": y[name]} for name in x}))
    return {1: [single], 2: [paired]}.get(len(estimand.columns), [single, paired])
