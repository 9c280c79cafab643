"""What the results say of each interval: where it holds its level, and where it misses."""

from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

import pandas as pd

from covsim.report.blocks import Table
from covsim.report.verdicts import CONSERVATIVE, HOLDS, ON_AVERAGE, UNCLEAR
from covsim.report.view import View
from covsim.study.labels import SETTING, phrase, shown
from covsim.wording import counted, listed

_SIDES = {
    "misses: too low": "too low",
    "misses: too high": "too high",
    "misses: both sides": "on both sides",
    "misses: fails": "by failing",
}
FEW = 3  # settings that are named one by one


class _Entry(NamedTuple):
    """A row of the view."""

    setting: str
    procedure: str
    verdict: str


def _for(setting: str) -> str:
    return f" for {setting}" if setting else ""


class Findings:
    """A view's verdicts, as sentences and as a table."""

    def __init__(self, view: View) -> None:
        self.view = view
        self.cells = view.cells.assign(setting=view.setting, procedure=view.procedure)

    @cached_property
    def by_setting(self) -> dict[str, list[_Entry]]:
        """The rows that are compared with each other."""
        groups = defaultdict(list)
        for entry in map(_Entry._make, self.cells[list(_Entry._fields)].itertuples(index=False)):
            groups[entry.setting].append(entry)
        return dict(groups)

    def _always(self, some: pd.DataFrame, every: pd.DataFrame) -> str:
        """The values of the shorter axes at which it happens every time."""
        found = []
        for axis in self.view.varying(SETTING, every) if len(some) < len(every) else ():
            totals = every[axis].value_counts(sort=False)
            hits = some[axis].value_counts()
            values = [shown(axis, value) for value, total in totals.items() if hits.get(value) == total]
            if values and len(totals) <= 12:
                found.append(f"{axis} is {listed(values, 'or')}")
        return f", and always where {' or where '.join(found)}" if found else ""

    def _where(self, some: pd.DataFrame, every: pd.DataFrame, how: pd.Series | None = None) -> str:
        if len(some) <= FEW:
            places = [_for(setting) for setting in some.setting]
            return " and".join(places if how is None else (f"{a} ({b})" for a, b in zip(places, how, strict=True)))
        share = f"all {len(every):,}" if len(some) == len(every) else f"{len(some):,} of {len(every):,}"
        sides = "" if how is None else f" ({', '.join(f'{n:,} {side}' for side, n in how.value_counts().items())})"
        return f" in {share} settings{sides}{self._always(some, every)}"

    def _in_settings(self, count: int) -> str:
        return f" in {counted(count, 'setting')}" if len(self.by_setting) > 1 else ""

    def _about(self, name: str, cells: pd.DataFrame) -> str:
        parts = []
        if len(holds := cells[cells.verdict == HOLDS]):
            parts.append(f"holds its level{self._where(holds, cells)}.")
        if len(wide := cells[cells.verdict == CONSERVATIVE]):
            parts.append(f"is conservative{self._where(wide, cells)}, covering up to {100 * wide.coverage.max():.1f}%.")
        partly = cells[cells.verdict == ON_AVERAGE]
        for cell in partly.head(FEW).itertuples():
            parts.append(f"holds only on average{_for(cell.setting)}, covering {cell.worst_part}.")
        if len(partly) > FEW:
            parts.append(f"does so in {len(partly) - FEW:,} more.")
        if len(misses := cells[cells.verdict.isin(_SIDES)]):
            # By its upper limit, so that a cell of an unfinished run is not the worst by a few unlucky experiments.
            worst = misses.loc[(misses.coverage_high - misses.level).idxmin()]
            size = f"At worst, for {worst.setting}, it covers" if len(misses) > 1 else "It covers"
            where = self._where(misses, cells, misses.verdict.map(_SIDES))
            parts.append(f"misses{where}. {size} {100 * worst.coverage:.1f}%.")
        if len(unclear := cells[cells.verdict == UNCLEAR]):
            parts.append(f"is too close to call{self._in_settings(len(unclear))}.")
        return f"{name} {' It '.join(parts)}"

    def sentences(self, most: int = 30) -> list[str]:
        """One for each method."""
        groups = list(self.cells.groupby("procedure", sort=False))
        lines = [self._about(name, cells) for name, cells in groups[:most]]
        if len(groups) > most:
            lines.append(f"The tables have the other {len(groups) - most:,} methods.")
        return lines

    def table(self) -> Table:
        """A row for each setting."""
        names = ("setting", "hold", "conservative", "miss", "unclear")
        columns: dict[str, list[str]] = {name: [] for name in names}
        for setting, cells in self.by_setting.items():
            misses = [f"{c.procedure} ({c.verdict.removeprefix('misses: ')})" for c in cells if c.verdict in _SIDES]
            misses += [f"{c.procedure} (for some terms)" for c in cells if c.verdict == ON_AVERAGE]
            columns["setting"].append(setting or phrase(self.view.fixed(SETTING)))
            columns["miss"].append(", ".join(misses))
            for name, verdict in (("hold", HOLDS), ("conservative", CONSERVATIVE), ("unclear", UNCLEAR)):
                columns[name].append(", ".join(c.procedure for c in cells if c.verdict == verdict))
        if not any(columns["conservative"]):
            del columns["conservative"]
        return Table("verdicts", "The verdicts, setting by setting.", columns)
