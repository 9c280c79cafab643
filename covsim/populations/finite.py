"""Populations that are a table of rows."""

import dataclasses
from abc import abstractmethod
from collections.abc import Mapping
from functools import cached_property

import numpy as np
import scipy
from pydantic import PrivateAttr

from covsim import kernels
from covsim.contracts import Bounds, Columns, Floats, Law, Numbers, Samples, Setting, require
from covsim.populations.laws import Atoms
from covsim.populations.structured import Grouped
from covsim.streams import Streams, digest
from covsim.wording import label_text


class Finite(Grouped):
    """Draws rows of a table: within each group and stratum, in its proportion, where there are any."""

    replace: bool = True
    _laws: dict[str, Law] = PrivateAttr(default_factory=dict)

    @abstractmethod
    def table(self) -> Columns:
        """Its 1-D columns."""

    @cached_property
    def rows(self) -> Samples:
        """All rows, as one sample."""
        columns = {name: column[None] for name, column in self.table().items()}
        rows = Samples.of(columns, Streams.named(digest("all rows"), range(1)), self.design)
        return dataclasses.replace(rows, row_numbers=self.row_numbers)

    @property
    def row_numbers(self) -> Numbers | None:
        """How the table's owner counts its rows; None for from 0."""
        return None

    @property
    def content(self) -> Mapping[str, object]:
        """What tells this table from any other, in the keys of stored results."""
        return self.rows.columns

    @cached_property
    def members(self) -> dict[str, Numbers]:
        """The rows of each group."""
        if self.design.group is None:
            return {"": np.arange(self.rows.n)}
        labels = self.rows.columns[self.design.group][0]
        return {label_text(label): np.flatnonzero(labels == label) for label in np.unique(labels)}

    @cached_property
    def pools(self) -> list[Numbers]:
        """The rows that are drawn among themselves: each group, or each stratum of each group."""
        if self.design.strata is None:
            return list(self.members.values())
        strata = self.rows.columns[self.design.strata][0]
        return [rows[strata[rows] == label] for rows in self.members.values() for label in np.unique(strata[rows])]

    def sizes(self, n: int) -> Numbers:
        """Each pool's part of n, by largest remainder."""
        sizes, remainders = np.divmod([n * len(rows) for rows in self.pools], self.rows.n)
        sizes[np.argsort(-remainders, kind="stable")[: n - sizes.sum()]] += 1
        return sizes

    def check(self, setting: Setting) -> None:
        smallest = min(self.sizes(setting.example.n))
        if self.design.strata:
            require(smallest >= 1, "each stratum needs a row")
        else:
            require(smallest >= 2, "each group needs at least 2 rows")

    def draw(self, rng: np.random.Generator, experiments: int, n: int) -> Columns:
        is_enough = self.replace or n <= self.rows.n
        require(is_enough, f"n is more than the {self.rows.n} rows, which are drawn without replacement")
        picked = []
        for rows, size in zip(self.pools, self.sizes(n), strict=True):
            if self.replace:
                picked.append(rows[rng.integers(len(rows), size=(experiments, size))])
            else:
                words = rng.integers(2**64, size=(1, 2), dtype=np.uint64)
                picked.append(rows[kernels.draws.distinct(words, len(rows), int(size), 0, experiments)[0]])
        chosen = np.hstack(picked)
        return {name: column[0][chosen] for name, column in self._typed.items()}

    @cached_property
    def _typed(self) -> Columns:
        return self.rows.for_user()

    def law(self, column: str) -> Law:
        if column not in self._laws:
            self._laws[column] = Atoms(self.rows.columns[column][0])
        return self._laws[column]

    def groups(self, column: str, n: int) -> dict[str, tuple[Law, float]]:
        values, described = self.rows.columns[column][0], {}
        for name, rows in self.members.items():
            pools = [(pool, size) for pool, size in zip(self.pools, self.sizes(n), strict=True) if pool[0] in rows]
            of_sum = sum(self._variance_of_sum(values[pool], size) for pool, size in pools)
            law = Atoms(values[rows]) if self.design.group else self.law(column)
            described[name] = (law, float(of_sum / max(sum(size for _, size in pools), 1) ** 2))
        return described

    def _variance_of_sum(self, pool: Floats, size: int) -> float:
        """Of that many values drawn from the pool."""
        finite_population_factor = 1 if self.replace else (len(pool) - size) / max(len(pool) - 1, 1)
        return size * pool.var() * finite_population_factor

    def variance_of_mean(self, column: str, n: int) -> float | None:
        return None if self.design.group else self.groups(column, n)[""][1]


class Expenditure(Finite):
    """Medical costs of 13,000 employees, in thousands: mean 2.3, sd 5.0, median 0.59."""

    replace: bool = False

    def table(self) -> Columns:
        # A generalised gamma fitted to the three published figures, at evenly spaced quantiles.
        places = (np.arange(13_000) + 0.5) / 13_000
        return {"x": scipy.stats.gengamma.ppf(places, 1.056086, 0.499343, scale=1.056591)}

    @property
    def content(self) -> Mapping[str, object]:
        # A fixed name: the quantiles' last bits differ between processors, and must not choose the samples.
        return {"x": "<data (1, 13000) 86e9833f81b3970349c07277>"}

    def support(self, column: str) -> Bounds:
        return (0.0, np.inf)
