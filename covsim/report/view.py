"""The summary as a report reads it: families pooled, each cell judged, and the axes that vary."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from covsim.errors import InputError, unknown
from covsim.results.families import binned, overview, trait_of
from covsim.results.measures import wilson
from covsim.results.stored import Stored
from covsim.results.tables import swept_columns
from covsim.study.study import Series
from covsim.wording import number, with_error

SETTING = ("scenario", "population", "statistic", "term", "n", "level")  # methods are compared within one
PROCEDURE = ("method", "scheme", "B")
HOLDS, CONSERVATIVE, ON_AVERAGE, UNCLEAR = "holds", "conservative", "holds on average only", "unclear"
RULE = (
    "At a level of 95%, a method holds if it covers from 94% to 97.5% and the experiments rule out 92.5%. It misses "
    "if it covers under 94%, and is conservative if it covers over 97.5%, where it also differs from the level by "
    "more than chance would explain in any of the study's cells. Otherwise it is unclear. At other levels the margins "
    "are a fifth and a half of 1 - level, but at most 2 and 5 points."
)


def is_exact(cells: pd.DataFrame) -> pd.Series:
    return cells["exact"].astype(bool) if "exact" in cells else pd.Series(False, cells.index)


def verdicts(cells: pd.DataFrame) -> pd.Series:
    """For each cell: holds, conservative, unclear, or how it misses."""
    allowed, count = np.minimum(1 - cells.level, 0.1), cells.experiments
    z = special.ndtri(1 - 0.025 / max(len(cells), 1))  # Bonferroni, so that a large grid shows no misses by chance
    exact = is_exact(cells)
    with np.errstate(all="ignore"):
        least, best = (
            np.where(exact, cells.coverage, x) for x in wilson(cells.coverage, cells.get("effective", count), z)
        )
    near = cells.coverage >= cells.level - allowed / 5 - 1e-12
    lean = cells.too_low - cells.too_high
    lopsided = lean.abs() > (cells.too_low + cells.too_high) / 3
    side = np.where(lopsided, np.where(lean > 0, "misses: too low", "misses: too high"), "misses: both sides")
    side = np.where(cells.failed / count >= (cells.level - cells.coverage) / 2, "misses: fails", side)
    too_much = cells.coverage > cells.level + allowed / 2 + 1e-12
    holds = near & ~too_much & (cells.coverage_low >= cells.level - allowed / 2)
    conditions = [holds, too_much & (least > cells.level), ~near & (best < cells.level)]
    return pd.Series(np.select(conditions, [HOLDS, CONSERVATIVE, side], UNCLEAR), cells.index)


def shown(name: str, value: Any) -> str:
    if pd.isna(value):
        return ""
    return f"{100 * value:.10g}%" if name == "level" else f"{value:.10g}" if isinstance(value, float) else str(value)


def phrase(labels: Mapping[str, Any]) -> str:
    """Labels in a row of words, as in "lognormal, mean, n=25, 95%"."""
    bare = ("scenario", "population", "statistic", "term", "level", "method", "scheme")
    words = [shown(k, v) if k in bare else f"{k}={shown(k, v)}" for k, v in labels.items() if not pd.isna(v)]
    return ", ".join(word for word in words if word != "value")


class View:
    def __init__(self, stored: Stored, **only: Any) -> None:
        self.stored = stored
        cells = overview(stored)
        cells = cells.assign(verdict=verdicts(cells), worst_part="")
        for cell in cells[(cells.members > 1) & cells.verdict.isin([HOLDS, CONSERVATIVE])].itertuples():
            if part := self._worst_part(cell):
                cells.loc[cell.Index, ["verdict", "worst_part"]] = ON_AVERAGE, part
        self.methods = list(dict.fromkeys(cells.method))  # of the whole study, so that colours stay put
        for name, wanted in only.items():
            if name not in cells:
                raise unknown("column", name, [c for c in (*SETTING, *PROCEDURE) if c in cells])
            values = wanted if isinstance(wanted, list | tuple) else [wanted]
            cells = cells[cells[name].isin(values) | (cells[name].isna() & (name in PROCEDURE))]
        if cells.empty:
            raise InputError(f"No cell has {only}.")
        self.all_cells = cells
        self.cells = cells[cells.experiments > 0]
        self.swept = [c for name, c in swept_columns(stored.manifest).items() if name.startswith("population.")]

    def _worst_part(self, cell: Any) -> str:
        """Where a family that holds as a whole misses, as it does for the extremes of shrunken effects."""
        series = self.series_of(cell)
        traits = [name for name in ("truth", *series.traits) if np.ptp(trait_of(series, cell.term, name)) > 0]
        if not traits:
            return ""
        bins = pd.concat(
            [binned(series, self.stored.store, cell.term, name).assign(trait=name) for name in traits],
            ignore_index=True,
        )
        misses = bins[verdicts(bins).str.startswith("misses")]
        if misses.empty:
            return ""
        worst = misses.loc[misses.coverage.idxmin()]
        span = " to ".join(dict.fromkeys(number(end, 3) for end in (worst.least, worst.most)))
        return f"{with_error(worst.coverage, worst.coverage_mcse, 100)}% where the {worst.trait} is {span}"

    def series_of(self, cell: Any) -> Series:
        """For a row of `cells`."""
        return self.stored.cell_series[cell.cell][0]

    def varying(self, names: Iterable[str], cells: pd.DataFrame | None = None) -> list[str]:
        cells = self.all_cells if cells is None else cells
        found = [name for name in names if name in cells and cells[name].nunique() > 1]
        # A label that follows from the others would only add words.
        for name, others in (("term", ["statistic"]), ("scenario", [*SETTING[1:], *PROCEDURE])):
            if name in found and len(cells.drop_duplicates([*others, name])) == len(cells.drop_duplicates(others)):
                found.remove(name)
        return found

    def fixed(self, names: Iterable[str]) -> dict[str, Any]:
        values = {name: self.all_cells[name].dropna().unique() for name in names if name in self.all_cells}
        return {name: unique[0] for name, unique in values.items() if len(unique) == 1}

    def names(self, cells: pd.DataFrame, columns: list[str]) -> pd.Series:
        rows = cells[columns].to_dict("records") if columns else [{}] * len(cells)
        return pd.Series([phrase(row) for row in rows], cells.index, dtype=object)

    @cached_property
    def setting(self) -> pd.Series:
        return self.names(self.cells, self.varying(SETTING))

    @cached_property
    def procedure(self) -> pd.Series:
        names = ["method", *self.varying(["scheme"]), *["B"] * self.compares_B]
        return self.names(self.cells, names).str.replace(", ", " / ")

    @cached_property
    def compares_B(self) -> bool:
        """Whether some method has several B in one setting."""
        by_method = self.cells.groupby([self.setting, "method", "scheme"], dropna=False)
        return bool((by_method.B.nunique() > 1).any())


def spread_out(items: Sequence[Any], most: int) -> list[Any]:
    """At most that many, evenly spaced, so that a large grid is sampled and not cut off."""
    places = np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)
    return [items[place] for place in places]
