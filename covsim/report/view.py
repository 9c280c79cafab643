"""The summary as a report reads it: families pooled, each cell judged, and the axes that vary."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from functools import cached_property

import numpy as np
import pandas as pd

from covsim.bootstrap.rules import OWN_ESTIMATE
from covsim.errors import InputError, unknown
from covsim.report.verdicts import CONSERVATIVE, HOLDS, ON_AVERAGE, null_is, verdicts, verdicts_as_tests
from covsim.results.families import binned, overview, pooled_terms, trait_of
from covsim.results.rows import swept_columns
from covsim.results.stored import Stored
from covsim.study.cell import Cell
from covsim.study.labels import PROCEDURE, QUESTION, ROW, SETTING, Labels, phrase
from covsim.wording import number, with_error

COLOURS = 9  # that a reader can tell apart


class View:
    """`only` picks rows by the values of their columns.

    `all_cells` has a row for each cell and family of terms; `done` those with experiments; and `cells` those of them
    that have a coverage, or the measure that `having` was given.
    """

    def __init__(self, stored: Stored, only: Mapping[str, object] | None = None) -> None:
        self.stored = stored
        cells = _with_question(overview(stored))
        cells = cells.assign(verdict=verdicts(cells).where(cells.coverage.notna(), ""), worst_part="")
        for family in cells[(cells.members > 1) & cells.verdict.isin([HOLDS, CONSERVATIVE])].itertuples():
            if part := self._worst_part(self.cell_at(family.row), family.term):
                cells.loc[family.Index, ["verdict", "worst_part"]] = ON_AVERAGE, part
        swept = swept_columns(stored.manifest.cells)
        self.swept = [column for name, column in swept.items() if name.startswith("population.")]
        cells = self._as_tests(_under_one_estimand(cells, stored.config.get("estimand")))
        self._looks = _looks(cells)  # of the whole study, so that colours stay put
        self.all_cells = picked(cells, only or {})
        self.done = self.all_cells[self.all_cells.experiments > 0]
        self.cells = self.done[self.done.coverage.notna()]

    def having(self, measure: str) -> View:
        """The same, with the cells that have this measure as its `cells`."""
        other = copy(self)
        other.cells = self.done[self.done[measure].notna()]
        for cached in ("setting", "procedure", "compares_B"):
            vars(other).pop(cached, None)
        return other

    def at_largest_B(self, cells: pd.DataFrame) -> pd.DataFrame:
        """Of some of `cells`: for each method and setting, the one with the most resamples."""
        if not self.compares_B:
            return cells
        largest = cells.groupby([self.setting[cells.index], "method", "scheme"], dropna=False).B.transform("max")
        return cells[cells.B.isna() | (largest == cells.B).fillna(False)]

    @cached_property
    def row_verdicts(self) -> pd.Series:
        """For each row of the summary: as an interval, or else as a test. A term of a family is judged by itself."""
        table, single = self.stored.measured, self.all_cells[self.all_cells.members == 1]
        found = (
            verdicts(table).where(table.coverage.notna(), "")
            if len(single) < len(table)
            else pd.Series("", table.index)
        )
        found.iloc[single.row] = single.verdict.where(single.verdict != "", single.test_verdict).to_numpy()
        return found

    def outcomes_at(self, row: int) -> list[str]:
        """The names of those that a row's cell has."""
        cell = self.cell_at(row)
        return self.stored.store.outcomes(cell.key, cell.experiments)

    def _as_tests(self, cells: pd.DataFrame) -> pd.DataFrame:
        """With whether each has a p-value, whether its null value is true, and its verdict as a test."""
        if "rejection" not in cells:
            return cells.assign(rejection=np.nan, has_p=False, null_is="", test_verdict="")
        places = []
        for row, term, members in zip(cells.row, cells.term, cells.members, strict=True):
            cell, k = self.stored.rows[row]
            places.append(pooled_terms(cell.terms)[term] if members > 1 else [k])
        cells = cells.assign(
            has_p=["p" in self.outcomes_at(row) for row in cells.row],
            null_is=[null_is(self.cell_at(row), some) for row, some in zip(cells.row, places, strict=True)],
        )
        judged = verdicts_as_tests(cells[cells.rejection.notna()], self.swept)
        return cells.assign(test_verdict=judged.reindex(cells.index, fill_value=""))

    @cached_property
    def compares_estimates(self) -> bool:
        """Whether its methods' estimates differ; or are their own, in a study without tests."""
        cells = self.done[self.done.bias.notna() | self.done.mean_estimate.notna()]
        if not self.done.has_p.any() and any(OWN_ESTIMATE in self.outcomes_at(row) for row in cells.row):
            return True
        sizes = cells.bias.map("{:.8g}".format) + cells.mse.map("{:.8g}".format)
        same = [cells[name] for name in (*SETTING, "experiments") if name in cells]
        if self.done[["coverage", "width", "rejection"]].isna().all(axis=None):
            return len(cells) > 0
        return len(cells) > 1 and bool((sizes.groupby(same, dropna=False).nunique() > 1).any())

    def _worst_part(self, cell: Cell, family: str) -> str:
        """Where a family that holds as a whole misses, as it does for the extremes of shrunken effects."""
        traits = [name for name in ("truth", *cell.traits) if np.ptp(trait_of(cell, family, name)) > 0]
        if not traits:
            return ""
        bins = pd.concat(
            [binned(self.stored, cell, family, name).assign(trait=name) for name in traits], ignore_index=True
        )
        misses = bins[verdicts(bins).str.startswith("misses")]
        if misses.empty:
            return ""
        worst = misses.loc[misses.coverage.idxmin()]
        span = " to ".join(dict.fromkeys(number(end, 3) for end in (worst.least, worst.most)))
        return f"{with_error(worst.coverage, worst.coverage_mcse, 100)}% where the {worst.trait} is {span}"

    def look_at(self, place: int) -> tuple[int, int]:
        """For a row of `all_cells`, by its index: the number of its colour and marker, and that of its dashes."""
        scheme = self.all_cells.at[place, "scheme"]
        return self._looks[self.all_cells.at[place, "method"], "" if pd.isna(scheme) else scheme]

    def cell_at(self, row: int) -> Cell:
        """For a row of the summary, as the column `row` gives it."""
        return self.stored.rows[row][0]

    def varying(self, names: Iterable[str], cells: pd.DataFrame | None = None) -> list[str]:
        """Those of these labels that tell the cells apart."""
        cells = self.all_cells if cells is None else cells
        found = [name for name in names if name in cells and cells[name].nunique() > 1]
        # A label that follows from the others would only add words.
        for name, others in (("term", ["statistic"]), ("scenario", [*ROW[1:], *QUESTION])):
            if name in found and len(cells.drop_duplicates([*others, name])) == len(cells.drop_duplicates(others)):
                found.remove(name)
        return found

    def fixed(self, names: Iterable[str]) -> dict[str, object]:
        """Those of these labels that are the same in all cells, with their values."""
        values = {name: self.all_cells[name].dropna().unique() for name in names if name in self.all_cells}
        return {name: unique[0] for name, unique in values.items() if len(unique) == 1}

    def names(self, cells: pd.DataFrame, columns: list[str]) -> pd.Series:
        """Each row's labels in these columns, as a phrase."""
        rows = cells[columns].to_dict("records") if columns else [{}] * len(cells)
        names = [phrase(row) or ("two-sided" if "side" in row else "") for row in rows]
        return pd.Series(names, cells.index, dtype=object)

    @cached_property
    def setting(self) -> pd.Series:
        """For each of `cells`, what tells its setting from the others."""
        return self.names(self.cells, self.varying(SETTING))

    @cached_property
    def procedure(self) -> pd.Series:
        """For each of `cells`, what tells it from the others in its setting."""
        names = ["method", *self.varying(["scheme"])]
        if self.compares_B:
            names.append("B")
        return self.names(self.cells, names).str.replace(", ", " / ")

    @cached_property
    def compares_B(self) -> bool:
        """Whether some method has several B in one setting."""
        by_method = self.cells.groupby([self.setting, "method", "scheme"], dropna=False)
        return bool((by_method.B.nunique() > 1).any())


