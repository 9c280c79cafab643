"""Which methods are best by some measure, as far as the experiments can tell."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd
from scipy import special

from covsim.report.view import View
from covsim.results.compare import Pair, pairs_with
from covsim.results.measures import MEASURES
from covsim.wording import counted, listed, shortened

MOST_PAIRED = 20_000  # experiments that are gone through for one pair


class Entrant(NamedTuple):
    """A row of the view, with its value of the measure."""

    procedure: str
    value: float
    mcse: float
    row: int
    members: int


def entrants_of(view: View, cells: pd.DataFrame, measure: str) -> dict[str, list[Entrant]]:
    """Those rows by their setting, without the methods that nobody could use."""
    columns = (view.procedure[cells.index], cells[measure], cells[f"{measure}_mcse"], cells.row, cells.members)
    found: dict[str, list[Entrant]] = {}
    for setting, *values in zip(view.setting[cells.index], *columns, strict=True):
        entrant = Entrant(*values)
        if abs(entrant.value) < float("inf") and not view.cell_at(entrant.row).is_yardstick:
            found.setdefault(setting, []).append(entrant)
    return found


def leaders(view: View, entrants: list[Entrant], measure: str, most_wins: bool = False) -> list[str]:
    """The one with the least of the measure, or the most; and all that cannot be told from it."""
    best, *others = sorted(entrants, key=lambda one: one.value, reverse=most_wins)
    z = special.ndtri(1 - 0.05 / max(len(entrants) * (len(entrants) - 1), 1))  # over all pairs

    def is_worse(entrant: Entrant) -> bool:
        if abs(entrant.value - best.value) > z * (entrant.mcse + best.mcse) + 1e-9 * abs(entrant.value):
            return True  # however the two are correlated
        (one, k), (other, _) = view.stored.rows[entrant.row], view.stored.rows[best.row]
        if entrant.members > 1 or not pairs_with(one, other):
            return False
        pair = Pair(view.stored.store, one, other, MOST_PAIRED)
        gap = pair.differences([MEASURES[measure]]).get(measure)
        at = pair.ours.index(k)
        return gap is not None and bool((-1 if most_wins else 1) * gap.value[at] > z * gap.mcse[at])

    return [best.procedure, *(one.procedure for one in others if not is_worse(one))]


def about_leaders(by_setting: Iterable[list[str]], settings: int) -> str:
    """As in "a in 2 settings; b and c, which the experiments cannot tell apart, in 1 setting"."""
    winners = Counter(tuple(sorted(names)) for names in by_setting if names)
    parts = []
    for names, count in winners.most_common(3):
        tie = ", which the experiments cannot tell apart," if len(names) > 1 else ""
        where = f" in {counted(count, 'setting')}" if settings > 1 else ""
        parts.append(f"{listed(shortened(names, 6))}{tie}{where}")
    more = "; the tables have the rest" if len(winners) > 3 else ""
    return "; ".join(parts).rstrip(",") + more
