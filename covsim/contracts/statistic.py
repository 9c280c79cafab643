"""The contract of a statistic."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self

import numpy as np

from covsim.contracts.arrays import UNBOUNDED, Floats, Real, Reasons
from covsim.contracts.component import Component, require
from covsim.contracts.estimands import Estimand, Truth
from covsim.contracts.fit import Fit
from covsim.contracts.population import Population
from covsim.contracts.samples import Samples

if TYPE_CHECKING:
    from covsim.contracts.scheme import Scheme

Header = Callable[[list[str]], list[str]]  # from names that a table may have, by which its header is found, to all
TermBounds = tuple[Real, Real]  # two numbers, or two [K] arrays
Traits = dict[str, list[float | None]]  # further facts, with a value for each term


class Needs(NamedTuple):
    """The columns that a statistic reads from a table, under the parameters of `covsim.populations.File`."""

    column: Sequence[str] = ()
    covariates: Sequence[str] = ()
    factors: Sequence[str] = ()
    gaps: Sequence[str] = ()
    cluster: str | None = None
    strata: str | None = None


class Statistic(Component):
    """Turns a sample into one number for each term. A subclass must define `compute`."""

    truth_methods: ClassVar[tuple[str, ...]] = ("truth", "estimand", "of_law", "of_rows")
    has_se: ClassVar[bool] = False  # its fit gives an analytic standard error
    error_kinds: ClassVar[tuple[str, ...]] = ()  # where that comes in several kinds, as a regression's does
    takes_weights: ClassVar[bool] = False  # it is defined on rows with fractional weights
    is_smooth: ClassVar[bool] = False  # it is a function of a few means, and its fit is a `SmoothFit`
    needs_counts: ClassVar[bool] = False  # it would mean nothing with noise added to the data
    uses_groups: ClassVar[bool] = False
    has_model: ClassVar[bool] = False  # its fit can draw new responses, for the parametric scheme
    has_residuals: ClassVar[bool] = False  # its response is the fit plus an error that can be moved about
    undefined_when: ClassVar[str] = ""  # the usual causes, for the failure's message
    usual_scheme: ClassVar[str] = "case"  # for `interval`, when none is chosen
    usual_level: ClassVar[float] = 0.95  # likewise
    best_methods: ClassVar[tuple[str, ...]] = ()  # that it recommends before its usual order, by the published studies

    @abstractmethod
    def compute(self, samples: Samples) -> Floats:
        """[E, K] the plain definition; NaN where it is undefined."""

    def prepared(self, population: Population, example: Samples) -> Self:
        """This statistic with whatever it must learn from the data filled in. It may call `require`."""
        return self

    @property
    def terms(self) -> tuple[str, ...]:
        """The names of its K numbers."""
        return ("value",)

    def bind(self, samples: Samples) -> Fit:
        """The statistic on these samples, ready to be evaluated on their resamples."""
        return Fit(self, samples)

    @property
    def estimand(self) -> Estimand:
        """What it aims at."""
        return Estimand()

    def truth(self, population: Population) -> Truth | None:
        """The exact truth; None leaves it to be given or simulated. It may call `require`."""
        truth, estimand = population.known(self), self.estimand
        if truth is None and estimand.columns and (law := population.law(estimand.columns[0])):
            truth = estimand.of_law(law)
        require(truth is None or np.isfinite(truth.values).all(), f"this population has no finite {self.kind}")
        return truth

    def true_se(self, population: Population, n: int) -> float | None:
        """The estimate's exact standard error, where the population gives it."""
        return None

    def bounds(self, population: Population) -> TermBounds:
        """The range outside which a limit is illegal."""
        return UNBOUNDED

    def traits(self, population: Population, n: int) -> Traits:
        """Further columns of the summary."""
        return {}

    def se_suits(self, scheme: Scheme, samples: Samples) -> bool:
        """Whether the analytic standard error is the one that this scheme's resampling stands for."""
        return scheme.independent_rows

    def jackknife_size(self, rows: int) -> int:
        """Into how many groups a jackknife deals the rows: fewer than there are, if refitting is slow."""
        return rows

    @property
    def cluster_column(self) -> str | None:
        """The column by which its own model takes rows to belong together."""
        return None

    def columns_needed(self, header: Header) -> Needs:
        """What `interval` must read for it from a table."""
        return Needs()

    def usual_methods(self, scheme: Scheme, sample: Samples) -> list[str] | None:
        """For `interval`, when none is named: those that were measured to cover. None for all that are cheap."""
        return None

    def uncovered(self, scheme: Scheme, sample: Samples) -> Reasons:
        """The terms that even the `usual_methods` were measured not to cover."""
        return {}