def _looks(cells: pd.DataFrame) -> dict[tuple[str, str], tuple[int, int]]:
    """What a study compares gets the colour: each method and scheme if they are few, or else the more numerous."""
    pairs = list(dict.fromkeys(zip(cells.method, cells.scheme.astype(object).fillna(""), strict=True)))
    if len(pairs) <= COLOURS:
        return {pair: (place, 0) for place, pair in enumerate(pairs)}
    methods, schemes = (list(dict.fromkeys(pair[side] for pair in pairs if pair[1])) for side in (0, 1))
    if len(schemes) > len(methods):
        coloured = list(dict.fromkeys((scheme, "" if scheme else method) for method, scheme in pairs))
        return {(m, s): (coloured.index((s, "" if s else m)), methods.index(m) if s else 0) for m, s in pairs}
    every = list(dict.fromkeys(cells.method))
    return {(method, scheme): (every.index(method), schemes.index(scheme) if scheme else 0) for method, scheme in pairs}


def _with_question(cells: pd.DataFrame) -> pd.DataFrame:
    return cells.assign(**{name: Labels._field_defaults[name] for name in QUESTION if name not in cells})


def _under_one_estimand(cells: pd.DataFrame, estimand: str | None) -> pd.DataFrame:
    """Statistics that aim at the same thing compete, so each then counts as a part of its methods."""
    if not estimand or (cells.statistic == estimand).all():
        return cells
    has_own = (cells.statistic == estimand) & (cells.groupby("method").statistic.transform("nunique") == 1)
    methods = (cells.statistic + " " + cells.method).where(cells.method != "estimate", cells.statistic)
    is_single = cells.groupby("statistic").term.transform("nunique") == 1
    term = cells.term.where(cells.members > 1, "value") if is_single.all() else cells.term
    return cells.assign(method=methods.where(~has_own, cells.method), statistic=estimand, term=term)


def picked(cells: pd.DataFrame, only: Mapping[str, object]) -> pd.DataFrame:
    """A method without a scheme or a B stays, whichever is picked."""
    for name, wanted in only.items():
        if name not in cells:
            raise unknown("column", name, [label for label in ROW if label in cells])
        is_kept = cells[name].isin(wanted if isinstance(wanted, list | tuple) else [wanted])
        cells = cells[is_kept | cells[name].isna()] if name in PROCEDURE else cells[is_kept]
    if cells.empty:
        raise InputError(f"No cell has {only}.")
    return cells


def spread_out[T](items: Sequence[T], most: int) -> list[T]:
    """At most that many, evenly spaced, so that a large grid is sampled and not cut off."""
    places = np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)
    return [items[place] for place in places]
