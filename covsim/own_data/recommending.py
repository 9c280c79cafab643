"""Which one of a sample's intervals to report."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from covsim.report.verdicts import CONSERVATIVE, HOLDS
from covsim.study.cell import PlannedCell

ASKED = ["statistic", "term", "level", "side"]  # each of which has one recommended interval
# From the studies which_interval and clustered. A statistic's own `best_methods` come before them.
FOR_ROWS = ("studentized", "bca", "expanded", "bc", "t", "percentile", "normal", "basic")
FOR_CLUSTERS = ("studentized", "expanded", "bca", "bc", "t", "percentile", "normal", "basic")


class Rival(NamedTuple):
    """A row of the table, by its index."""

    place: int
    cell: PlannedCell


def _flaws(row: pd.Series, cell: PlannedCell, is_clustered: bool) -> tuple[bool, ...]:
    """Each rules a row out beside one that lacks it; the gravest first."""
    ends = {"two": [row.low, row.high], "lower": [row.low], "upper": [row.high]}[row.side]
    sees_clusters = cell.scheme.for_dependent_rows if cell.scheme else cell.statistic.error_kinds
    is_blind = is_clustered and not sees_clusters
    return bool(np.isnan(ends).any()), cell.is_yardstick, is_blind, not np.isfinite(ends).all(), row.low == row.high


def order_for(cell: PlannedCell, is_clustered: bool) -> tuple[str, ...]:
    """The kinds of method for a cell's statistic, best first."""
    return (*cell.statistic.best_methods, *(FOR_CLUSTERS if is_clustered else FOR_ROWS))


def _in_order(table: pd.DataFrame, rivals: list[Rival]) -> list[Rival]:
    is_clustered = any(one.cell.scheme and one.cell.scheme.for_dependent_rows for one in rivals)
    order = order_for(rivals[0].cell, is_clustered)
    flaws = {one: _flaws(table.iloc[one.place], one.cell, is_clustered) for one in rivals}
    usable = [one for one in rivals if flaws[one] == min(flaws.values())]
    ranks = {one: order.index(kind) if (kind := one.cell.method.kind) in order else len(order) for one in usable}
    return sorted(usable, key=lambda one: (ranks[one], -(one.cell.labels.B or 0)))


def by_question(table: pd.DataFrame, cells: list[PlannedCell]) -> Iterator[list[Rival]]:
    """The usable rows for each thing that was `ASKED`, best first by the published studies. `cells` has each row's."""
    for places in table.groupby(ASKED, sort=False).indices.values():
        yield _in_order(table, [Rival(place, cells[place]) for place in places.tolist()])


def by_calibration(table: pd.DataFrame, rivals: list[Rival]) -> list[Rival]:
    """Those that hold go first, then conservative ones, then those that chance cannot part from the nearest."""
    rows = table.iloc[[one.place for one in rivals]]
    gaps = (rows.coverage - rows.level).abs().fillna(1).to_numpy()
    is_near = gaps <= gaps.min() + 2 * rows.coverage_mcse.fillna(0).to_numpy()
    ranks = np.select([rows.verdict == HOLDS, rows.verdict == CONSERVATIVE, is_near], [-3, -2, -1], gaps)
    return [rivals[at] for at in np.argsort(ranks, kind="stable")]
