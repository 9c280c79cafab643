"""Limits that are moved until neither misses more often than it should, in the calibration.

Each limit's distance from the estimate is stretched by a factor of its own. Moving the nominal tail areas instead
would stop at the most extreme replicate, which for skewed data is often not far enough. No limit moves inward: that
the calibration saw few misses on one side may only show that the sample lacks that tail.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from covsim.api.result import Result
from covsim.contracts import Floats
from covsim.own_data.recommending import Rival
from covsim.results.scores import Scores

OUTWARD = {"low": -1, "high": 1}
OPEN_FOR = {"low": "upper", "high": "lower"}  # the side for which that limit is infinite


def stretch_for(needed: Floats, reached: Floats, tail: float) -> float:
    """The least factor on the `reached` distances with which only that share falls short of the `needed` ones."""
    is_known = ~np.isnan(needed + reached)
    factors = np.where(reached > 0, needed / reached, np.where(needed > 0, np.inf, 0))[is_known]
    return float(np.quantile(factors, 1 - tail, method="inverted_cdf")) if len(factors) * tail >= 1 else np.nan


def _adjusted(row: pd.Series, scores: Scores) -> list[float]:
    k = list(scores.cell.terms).index(row.term)
    tail = (1 - row.level) / (2 if row.side == "two" else 1)
    limits = []
    for limit, outward in OUTWARD.items():
        if row.side == OPEN_FOR[limit]:
            limits.append(outward * np.inf)
            continue
        estimate = scores.estimate[:, k]
        factor = stretch_for(outward * -scores.error[:, k], outward * (scores[limit][:, k] - estimate), tail)
        is_usable = factor < np.inf and 0 < outward * (row[limit] - row.estimate) < np.inf
        limits.append(row.estimate + max(factor, 1) * (row[limit] - row.estimate) if is_usable else np.nan)
    return limits


def adjusted_limits(table: pd.DataFrame, wanted: Sequence[list[Rival]], calibration: Result) -> pd.DataFrame:
    """For each list of `wanted` rows, by its index: the limits of the first whose tails can both be set."""
    cells = {cell.labels: cell for cell in calibration.manifest.cells}
    scores: dict[str, Scores] = {}
    found = {}
    for rivals in wanted:
        for place, cell in ((one.place, cells[one.cell.labels]) for one in rivals if one.cell.labels in cells):
            if cell.key not in scores:
                scores[cell.key] = Scores(calibration.store.whole(cell.key, cell.experiments), cell)
            if not np.isnan(limits := _adjusted(table.iloc[place], scores[cell.key])).any():
                found[place] = limits
                break
    return pd.DataFrame(list(found.values()), list(found), ["low_adjusted", "high_adjusted"], dtype=float)
