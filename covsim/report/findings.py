"""The answer, computed from the results: what holds its level, what misses, and what is narrowest."""

from collections import Counter
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from covsim.report.blocks import Table
from covsim.report.view import CONSERVATIVE, HOLDS, ON_AVERAGE, SETTING, UNCLEAR, View, phrase, shown
from covsim.results.compare import paired, pairs_with

_SIDES = {
    "misses: too low": "too low",
    "misses: too high": "too high",
    "misses: both sides": "on both sides",
    "misses: fails": "by failing",
}
FEW = 3  # settings that are named one by one


def listed(items: list[str], joint: str = "and") -> str:
    return f"{', '.join(items[:-1])} {joint} {items[-1]}" if len(items) > 1 else "".join(items)


class Findings:
    def __init__(self, view: View) -> None:
        self.view = view
        self.cells = view.cells.assign(setting=view.setting, procedure=view.procedure)

    @cached_property
    def by_setting(self) -> dict[str, list[Any]]:
        groups: dict[str, list[Any]] = {}
        names = ["setting", "procedure", "method", "verdict", "width", "width_mcse", "cell", "members"]
        for cell in self.cells[names].itertuples():
            groups.setdefault(cell.setting, []).append(cell)
        return groups

    @cached_property
    def narrowest(self) -> dict[str, list[str]]:
        """In each setting, the narrowest method that holds and all that cannot be told from it."""
        found = {}
        for setting, cells in self.by_setting.items():
            # A conservative method counts only against one that holds: alone, it may be as wide as can be.
            usable = [c for c in cells if np.isfinite(c.width) and not self.view.series_of(c).is_yardstick]
            verdicts = (HOLDS, CONSERVATIVE) if any(c.verdict == HOLDS for c in usable) else ()
            holding = [c for c in usable if c.verdict in verdicts]
            holding.sort(key=lambda cell: cell.width)
            z = special.ndtri(1 - 0.05 / max(len(holding) * (len(holding) - 1), 1))  # over all pairs
            found[setting] = [c.procedure for c in holding if c is holding[0] or not self._wider(c, holding[0], z)]
        return found

    def _wider(self, cell: Any, best: Any, z: float) -> bool:
        if cell.width - best.width > z * (cell.width_mcse + best.width_mcse) + 1e-9 * cell.width:
            return True  # however the two are correlated
        stored = self.view.stored
        (one, k), (other, _) = stored.cell_series[cell.cell], stored.cell_series[best.cell]
        if cell.members > 1 or not pairs_with(one, other):
            return False
        difference = paired(stored.store, one, other, most=20_000)
        return bool(difference["width_difference"][k] > z * difference["width_difference_mcse"][k])

    def _always(self, some: pd.DataFrame, every: pd.DataFrame) -> str:
        """The values of the shorter axes at which it happens every time."""
        found = []
        for axis in self.view.varying(SETTING, every) if len(some) < len(every) else ():
            totals, hits = every[axis].value_counts(sort=False), some[axis].value_counts()
            values = [shown(axis, value) for value, total in totals.items() if hits.get(value) == total]
            if values and len(totals) <= 12:
                found.append(f"{axis} is {listed(values, 'or')}")
        return f", and always where {' or where '.join(found)}" * bool(found)

    def _where(self, some: pd.DataFrame, every: pd.DataFrame, how: pd.Series | None = None) -> str:
        if len(some) <= FEW:
            places = [f" for {setting}" * bool(setting) for setting in some.setting]
            return " and".join(places if how is None else (f"{a} ({b})" for a, b in zip(places, how, strict=True)))
        share = f"all {len(every):,}" if len(some) == len(every) else f"{len(some):,} of {len(every):,}"
        sides = "" if how is None else f" ({', '.join(f'{n:,} {side}' for side, n in how.value_counts().items())})"
        return f" in {share} settings{sides}{self._always(some, every)}"

    def _about(self, name: str, cells: pd.DataFrame) -> str:
        holds, unclear = cells[cells.verdict == HOLDS], cells[cells.verdict == UNCLEAR]
        misses, parts = cells[cells.verdict.isin(_SIDES)], []
        if len(holds):
            parts.append(f"holds its level{self._where(holds, cells)}.")
        if len(wide := cells[cells.verdict == CONSERVATIVE]):
            parts.append(f"is conservative{self._where(wide, cells)}, covering up to {100 * wide.coverage.max():.1f}%.")
        partly = cells[cells.verdict == ON_AVERAGE]
        for cell in partly.head(FEW).itertuples():
            parts.append(
                f"holds only on average{f' for {cell.setting}' * bool(cell.setting)}, covering {cell.worst_part}."
            )
        if len(partly) > FEW:
            parts.append(f"does so in {len(partly) - FEW:,} more.")
        if len(misses):
            # By its upper limit, so that a cell of an unfinished run is not the worst by a few unlucky experiments.
            worst = misses.loc[(misses.coverage_high - misses.level).idxmin()]
            size = f"At worst, for {worst.setting}, it covers" if len(misses) > 1 else "It covers"
            where = self._where(misses, cells, misses.verdict.map(_SIDES))
            parts.append(f"misses{where}. {size} {100 * worst.coverage:.1f}%.")
        if len(unclear):
            count = f" in {len(unclear):,} setting{'s' * (len(unclear) > 1)}" * (len(self.by_setting) > 1)
            parts.append(f"is too close to call{count}.")
        return f"{name} {' It '.join(parts)}"

    def sentences(self, most: int = 30) -> list[str]:
        groups = list(self.cells.groupby("procedure", sort=False))
        lines = [self._about(name, cells) for name, cells in groups[:most]]
        lines += [f"The tables have the other {len(groups) - most:,} methods."] * (len(groups) > most)
        if len(groups) < 2:
            return lines
        winners = Counter(tuple(sorted(names)) for names in self.narrowest.values() if names)
        if not winners:
            return [*lines, "No usable method is shown to hold its level, so none is called narrowest."]
        parts = []
        for names, count in winners.most_common(3):
            tie = listed(list(names if len(names) <= 6 else (*names[:5], f"{len(names) - 5} more")))
            where = f" in {count:,} setting{'s' * (count > 1)}" * (len(self.by_setting) > 1)
            parts.append(tie + ", which the experiments cannot tell apart," * (len(names) > 1) + where)
        more = "; the table has the rest" * (len(winners) > 3)
        return [*lines, f"Narrowest of those that hold: {'; '.join(parts).rstrip(',')}{more}."]

    def table(self) -> Table:
        names = ("setting", "hold", "narrowest", "conservative", "miss", "unclear")
        columns: dict[str, list[str]] = {name: [] for name in names}
        for setting, cells in self.by_setting.items():
            misses = [f"{c.procedure} ({c.verdict.removeprefix('misses: ')})" for c in cells if c.verdict in _SIDES]
            misses += [f"{c.procedure} (for some terms)" for c in cells if c.verdict == ON_AVERAGE]
            columns["setting"].append(setting or phrase(self.view.fixed(SETTING)))
            columns["narrowest"].append(" or ".join(self.narrowest[setting]))
            columns["miss"].append(", ".join(misses))
            for name, verdict in (("hold", HOLDS), ("conservative", CONSERVATIVE), ("unclear", UNCLEAR)):
                columns[name].append(", ".join(c.procedure for c in cells if c.verdict == verdict))
        if not any(columns["conservative"]):
            del columns["conservative"]
        caption = 'Setting by setting. Methods joined by "or" differ in width by no more than Monte Carlo error.'
        return Table("verdicts", caption, columns)
