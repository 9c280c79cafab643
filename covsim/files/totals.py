"""Spotting a spreadsheet's totals, means and other summaries, which would pass for observations.

Their labels come in every language, so a row is judged by two other things: how it breaks the pattern of the
rows around it, and whether its number sums those up. The less it does the one, the more it must do the other.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from decimal import Decimal
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Row = Sequence[str]

_TOTAL = re.compile(r"((grand|sub)[ -]?)?totals?:?|summe|gesamt", re.IGNORECASE)
_SUMMARY = re.compile(
    r"((grand|sub)[ -]?)?totals?\b.*|(sum|all|overall|mean|average|avg|median|sd|std|stdev|min|max)\b.{0,15}",
    re.IGNORECASE,
)
BLOCK = 12  # rows at the end that may all be summaries
COINCIDENCE = 0.002  # a number's last digit, over the spread of its column, under which a match is no accident


class Oddness(IntEnum):
    """How far a row breaks the pattern of the others."""

    NONE = 0
    NAMED = 1  # it has a label of its own, as do the others
    ODD = 2  # a gap where they have none, or a label unlike theirs
    FOREIGN = 3  # a label of another kind than theirs: beside a gap, or a word in the first column


def _kind(cell: str) -> str:
    if not cell:
        return "blank"
    if not re.search(r"[^\W\d_]", cell):
        return "number"
    return "code" if re.search(r"\d", cell) else "word"


class _Pattern:
    """What the cells of each column are like, in all but a `share` of some rows."""

    def __init__(self, rows: Sequence[Row], share: float = 0) -> None:
        self.cells = [Counter(column) for column in zip(*rows, strict=False)]
        self.kinds = [Counter[str]() for _ in self.cells]
        for kinds, cells in zip(self.kinds, self.cells, strict=True):
            for cell, count in cells.items():
                kinds[_kind(cell)] += count
        self.count = len(rows)
        self.rare = share * len(rows)

    def oddness(self, row: Row, used: Mapping[int, Floats]) -> Oddness:
        found, foreign, has_gap = Oddness.NONE, [], False
        for place, (cell, cells, kinds) in enumerate(zip(row, self.cells, self.kinds, strict=False)):
            kind = _kind(cell)
            if place in used:
                continue
            if kind == "blank":
                has_gap = has_gap or kinds["blank"] <= self.rare
            elif kind != "number" and cells[cell] <= self.rare:
                is_unlike = kinds[kind] <= self.rare
                if is_unlike and kinds["blank"] < self.count / 2 and cell.upper() not in ("NA", "N/A"):
                    foreign.append(place)
                are_categories = 2 * len(cells) <= self.count
                found = max(found, Oddness.ODD if is_unlike or are_categories else Oddness.NAMED)
        if foreign and (has_gap or (foreign[0] == 0 and _kind(row[0]) == "word")):
            return Oddness.FOREIGN
        return max(found, Oddness.ODD) if has_gap else found


def _last_digit(value: float) -> float:
    return 10.0 ** min(int(Decimal(repr(float(value))).normalize().as_tuple().exponent), 0)


def _is_close(value: float, candidates: Sequence[float]) -> bool:
    """Up to the rounding of its last digit."""
    slack = max(min(_last_digit(value) / 2, 0.01 * abs(value)), 1e-9 * abs(value))
    return bool((np.abs(np.subtract(candidates, value)) <= slack).any())


def _chance_of_match(value: float, others: Floats) -> float:
    """Roughly how easily an observation would match a summary of the others; infinite if it matches none."""
    others = others[np.isfinite(others)]
    if len(others) < 2 or not np.isfinite(value) or np.ptp(others) == 0:
        return np.inf
    if len(others) > 2 and (others >= 0).all() and value > others.max() and _is_close(value, [others.sum()]):
        return 0.0
    least, lower, median, upper, most = np.quantile(others, [0, 0.25, 0.5, 0.75, 1])
    sd, count = others.std(ddof=1), len(others)
    spreads = [sd, others.std(), sd**2, sd / np.sqrt(count), most - least, upper - lower]
    if not _is_close(value, [others.sum(), others.mean(), least, lower, median, upper, most, count, *spreads]):
        return np.inf
    if np.count_nonzero(others == value) > max(1, 0.02 * count):  # a common value, such as a cost of 0
        return 1.0
    return float(min(_last_digit(value) / ((upper - lower) or sd), 0.5))


def _chance(at: int, others: slice, numbers: Mapping[int, Floats]) -> float:
    return min((_chance_of_match(x[at], x[others]) for x in numbers.values()), default=np.inf)


def _among_the_rows(ends: Mapping[int, Row], numbers: Mapping[int, Floats]) -> int | None:
    """A subtotal, or a summary above the data."""
    rows = list(ends.values())
    pattern = _Pattern(rows, share=0.2)
    since, looked_at = 0, 0
    for at, row in ends.items():
        if any(_TOTAL.fullmatch(cell) for cell in row):
            return at
        # A word that is a category, such as the rating "Average", comes back; a summary's label does not.
        is_labelled = any(
            _SUMMARY.fullmatch(cell) and cells[cell] == 1 for cell, cells in zip(row, pattern.cells, strict=False)
        )
        if looked_at < 2 * BLOCK and (is_labelled or pattern.oddness(row, numbers) == Oddness.FOREIGN):
            looked_at += 1
            spans = [slice(at), slice(since, at), *([slice(at + 1, None)] if at < BLOCK else [])]
            if any(_chance(at, span, numbers) < (np.inf if is_labelled else 1) for span in spans):
                return at
            since = at + 1
    return None


def _at_the_end(ends: Mapping[int, Row], numbers: Mapping[int, Floats]) -> int | None:
    """The first row of a closing block in which every row is out of the pattern."""
    places, rows = list(ends), list(ends.values())
    found = None
    for start in range(len(rows) - 1, max(len(rows) - BLOCK, 2) - 1, -1):
        pattern = _Pattern(rows[max(start - 200, 0) : start])
        oddness = [pattern.oddness(row, numbers) for row in rows[start:]]
        labels = [tuple(cell for cell in row if _kind(cell) == "word") for row in rows[start:]]
        if min(oddness) == Oddness.NONE or len(set(labels) - {()}) < len(labels) - labels.count(()):
            continue
        if min(oddness) == Oddness.FOREIGN and start >= 3:
            found = places[start]
            continue
        chance, above = 1.0, slice(places[start])
        for at in places[start:] if oddness[0] > Oddness.NAMED or places[start] < 10**5 else ():
            chance *= max(_chance(at, above, numbers), 1e-9)
            if np.isinf(chance):
                break
            if chance < 1 and min(oddness) > Oddness.NAMED:
                found = places[start]
        if chance < COINCIDENCE:
            found = places[start]
    return found


def _bare_sum(count: int, numbers: Mapping[int, Floats]) -> int | None:
    """With no label, only the arithmetic can tell; small whole numbers add up by chance."""
    for x in numbers.values():
        above = x[:-1][np.isfinite(x[:-1])]
        if count > 4 and np.isclose(x[-1], above.sum(), rtol=1e-6, atol=0) and above.min(initial=0) >= 0:
            return count - 1 if len(np.unique(above)) > 3 else None
    return None


def _beyond_coincidence(x: Floats) -> int | None:
    """A row that is the sum of all above it, or one near the end that is their mean, to too many digits for chance."""
    places = np.flatnonzero(np.isfinite(x))
    values = x[places]
    sums = np.cumsum(values)
    if values.min(initial=0) >= 0:
        for k in 3 + np.flatnonzero(values[3:] > sums[2:-1] * (1 - 1e-6))[:100]:
            is_sum = (
                values[k] < sums[k - 1] * (1 + 1e-6)
                and np.count_nonzero(values[:k]) > 2
                and values[:k].max() < values[k]
            )
            if is_sum and _last_digit(values[k]) < 1e-3 * values[k]:
                return int(places[k])
    for k in range(max(len(values) - 4, 5), len(values)):
        spread = np.ptp(np.quantile(values[: min(k, 1000)], [0.25, 0.75]))
        is_new = values[k] not in values[max(k - 1000, 0) : k]
        if is_new and _last_digit(values[k]) < 1e-4 * spread and _is_close(values[k], [sums[k - 1] / k]):
            return int(places[k])
    return None


def summary_row(ends: Mapping[int, Row], numbers: Mapping[int, Floats]) -> int | None:
    """The place of a row that sums up others. `numbers` are the columns that were read as such, by their place."""
    if not ends:
        return None
    found = [_among_the_rows(ends, numbers), _at_the_end(ends, numbers), _bare_sum(max(ends) + 1, numbers)]
    found += map(_beyond_coincidence, numbers.values())
    return min((at for at in found if at is not None), default=None)
