"""The four kinds of component. A new one is a subclass of one of these."""

from __future__ import annotations

import inspect
import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from covsim.contracts.fit import Fit
from covsim.contracts.records import (
    UNBOUNDED,
    Bounds,
    Columns,
    Design,
    Floats,
    Header,
    Limits,
    Reasons,
    Resamples,
    Samples,
    Tile,
    Truth,
)
from covsim.errors import Unsuitable
from covsim.streams import Streams

if TYPE_CHECKING:
    from covsim.bootstrap.evidence import Evidence
    from covsim.populations.laws import Law


@dataclass(frozen=True)
class Setting:
    """What a component may look at to decide whether it makes sense."""

    population: Population
    example: Samples  # the first sample
    statistic: Statistic
    scheme: Scheme | None = None


def _as_spelled(kind: type) -> str:
    return re.sub(r"(?<=.)(?=[A-Z])", "_", kind.__name__).lower()


class Component(BaseModel, ABC):
    """Parameters are pydantic fields, so they are checked, listed and swept without further code."""

    truth_methods: ClassVar[tuple[str, ...]] = ()  # a subclass that defines one of these answers for its own truth

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        arbitrary_types_allowed=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
    )

    @property
    def kind(self) -> str:
        """The class's name as a study spells it: `OeRatio` is `oe_ratio`."""
        return _as_spelled(type(self))

    @property
    def built_in_class(self) -> type:
        """Its class, or the nearest of covsim's that it derives from."""
        return next(kind for kind in type(self).__mro__ if kind.__module__.startswith("covsim."))

    @property
    def built_in_kind(self) -> str:
        """The `kind` of `built_in_class`, which a user's class cannot claim by its name alone."""
        return _as_spelled(self.built_in_class)

    @property
    def outgrew_its_truth(self) -> bool:
        """Whether it is a subclass that changes what a built-in does, but still has that built-in's truth."""
        base, lineage = self.built_in_class, type(self).__mro__
        if inspect.isabstract(base):
            return False
        overridden = {
            name
            for kind in lineage[: lineage.index(base)]
            for name, value in vars(kind).items()
            if inspect.isroutine(value) or isinstance(value, property | cached_property)
            if hasattr(base, name) and not (hasattr(Component, name) or name.startswith("__"))
        }
        return bool(overridden) and overridden.isdisjoint(self.truth_methods)

    @property
    def revision(self) -> int:
        """Raise this when a change moves the component's numbers: its stored cells alone are then computed again."""
        return 0

    @property
    def is_user_code(self) -> bool:
        """Whether the numbers depend on code that covsim cannot see change."""
        return not type(self).__module__.startswith("covsim.")

    @property
    def remarks(self) -> list[str]:
        """What the user should be told about choices that it made."""
        return []

    def check(self, setting: Setting) -> None:
        """Raise `Unsuitable`, with the reason, where this component makes no sense."""


