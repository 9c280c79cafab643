"""The contract of a scheme."""

from abc import abstractmethod
from typing import ClassVar, Literal, Self

from covsim.contracts.arrays import Numbers
from covsim.contracts.component import Component, Setting
from covsim.contracts.fit import Fit
from covsim.contracts.samples import Resamples, Samples, Tile
from covsim.streams import Streams

Yields = Literal["rows", "weights", "values"]


class Scheme(Component):
    """Says how a sample is resampled. A subclass must define `draw`."""

    yields: ClassVar[Yields] = "rows"
    nests: ClassVar[bool] = True  # a resample can be resampled in the same way
    has_jackknife: ClassVar[bool] = False  # it defines `leave_out`
    for_dependent_rows: ClassVar[bool] = False
    keeps_strata: ClassVar[bool] = False  # its resamples hold as many rows of each stratum as the sample does
    independent_rows: ClassVar[bool] = False  # the analytic standard errors are this scheme's own

    @property
    def draws_on_demand(self) -> bool:
        """Whether `draw` may return resamples that a fit can evaluate without storing them."""
        return self.yields != "values"

    @abstractmethod
    def draw(self, fit: Fit, streams: Streams, tile: Tile) -> Resamples:
        """The tile's resamples of `fit.samples`, from the streams of the tile's experiments."""

    def prepared(self, setting: Setting) -> Self:
        """This scheme with whatever it must learn from the population filled in. It may call `require`."""
        return self

    def leave_out(self, fit: Fit, tile: Tile) -> Resamples:
        """The samples without each unit of the tile's span."""
        raise NotImplementedError

    def rescale(self, n: int) -> float:
        """What t* - t must be multiplied by to stand for the estimate's error."""
        return 1.0

    def units(self, samples: Samples) -> int:
        """How many things are resampled, and left out in turn by the jackknife."""
        return samples.n

    def strata(self, samples: Samples) -> Numbers | None:
        """[E, units] labels of those that are resampled among themselves."""
        return None

    def shared_column(self, samples: Samples) -> str | None:
        """A column that `draw` needs to be the same in all experiments of a batch."""
        return None

    def usual_errors(self, samples: Samples) -> str:
        """The kind of a regression's standard error that matches this way of resampling."""
        if self.for_dependent_rows:
            return "cluster"
        return "model" if self.yields == "values" else "hc3"
