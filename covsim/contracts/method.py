"""The contract of a method."""

from typing import ClassVar, Self

from pydantic import ConfigDict

from covsim.contracts.arrays import Floats
from covsim.contracts.component import Component, Setting
from covsim.contracts.evidence import Evidence
from covsim.contracts.fit import Fit
from covsim.contracts.outcomes import Limits, Outcomes, Question
from covsim.contracts.scheme import Scheme
from covsim.errors import InputError


class Method(Component):
    """Turns evidence into outcomes. A subclass defines `limits`, or `outcomes` if it gives no interval."""

    model_config = ConfigDict(ignored_types=(bool,))  # so that a subclass may write `uses_replicates = True`

    constant_is_point: ClassVar[bool] = True  # where all replicates are equal, so are the limits
    is_yardstick: ClassVar[bool] = False  # it needs what only a simulation knows, so is never recommended
    knows_ranks: ClassVar[bool] = False  # it treats a term `rank[...]` as a rank, and not as any number
    needs_whole_B: ClassVar[bool] = False  # with fewer resamples, it could not reuse what it has computed

    def limits(self, evidence: Evidence, levels: Floats) -> Limits:
        """Limits at `levels`, which come shaped [L, 1, 1] to broadcast against [E, K]."""
        raise InputError(f"The method {type(self).__name__} must define `limits` or `outcomes`.")

    def outcomes(self, evidence: Evidence, levels: Floats) -> Outcomes:
        """All that it gives in each experiment: by default, its `limits`."""
        return self.limits(evidence, levels)

    def answer(self, evidence: Evidence, question: Question) -> Outcomes:
        """For a method that must know the side or the null value. By default it is taken to be equal-tailed."""
        return self.outcomes(evidence, question.two_sided_levels)

    def prepared(self, setting: Setting) -> Self:
        """This method with whatever it must learn from the sample filled in. It may call `require`."""
        return self

    @property
    def is_test(self) -> bool:
        """Whether it is known to give a p-value, so that it can be measured without a truth."""
        return False

    @property
    def knows_side(self) -> bool:
        """Whether its p-value is for the side that it is asked about."""
        return False

    @property
    def uses_null_value(self) -> bool:
        """Whether its outcomes depend on the null value."""
        return False

    @property
    def usual_null_value(self) -> float | None:
        """The one that it tests in a study that gives none."""
        return 0.0 if self.uses_null_value else None

    @property
    def uses_statistic(self) -> bool:
        """If not, the statistic's estimate, and its failures, say nothing about this method."""
        return True

    @property
    def uses_replicates(self) -> bool:
        """Whether it reads the bootstrap's replicates."""
        return False

    @property
    def uses_scheme(self) -> bool:
        """Whether it has a cell for each scheme."""
        return self.uses_replicates

    @property
    def uses_B(self) -> bool:
        """Whether it has a cell for each B."""
        return self.uses_replicates

    @property
    def is_random(self) -> bool:
        """Whether one sample can give it different outcomes."""
        return self.uses_B

    def has_own_randomness(self, fit: Fit) -> bool:
        """Whether resampling the replicates would miss a part of its Monte Carlo error."""
        return False

    def resampling(self, scheme: Scheme) -> Scheme:
        """The scheme itself, unless the method needs its own variant of it."""
        return scheme
