"""Whether a cell holds its level."""

import numpy as np
import pandas as pd
from scipy import special

from covsim.contracts import Column
from covsim.results.inference import wilson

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


def is_exact(cells: pd.DataFrame) -> pd.Series:
    """For rows of a summary: whether their samples were enumerated."""
    return cells["exact"].astype(bool) if "exact" in cells else pd.Series(False, cells.index)


def verdicts(cells: pd.DataFrame) -> pd.Series:
    """For rows of a summary, by the `RULE`: holds, conservative, unclear, or how it misses."""
    coverage, level = cells.coverage, cells.level
    allowed = np.minimum(1 - level, 0.1)
    z = special.ndtri(1 - 0.025 / max(len(cells), 1))  # Bonferroni, so that a large grid shows no misses by chance
    with np.errstate(all="ignore"):
        limits = wilson(coverage, cells.get("effective", cells.experiments), z)
    least, most = np.where(is_exact(cells), coverage, limits)
    is_near = coverage >= level - allowed / 5 - 1e-12
    is_too_much = coverage > level + allowed / 2 + 1e-12
    holds = is_near & ~is_too_much & (cells.coverage_low >= level - allowed / 2)
    conditions = [holds, is_too_much & (least > level), ~is_near & (most < level)]
    return pd.Series(np.select(conditions, [HOLDS, CONSERVATIVE, _how_it_misses(cells)], UNCLEAR), cells.index)


def _how_it_misses(cells: pd.DataFrame) -> Column:
    """By failing, if that is half the shortfall; else on a side that has over twice the other's misses."""
    fails = cells.failed / cells.experiments >= (cells.level - cells.coverage) / 2
    conditions = [fails, cells.too_low > 2 * cells.too_high, cells.too_high > 2 * cells.too_low]
    return np.select(conditions, ["misses: fails", "misses: too low", "misses: too high"], "misses: both sides")
