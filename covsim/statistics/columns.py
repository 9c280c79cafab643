"""Which columns of a sample a statistic reads, and the truth that follows from them."""

from typing import Any, ClassVar, Self

import numpy as np

from covsim.contracts import Columns, Floats, Population, Samples, Statistic, Truth, require
from covsim.errors import Unsuitable
from covsim.populations.finite import Finite
from covsim.populations.laws import Law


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
        named = {role: name or (role if role in example.columns else None) for role, name in named.items()}
        free = [name for name in example.measured if name not in named.values()]
        unfilled = [role for role, name in named.items() if name is None]
        if (self.by_position or isinstance(getattr(population, "column", None), list)) and len(free) == len(unfilled):
            named |= dict(zip(unfilled, free, strict=True))
        has = f"the population has {', '.join(example.columns)}"
        for role, name in named.items():
            require(name is not None, f"name the column with statistic.{self.kind}.{role}=; {has}")
            require(name in example.columns, f"there is no column {name!r}; {has}")
            require(example.columns[name].dtype.kind == "f", f"column {name!r} holds text")
        return self.model_copy(update=named)

    def columns_needed(self) -> dict[str, Any]:
        named = [getattr(self, role) or (None if self.by_position else role) for role in self.roles]
        return {"column": named} if all(named) else {}

    @property
    def names(self) -> list[str]:
        return [getattr(self, role) for role in self.roles]

    def inputs(self, columns: Columns) -> list[Floats]:
        return [columns[name] for name in self.names]

    def of_law(self, law: Law) -> Truth | float | None:
        """The truth from the distribution of the statistic's one column."""
        return None

    def of_rows(self, rows: Samples) -> float | None:
        """The truth for rows drawn with replacement, where `of_law` does not give it."""
        return None

    def truth(self, population: Population) -> Truth | None:
        found: Any = population.known(self)
        if found is None and isinstance(population, Finite):
            whole = self.of_rows if population.replace else lambda rows: self.compute(rows)[0, 0]
            found = whole(population.rows)
        if found is None and (law := population.law(self.names[0])):
            found = self.of_law(law)
        if found is not None and not isinstance(found, Truth):
            found = Truth(np.array([found], dtype=float))
        if found is not None and not np.isfinite(found.values).all():
            raise Unsuitable(f"this population has no finite {self.kind}")
        return found


class OnOneColumn(OnColumns):
    column: str | None = None


class Location(OnOneColumn):
    """A statistic that lies among the values it summarises."""

    def bounds(self, population: Population) -> tuple[Any, Any]:
        return population.support(self.names[0])
