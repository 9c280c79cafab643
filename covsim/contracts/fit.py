"""A statistic bound to a batch of samples. This is the plain path, and the oracle for faster ones."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from covsim.contracts.arrays import ROUNDING, Floats, Numbers, Real, Reasons
from covsim.contracts.outcomes import Incidents
from covsim.contracts.samples import Resamples, Samples, Tile
from covsim.errors import RunError
from covsim.streams import Streams

if TYPE_CHECKING:
    from covsim.contracts.scheme import Scheme
    from covsim.contracts.statistic import Statistic

OWN_ROUNDING = 1e-11  # of the data's interquartile range: room for a statistic's own steps, which are not known


class Inner(NamedTuple):
    """What the double bootstrap asks about each resample's own resamples."""

    resamples: int
    tie_weight: float  # how much of a tie counts as below the estimate
    tail: int  # only this many of the smallest and of the largest shares will be read


class Fit:
    """Subclasses keep what they can reuse between resamples: features, ranks, a design, a warm start."""

    def __init__(self, statistic: Statistic, samples: Samples) -> None:
        self.statistic = statistic
        self.samples = samples
        self.incidents = Incidents()
        self._remembered: dict[Hashable, object] = {}

    def remember[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """Lets a scheme work something out about these samples once, not for every tile."""
        if key not in self._remembered:
            self._remembered[key] = compute()
        return cast(T, self._remembered[key])

    @cached_property
    def estimate(self) -> Floats:
        """[E, K] the statistic on the samples themselves."""
        return self._compute(self.samples)

    def _compute(self, samples: Samples) -> Floats:
        """A user's class gets a copy, which it may sort or centre in place."""
        return self.statistic.compute(samples.copied() if self.statistic.is_users_class else samples)

    @cached_property
    def rounding(self) -> Floats:
        """[E, K] the rounding error of the data, in the statistic's units.

        With no formula for it, nudge each column as a whole, then stretch it, and see how far the
        estimate moves. The nudge is so much larger than rounding that a jump in the statistic adds little.
        The stretch is uneven, since a slope of 0 in a symmetric sample would not feel an even one.
        """
        unevenness = 0.5 + np.random.default_rng(0).random(self.samples.n)
        total = ROUNDING * np.abs(self.estimate)
        for name in self.samples.measured:
            x = self.samples.columns[name]
            largest = np.abs(x).max(axis=1, keepdims=True)
            nudge = np.maximum(1e-3 * x.std(axis=1, keepdims=True), 1e3 * ROUNDING * largest)
            quartiles = np.sort(x, axis=1)[:, [(self.samples.n - 1) // 4, (3 * self.samples.n - 1) // 4]]
            error = ROUNDING * largest + OWN_ROUNDING * np.diff(quartiles)
            for direction in (1, unevenness * np.sign(x - x.mean(axis=1, keepdims=True))):
                nudged = replace(self.samples, columns=self.samples.columns | {name: x + nudge * direction})
                moved = np.abs(self._compute(nudged) - self.estimate) * (error / nudge)
                total += np.where(np.isfinite(moved), moved, 0)
        return total

    @cached_property
    def se(self) -> Floats:
        """[E, K] the analytic standard error, where the statistic `has_se`."""
        raise RunError(
            f"The statistic {self.statistic.kind} has no analytic standard error. To be skipped for it, a method's "
            "`check` can `require` that the statistic `has_se`."
        )

    @property
    def why_no_se(self) -> Reasons:
        """Where the analytic standard error is undefined, or would mislead, for a reason that can be named."""
        return {}

    def beyond(self, scheme: Scheme) -> Reasons:
        """The terms whose error this scheme's resamples cannot show."""
        return {}

    def simulated(self, streams: Streams, tile: Tile) -> Resamples:
        """New responses from the fitted model, where the statistic `has_model`."""
        raise NotImplementedError

    def with_errors(self, kind: str | None) -> Fit:
        """The same fit with standard errors of one of the statistic's `error_kinds`."""
        return self

    @property
    def degrees_of_freedom(self) -> Real | Numbers:
        """Of the analytic standard error: a number, or [E, 1]."""
        return self.samples.n - 1

    def route(self, resamples: Resamples) -> Resamples:
        """Resamples with the same law as these, perhaps in a form that is quicker to evaluate."""
        return resamples

    def never_stores(self, resamples: Resamples) -> bool:
        """Whether `evaluate` gets by without holding the resamples, so that tiles may be large."""
        return False

    def evaluate(self, resamples: Resamples) -> Floats:
        """[E, K, B] the statistic on each resample; NaN where it is undefined."""
        return self._on_each(resamples, self._compute)

    def evaluate_se(self, resamples: Resamples) -> Floats:
        """[E, K, B] each resample's own analytic standard error."""
        return self._on_each(resamples, lambda samples: self.statistic.bind(samples).se)

    def inner_shares(self, resamples: Resamples, inner: Inner) -> Floats | None:
        """[E, K, B] the double bootstrap's u by a quick route, or None for the plain one."""
        return None

    def _on_each(self, resamples: Resamples, compute: Callable[[Samples], Floats]) -> Floats:
        values = np.empty((resamples.shape[0] * resamples.shape[1], len(self.statistic.terms)))
        for places, samples in resamples.batches():
            values[places] = compute(samples)
        return by_term(values, resamples)


def by_term[S: np.generic](values: NDArray[S], resamples: Resamples) -> NDArray[S]:
    """[E x B, K] as [E, K, B]."""
    return values.reshape(*resamples.shape, -1).transpose(0, 2, 1)
