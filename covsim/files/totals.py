"""Spotting a spreadsheet's totals and means, which would pass for observations."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

_TOTAL = re.compile(r"((grand|sub)[ -]?)?totals?:?|summe|gesamt", re.IGNORECASE)
_SUMMARY = re.compile(
    r"((grand|sub)[ -]?)?totals?\b.*|(sum|all|overall|mean|average|avg|median|sd|std|stdev|min|max)\b.{0,15}",
    re.IGNORECASE,
)
LOOKED_AT = 2000  # rows from the end


def _summarises(value: float, above: NDArray[np.float64]) -> bool:
    if len(above) < 2 or np.ptp(above) == 0:
        return False
    summaries = [above.sum(), above.mean(), np.median(above), above.std(ddof=1)]
    return bool(np.isclose(value, summaries, rtol=3e-3, atol=0).any())


def summary_row(cells: pd.DataFrame, numbers: Sequence[NDArray[np.float64]]) -> int | None:
    """The number of a row that sums up those above it. `numbers` are the columns that were read as such."""
    start = max(len(cells) - LOOKED_AT, 0)
    texts = [[str(cell).strip() for cell in row] for row in cells.iloc[start:].to_numpy(object).tolist()]
    # A word that is a category, such as the rating "Average", comes back; a summary's label does not.
    repeats = pd.Series(
        [text for row in texts for text in row if _SUMMARY.fullmatch(text)], dtype=object
    ).value_counts()
    for at, row in enumerate(texts, start):
        if any(_TOTAL.fullmatch(text) for text in row if text in repeats.index):
            return int(cells.index[at])
        if any(repeats.get(text) == 1 for text in row) and any(_summarises(x[at], _known(x[:at])) for x in numbers):
            return int(cells.index[at])
    # With no label, only the arithmetic can tell; small whole numbers add up by chance.
    unlabelled = len(texts) > 4 and (len(texts[-1]) == 1 or any(a and not b for a, b in zip(*texts[-2:], strict=True)))
    for x in numbers if unlabelled else ():
        above = _known(x[:-1])
        if len(np.unique(above)) > 3 and (above >= 0).all():
            candidates = [above.sum()] if len(texts[-1]) == 1 else [above.sum(), above.mean()]
            if np.isclose(x[-1], candidates, rtol=1e-6, atol=0).any():
                return int(cells.index[-1])
    return None


def _known(values: NDArray[np.float64]) -> NDArray[np.float64]:
    return values[np.isfinite(values)]
