"""The contract of a population."""

import inspect
from abc import abstractmethod
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from covsim.contracts.arrays import UNBOUNDED, Bounds, Columns
from covsim.contracts.component import Component
from covsim.contracts.estimands import Truth
from covsim.contracts.law import Law
from covsim.contracts.samples import Design, DrawnTruth

if TYPE_CHECKING:
    from covsim.contracts.statistic import Statistic


class Population(Component):
    """Draws samples and knows the truth. A subclass must define `draw`."""

    truth_methods: ClassVar[tuple[str, ...]] = ("law", "known", "distribution", "groups", "table")
    independent_rows: ClassVar[bool] = True

    @abstractmethod
    def draw(self, rng: np.random.Generator, experiments: int, n: int) -> Columns:
        """Named [experiments, n] columns. Where samples differ in size, each is `ragged` instead."""

    def draw_one(self, rng: np.random.Generator, n: int) -> Columns:
        """One sample, as 1-D columns, straight from the code that makes it."""
        return {name: column[0] for name, column in self.draw(rng, 1, n).items()}

    @property
    def design(self) -> Design:
        """The columns that hold its groups, clusters and strata."""
        return Design()

    def law(self, column: str) -> Law | None:
        """The distribution of one column, which gives the truth of means, quantiles and the like."""
        return None

    def known(self, statistic: Statistic) -> Truth | None:
        """The truth of `statistic.estimand`, where no single column's law gives it, as for a correlation."""
        return None

    def drawn_truth(self, columns: Columns) -> DrawnTruth | None:
        """What was drawn along with these samples, for a truth that `known` marks as `is_drawn`."""
        return None

    def variance_of_mean(self, column: str, n: int) -> float | None:
        """The exact variance of a column's sample mean."""
        law = self.law(column)
        return law.variance / n if law and self.independent_rows else None

    def support(self, column: str) -> Bounds:
        """The least and the greatest value that a column can take."""
        law = self.law(column)
        return law.support if law else UNBOUNDED

    @property
    def sets_its_size(self) -> bool:
        """Whether its own parameters say how large a sample is, so that the study's n does not apply to it."""
        return False

    @property
    def own_n(self) -> int | None:
        """That size, where it is known."""
        return None

    def rows_in(self, n: int) -> int:
        """The rows of a sample of size n, for a population whose n counts something else, such as subjects."""
        return n

    def block(self, n: int) -> int:
        """How many experiments one call of `draw` makes. It depends on n alone, so tasks cannot move it."""
        return max(1, min(256, 2**15 // self.rows_in(n)))

    def stream_name(self) -> object:
        """JSON that names this population's random stream; None for its class and parameters."""
        return None

    @property
    def is_users_generator(self) -> bool:
        """Whether the user's own code makes its samples, so that covsim cannot know what they stand for."""
        if not self.is_users_class:
            return False
        return inspect.isabstract(self.built_in_class) or self.outgrew_its_truth
