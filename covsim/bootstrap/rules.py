"""The rules that hold for every method: what fails, and what shrinks to a point."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covsim.bootstrap.evidence import Evidence
from covsim.contracts import Floats, Incidents, Method


class Verdict(NamedTuple):
    """[L, E, K] limits, NaN where the experiment failed, with the reason and any warning beside them."""

    low: Floats
    high: Floats
    failure: NDArray[np.object_] | None
    warning: NDArray[np.object_] | None
    traceback: str
    outermost: Floats | None = None  # see `Limits`

    def at_level(self, place: int) -> "Verdict":
        """Its [E, K] part for one level."""
        failure, warning, tails = (
            None if x is None else x[place] for x in (self.failure, self.warning, self.outermost)
        )
        return Verdict(self.low[place], self.high[place], failure, warning, self.traceback, tails)


def tail(levels: Floats) -> Floats:
    """The area a outside each limit."""
    return (1 - levels) / 2


def both_tails(levels: Floats) -> Floats:
    """[2, L, 1, 1] a and 1 - a."""
    return np.array([tail(levels), 1 - tail(levels)])


def outermost(p: Floats) -> Floats:
    """The smaller tail area that lies beyond the quantiles `p[2, ...]`."""
    return np.minimum(p, 1 - p).min(axis=0)


def judge(method: Method, evidence: Evidence, levels: Floats) -> Verdict:
    """Run a method, then apply the rules in their order of precedence."""
    limits = method.limits(evidence, levels[:, None, None])
    shape = (len(levels), *evidence.estimate.shape)
    low, high = (np.broadcast_to(limit, shape).astype(float) for limit in (limits.low, limits.high))
    point: Any = np.False_
    before = []
    of_statistic = evidence.fit.incidents if method.uses_statistic else Incidents()
    if method.uses_statistic:
        why = evidence.fit.statistic.undefined_when
        before.append((~np.isfinite(evidence.estimate), f"the estimate is undefined{why and ': '}{why}"))
    for experiment, reason in of_statistic.unfinished.items() if method.uses_scheme else ():
        before.append((np.arange(shape[1])[:, None] == experiment, f"the statistic {reason} on a resample"))
    if method.uses_replicates:
        before += [(mask, reason) for reason, mask in evidence.fit.beyond(evidence.bootstrap.scheme).items()]
        before.append((2 * evidence.defined < evidence.B, "fewer than half of the replicates are defined"))
        point = evidence.constant & method.constant_is_point
        low, high = (np.where(point, evidence.ordered[..., 0], limit) for limit in (low, high))
    own = [(mask, reason) for reason, mask in limits.reasons.items()]
    own.append((np.isnan(low) | np.isnan(high), "a limit is NaN"))
    own.append((low - high > evidence.rounding, "the limits are reversed"))
    checks = [*before, *((mask & ~point, reason) for mask, reason in own)]
    failed = np.zeros(shape, dtype=bool)
    for mask, _ in checks:
        failed |= mask

    failure = warning = None
    if failed.any():
        failure = np.full(shape, None)
        for mask, reason in reversed(checks):
            failure[np.broadcast_to(mask, shape)] = reason
        _write(failure, [*limits.incidents], of_statistic, "failures")
        failure[~failed] = None
        low[failed] = high[failed] = np.nan
    if any(incidents.warnings for incidents in [of_statistic, *limits.incidents]):
        warning = np.full(shape, None)
        _write(warning, limits.incidents, of_statistic, "warnings")
    tails = None if limits.outermost is None else np.where(point, 0.5, np.broadcast_to(limits.outermost, shape))
    tracebacks = [incidents.traceback for incidents in [of_statistic, *limits.incidents]]
    return Verdict(low, high, failure, warning, next(filter(None, tracebacks), ""), tails)


def _write(notes: NDArray[np.object_], by_level: list[Incidents], of_statistic: Incidents, kind: str) -> None:
    for level, incidents in enumerate(by_level):
        for experiment, message in getattr(incidents, kind).items():
            notes[level, experiment] = message
    for experiment, message in getattr(of_statistic, kind).items():
        notes[:, experiment] = f"the statistic {message}" if kind == "failures" else message