class Population(Component):
    """Draws samples and knows the truth."""

    truth_methods: ClassVar[tuple[str, ...]] = ("law", "known", "distribution", "groups", "table")
    independent_rows: ClassVar[bool] = True

    @abstractmethod
    def draw(self, rng: np.random.Generator, experiments: int, n: int) -> Columns:
        """Named [experiments, n] columns."""

    def draw_one(self, rng: np.random.Generator, n: int) -> Columns:
        """One sample, as 1-D columns, straight from the code that makes it."""
        return {name: column[0] for name, column in self.draw(rng, 1, n).items()}

    @property
    def is_users_generator(self) -> bool:
        """Whether the user's own code makes its samples, so that covsim cannot know what they stand for."""
        if self.built_in_class is type(self):
            return False
        return inspect.isabstract(self.built_in_class) or self.outgrew_its_truth

    @property
    def design(self) -> Design:
        return Design()

    def rows_in(self, n: int) -> int:
        """For a population whose n counts subjects, not rows."""
        return n

    def block(self, n: int) -> int:
        """How many experiments one call of `draw` makes. It depends on n alone, so tasks cannot move it."""
        return max(1, min(256, 2**15 // self.rows_in(n)))

    def stream_name(self) -> Any:
        """JSON that names this population's random stream; None for its kind and parameters."""
        return None

    def law(self, column: str) -> Law | None:
        """The distribution of one column, which gives the truth of means, quantiles and the like."""
        return None

    def known(self, statistic: Statistic) -> Truth | None:
        """A truth that no single column's law gives, such as a correlation."""
        return None

    def variance_of_mean(self, column: str, n: int) -> float | None:
        """The exact variance of a column's sample mean."""
        law = self.law(column)
        return law.variance / n if law and self.independent_rows else None

    def support(self, column: str) -> Bounds:
        law = self.law(column)
        return law.support if law else UNBOUNDED


class Statistic(Component):
    """Turns a sample into one number for each term."""

    truth_methods: ClassVar[tuple[str, ...]] = ("truth", "of_law", "of_rows")
    has_se: ClassVar[bool] = False  # its fit gives an analytic standard error
    takes_weights: ClassVar[bool] = False  # it is defined on rows with fractional weights
    needs_counts: ClassVar[bool] = False  # it would mean nothing with noise added to the data
    uses_groups: ClassVar[bool] = False
    has_model: ClassVar[bool] = False  # its fit can draw new responses, for the parametric scheme
    usual_scheme: ClassVar[str] = "case"  # for `interval`, when none is chosen
    undefined_when: ClassVar[str] = ""  # the usual causes, for the failure's message
    usual_level: ClassVar[float] = 0.95
    error_kinds: ClassVar[tuple[str, ...]] = ()  # where its standard error comes in several kinds

    @abstractmethod
    def compute(self, samples: Samples) -> Floats:
        """[E, K] the plain definition; NaN where it is undefined."""

    def prepared(self, population: Population, example: Samples) -> Self:
        """This statistic with whatever it must learn from the data filled in. May raise `Unsuitable`."""
        return self

    @property
    def terms(self) -> tuple[str, ...]:
        return ("value",)

    def bind(self, samples: Samples) -> Fit:
        """The statistic on these samples, ready to be evaluated on their resamples."""
        return Fit(self, samples)

    def truth(self, population: Population) -> Truth | None:
        """The exact truth; None leaves it to be given or simulated. May raise `Unsuitable`."""
        return population.known(self)

    def bounds(self, population: Population) -> tuple[Any, Any]:
        """The range outside which a limit is illegal: two numbers, or two [K] arrays."""
        return UNBOUNDED

    def for_table(self, header: Header) -> Self:
        """This statistic, with `columns_needed` settled, where that depends on which columns a table has."""
        return self

    def columns_needed(self) -> dict[str, Any]:
        """What `interval` must read for it, as parameters of `covsim.populations.File`."""
        return {}

    @property
    def cluster_column(self) -> str | None:
        """The column by which its own model takes rows to belong together."""
        return None

    def usual_methods(self, scheme: Scheme, sample: Samples) -> list[str] | None:
        """For `interval`, when none is named: those that were measured to cover. None for all that are cheap."""
        return None

    def uncovered(self, scheme: Scheme, sample: Samples) -> Reasons:
        """The terms that even the `usual_methods` were measured not to cover."""
        return {}

    def traits(self, population: Population, n: int) -> dict[str, list[Any]]:
        """Further columns of the summary, with a value for each term."""
        return {}

    def se_suits(self, scheme: Scheme, samples: Samples) -> bool:
        """Whether the analytic standard error is the one that this scheme's resampling stands for."""
        return scheme.independent_rows

    def true_se(self, population: Population, n: int) -> float | None:
        return None


class Scheme(Component):
    """Says how a sample is resampled."""

    yields: ClassVar[Literal["rows", "weights", "values"]] = "rows"
    nests: ClassVar[bool] = True  # a resample can be resampled in the same way
    has_jackknife: ClassVar[bool] = False
    for_dependent_rows: ClassVar[bool] = False
    independent_rows: ClassVar[bool] = False  # the analytic standard errors are this scheme's own

    @abstractmethod
    def draw(self, fit: Fit, streams: Streams, tile: Tile) -> Resamples:
        """The tile's resamples of `fit.samples`, from the streams of the tile's experiments."""

    def prepared(self, setting: Setting) -> Self:
        """This scheme with whatever it must learn from the population filled in. May raise `Unsuitable`."""
        return self

    def shared_column(self, samples: Samples) -> str | None:
        """A column that `draw` needs to be the same in all experiments of a batch."""
        return None

    def strata(self, samples: Samples) -> NDArray[Any] | None:
        """[E, units] labels of those that are resampled among themselves."""
        return None

    def units(self, samples: Samples) -> int:
        """How many things are resampled, and left out in turn by the jackknife."""
        return samples.n

    def leave_out(self, fit: Fit, tile: Tile) -> Resamples:
        """The samples without each unit of the tile's span."""
        raise NotImplementedError

    def usual_errors(self, samples: Samples) -> str:
        """The kind of a regression's standard error that matches this way of resampling."""
        return "cluster" if self.for_dependent_rows else "model" if self.yields == "values" else "hc3"

    def rescale(self, n: int) -> float:
        """What t* - t must be multiplied by to stand for the estimate's error."""
        return 1.0


class Method(Component):
    """Turns evidence about an estimate into limits."""

    constant_is_point: ClassVar[bool] = True  # where all replicates are equal, so are the limits
    is_yardstick: ClassVar[bool] = False  # it needs what only a simulation knows, so is never recommended
    knows_ranks: ClassVar[bool] = False  # it treats a term `rank[...]` as a rank, and not as any number

    @property
    def uses_statistic(self) -> bool:
        """If not, the statistic's estimate, and its failures, say nothing about this method."""
        return True

    @property
    def uses_scheme(self) -> bool:
        return self.uses_replicates

    @property
    def uses_replicates(self) -> bool:
        return False

    @property
    def uses_B(self) -> bool:
        return self.uses_replicates

    @property
    def is_random(self) -> bool:
        return self.uses_B

    def resampling(self, scheme: Scheme) -> Scheme:
        """The scheme itself, unless the method needs its own variant of it."""
        return scheme

    @abstractmethod
    def limits(self, evidence: Evidence, levels: Floats) -> Limits:
        """Limits at `levels`, which come shaped [L, 1, 1] to broadcast against [E, K]."""


def require(condition: object, reason: str) -> None:
    """For use in `check`: skip the combination unless `condition` holds."""
    if not condition:
        raise Unsuitable(reason)
