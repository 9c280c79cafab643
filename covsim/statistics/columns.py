"""Which columns of a sample a statistic reads, and the truth that follows from them."""

from typing import ClassVar, Self

import numpy as np

from covsim.contracts import (
    Columns,
    Estimand,
    Floats,
    Header,
    Law,
    Needs,
    Population,
    Samples,
    Statistic,
    TermBounds,
    Truth,
    require,
)
from covsim.populations.finite import Finite


class OnColumns(Statistic):
    """Each of `roles` is a field that names a column; left empty, it is filled from the sample."""

    roles: ClassVar[tuple[str, ...]] = ("column",)
    by_position: ClassVar[bool] = True  # a sample with just as many columns fills the roles in order

    def prepared(self, population: Population, example: Samples) -> Self:
        require(
            self.uses_groups or example.design.group is None,
            f"{self.kind} would pool the groups; use mean_difference or your own statistic",
        )
        named = {role: getattr(self, role) for role in self.roles}
        named |= {role: role for role, name in named.items() if not name and role in example.columns}
        free = [name for name in example.measured if name not in named.values()]
        unfilled = [role for role, name in named.items() if name is None]
        if (self.by_position or isinstance(getattr(population, "column", None), list)) and len(free) == len(unfilled):
            named |= dict(zip(unfilled, free, strict=True))
        has = f"the columns are {', '.join(example.columns)}"
        for role, name in named.items():
            require(name is not None, f"name the column with statistic.{self.kind}.{role}=; {has}")
            require(name in example.columns, f"there is no column {name!r}; {has}")
            require(example.columns[name].dtype.kind == "f", f"column {name!r} holds text")
        return self.model_copy(update=named)

    def columns_needed(self, header: Header) -> Needs:
        is_open = self.by_position and not all(getattr(self, role) for role in self.roles)
        return Needs() if is_open else Needs(column=self.names)

    @property
    def names(self) -> list[str]:
        """The column in each role."""
        return [getattr(self, role) or role for role in self.roles]

    @property
    def estimand(self) -> Estimand:
        return Estimand(tuple(self.names))

    def inputs(self, columns: Columns) -> list[Floats]:
        """The arrays that it is computed from."""
        return [columns[name] for name in self.names]

    def of_law(self, law: Law) -> Truth | float | None:
        """The truth from the distribution of the statistic's one column."""
        return self.estimand.of_law(law)

    def of_rows(self, rows: Samples) -> float | None:
        """The truth for rows drawn with replacement, where `of_law` does not give it."""
        return None

    def truth(self, population: Population) -> Truth | None:
        found = population.known(self) or self._from_rows_or_law(population)
        if found is None:
            return None
        truth = found if isinstance(found, Truth) else Truth(np.array([found], dtype=float))
        require(np.isfinite(truth.values).all(), f"this population has no finite {self.kind}")
        return truth

    def _from_rows_or_law(self, population: Population) -> Truth | float | None:
        if isinstance(population, Finite):
            if not population.replace:
                return self.compute(population.rows)[0, 0]
            if (value := self.of_rows(population.rows)) is not None:
                return value
        law = population.law(self.names[0])
        return self.of_law(law) if law else None


class OnOneColumn(OnColumns):
    """A statistic of one `column`."""

    column: str | None = None


class Location(OnOneColumn):
    """A statistic that lies among the values it summarises."""

    def bounds(self, population: Population) -> TermBounds:
        return population.support(self.names[0])
