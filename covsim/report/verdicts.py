"""Whether a cell holds its level, or as a test its size."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd
from scipy import special

from covsim.contracts import Column
from covsim.methods.tails import toward
from covsim.results.inference import wilson
from covsim.study.cell import Cell
from covsim.study.labels import AT_TRUTH

HOLDS = "holds"
CONSERVATIVE = "conservative"
ON_AVERAGE = "holds on average only"
UNCLEAR = "unclear"
RULE = (
    "At a level of 95%, a method holds if it covers from 94% to 97.5% and the experiments rule out 92.5%. It misses "
    "if it covers under 94%, and is conservative if it covers over 97.5%, where it also differs from the level by "
    "more than chance would explain in any of the study's cells. Otherwise it is unclear. At other levels the margins "
    "are a fifth and a half of 1 - level, but at most 2 and 5 points."
)
TOO_OFTEN = "misses: rejects too often"
POWER = "power"
UNFAIR_POWER = "power, but its size misses"
SIZE_RULE = (
    "Where the null value is true, a test is judged by the share of experiments in which it neither rejects nor fails, "
    "as an interval is by its coverage. At 5%, it holds its size if it rejects from 2.5% to 6% and the experiments "
    "rule out 7.5%. Elsewhere its rejection is its power, which is marked if it misses its size in the nearest null "
    "setting."
)


def is_exact(cells: pd.DataFrame) -> pd.Series:
    """For rows of a summary: whether their samples were enumerated."""
    return cells["exact"].astype(bool) if "exact" in cells else pd.Series(False, cells.index)


def verdicts(cells: pd.DataFrame) -> pd.Series:
    """For rows of a summary, by the `RULE`: holds, conservative, unclear, or how it misses."""
    coverage, level, coverage_low = (cells[name].to_numpy(float) for name in ("coverage", "level", "coverage_low"))
    allowed = np.minimum(1 - level, 0.1)
    z = special.ndtri(1 - 0.025 / max(len(cells), 1))  # Bonferroni, so that a large grid shows no misses by chance
    with np.errstate(all="ignore"):
        limits = wilson(coverage, cells.get("effective", cells.experiments).to_numpy(float), z)
    least, most = np.where(is_exact(cells), coverage, limits)
    is_near = coverage >= level - allowed / 5 - 1e-12
    is_too_much = coverage > level + allowed / 2 + 1e-12
    holds = is_near & ~is_too_much & (coverage_low >= level - allowed / 2)
    conditions = [holds, is_too_much & (least > level), ~is_near & (most < level)]
    return pd.Series(np.select(conditions, [HOLDS, CONSERVATIVE, _how_it_misses(cells)], UNCLEAR), cells.index)


def _how_it_misses(cells: pd.DataFrame) -> Column:
    """By failing, if that is half the shortfall; else on a side that has over twice the other's misses."""
    fails = cells.failed / cells.experiments >= (cells.level - cells.coverage) / 2
    conditions = [fails, cells.too_low > 2 * cells.too_high, cells.too_high > 2 * cells.too_low]
    return np.select(conditions, ["misses: fails", "misses: too low", "misses: too high"], "misses: both sides")


def size_verdicts(cells: pd.DataFrame) -> pd.Series:
    """For rows of a summary in which the null value is true, by the `SIZE_RULE`."""
    kept = (1 - cells.rejection - cells.failed / cells.experiments).clip(0, 1)
    least = np.where(is_exact(cells), kept, wilson(kept, cells.experiments)[0])
    as_intervals = cells.assign(coverage=kept, coverage_low=least, effective=cells.experiments, too_low=0, too_high=0)
    return verdicts(as_intervals).replace("misses: both sides", TOO_OFTEN)


def null_is(cell: Cell, places: Sequence[int]) -> Literal["true", "inside", "false", ""]:
    """For those of its terms. On one side it may be true with room to spare, `inside`. Empty if it is not known."""
    null_value = cell.labels.null_value
    if null_value == AT_TRUTH:
        return "true"
    if null_value is None or not cell.has_truth:
        return ""
    if cell.has_drawn_truth:
        return "false"
    truth, error = (np.array(values, dtype=float)[list(places)] for values in (cell.truth, cell.truth_mcse))
    gap = toward(truth - float(null_value), cell.labels.side)
    slack = 4 * error + 1e-12 * np.maximum(np.abs(truth), abs(float(null_value)))
    if (np.abs(gap) <= slack).all():
        return "true"
    if (gap <= slack).all():
        return "inside"
    return "false" if (gap > slack).all() else ""


def verdicts_as_tests(cells: pd.DataFrame, swept: Sequence[str]) -> pd.Series:
    """For rows with a `rejection` and a `null_is`; `swept` are the columns of the populations' parameters."""
    found = pd.Series(np.where(cells.null_is == "false", POWER, ""), cells.index, dtype=object)
    at_null = cells[cells.null_is == "true"]
    found[at_null.index] = size_verdicts(at_null)
    inside = size_verdicts(cells[cells.null_is == "inside"])  # there, to reject seldom is right
    found[inside.index[inside == TOO_OFTEN]] = TOO_OFTEN
    if not found.str.startswith("misses").any():
        return found
    traits = cells[list(swept)].assign(name=cells.population.str.partition("(")[0]).astype(str).fillna("")
    same = ["statistic", "term", "n", "scheme", "B", "method", "level", "side"]
    for _, some in cells.groupby(same, dropna=False):
        nulls, others = (some.index[some.null_is == value] for value in ("true", "false"))
        misses = found[nulls].str.startswith("misses").to_numpy(bool)
        if misses.any():
            likeness = (traits.loc[others].to_numpy()[:, None] == traits.loc[nulls].to_numpy()).sum(axis=2)
            is_nearest = likeness == likeness.max(axis=1, keepdims=True)
            found[others[(is_nearest & misses).any(axis=1)]] = UNFAIR_POWER
    return found
