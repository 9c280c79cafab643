"""The populations that an audit tries. They are fixed tables, so any statistic has an exact truth on them."""

from typing import NamedTuple

import numpy as np
from scipy import special, stats

from covsim.contracts import Columns, Floats, Population, Statistic
from covsim.contracts.estimands import (
    AreaUnderCurve,
    DifferenceOfMeans,
    FScore,
    Inequality,
    MeanRatio,
    ObservedOverExpected,
    Probability,
)
from covsim.populations import Bernoulli, Data, Mortality
from covsim.study.choices import Choice

ROWS = 4000
TIED = "tied"
TINY = "tiny scale"
OFFSET = "large offset"
SHAPES = ("skewed right", "symmetric", "skewed left", TIED, TINY, OFFSET)
CHECKS = {TIED: "ties", TINY: "scale", OFFSET: "shift"}  # what a fault is called that shows in that population alone


class Battery(NamedTuple):
    """Populations, and how many times the usual n they need."""

    populations: list[Choice[Population]]
    factor: int = 1


def _grids(number: int) -> tuple[Floats, Floats]:
    """Evenly spread chances, and others that go with them. Tables of different sizes have their own random rows."""
    rows = ROWS + 5 * number
    even = (np.arange(rows) + 0.5) / rows
    # The golden ratio scatters a second column evenly against the first.
    scattered = np.arange(1, rows + 1) * 0.6180339887498949 % 1
    return even, special.ndtr(0.6 * special.ndtri(even) + 0.8 * special.ndtri(scattered))


def _shaped(shape: str, chances: Floats, floor: float) -> Floats:
    skewed = stats.expon.ppf(chances)
    if shape == TIED:
        return stats.poisson.ppf(chances, 0.7) + floor
    return {
        "skewed right": skewed + floor,
        "symmetric": special.ndtri(chances) + 10 * floor,
        "skewed left": 10 - skewed,
        TINY: 1e-9 * (skewed + floor),
        OFFSET: 1e6 + skewed,
    }[shape]


def _table(name: str, columns: Columns, **design: str) -> Choice[Population]:
    return Choice(name, Data(columns, replace=False, **design))


def _of_columns(count: int, floor: float, centre: float | None) -> Battery:
    tables = []
    for number, shape in enumerate(SHAPES):
        columns = {
            name: _shaped(shape, chances, floor) for name, chances in zip("xy"[:count], _grids(number), strict=False)
        }
        if centre is not None and count == 1:
            if shape == OFFSET or (shape == TINY and centre):
                continue
            if shape == TIED:  # its mean and its median are 1, so it stays whole
                columns["x"] = stats.poisson.ppf(_grids(number)[0], 1)
            columns["x"] += centre - (1 if shape == TIED else columns["x"].mean())
        tables.append(_table(shape, columns))
    return Battery(tables)


def _of_two_groups(floor: float, differ: bool) -> Battery:
    """The smaller group has twice the spread. Where they `differ`, so do their means."""
    tables = []
    for number, shape in enumerate(SHAPES):
        x = _shaped(shape, _grids(number)[0], floor)
        is_smaller = np.arange(len(x)) % 5 < 2
        pivot = x.min() if differ else x.mean()
        if shape != TIED:
            x = np.where(is_smaller, pivot + 2 * (x - pivot), x)
        tables.append(_table(shape, {"x": x, "group": is_smaller.astype(float)}, group="group"))
    return Battery(tables, 2)


def _of_labels() -> Battery:
    tables = []
    for number, (name, share) in enumerate({"balanced": 0.5, "few cases": 0.25, TIED: 0.4, "predictions": 0.4}.items()):
        risk, chances = _grids(number)
        score = {TIED: chances.round(1), "predictions": chances.round()}.get(name, chances)
        tables.append(_table(name, {"label": (risk > 1 - share).astype(float), "score": score}))
    return Battery(tables, 3)


def batteries(statistic: Statistic, of_two_groups: bool, null_value: float | None) -> list[Battery]:
    """Those that may suit, the likeliest first. For a test of one fixed `null_value`, they lie about it."""
    estimand = statistic.estimand
    if isinstance(estimand, Probability):
        return [Battery([Choice(f"p={p}", Bernoulli(p=p)) for p in (0.3, 0.5, 0.9, 0.05)], 2)]
    if isinstance(estimand, ObservedOverExpected):
        return [Battery([Choice(f"ratio={ratio}", Mortality(ratio=ratio)) for ratio in (1, 0.5, 2)], 6)]
    if isinstance(estimand, AreaUnderCurve | FScore):
        return [_of_labels()]
    if isinstance(estimand, DifferenceOfMeans):
        return [_of_two_groups(0.0, differ=null_value is None)]
    floor = 0.5 if of_two_groups or isinstance(estimand, MeanRatio | Inequality) else 0.0
    if of_two_groups:
        return [_of_two_groups(floor, differ=null_value is None)]
    counts = [len(estimand.columns)] if len(estimand.columns) in (1, 2) else [1, 2]
    return [_of_columns(count, floor, null_value) for count in counts]
