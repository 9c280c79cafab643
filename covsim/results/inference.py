"""Limits and tests for shares of experiments."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from covsim.contracts import Floats, Real
from covsim.methods.counts import score_limit

Z95 = float(special.ndtri(0.975))


def wilson(share: Real, count: Real, z: float = Z95) -> tuple[Floats, Floats]:
    """The score interval for a share of `count` trials."""
    return score_limit(share * count, count, z), 1 - score_limit((1 - share) * count, count, z)


def mcnemar(gained: ArrayLike, lost: ArrayLike) -> Floats:
    """The exact two-sided p-value, from the experiments in which only the one, and only the other, had the event."""
    discordant = np.add(gained, lost).astype(int)
    return np.minimum(2 * special.bdtr(np.minimum(gained, lost), discordant, 0.5), 1)


def holm(p: Floats) -> Floats:
    """Holm's step-down adjustment; a NaN is no test."""
    tested = np.flatnonzero(~np.isnan(p))
    order = tested[np.argsort(p[tested], kind="stable")]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)), 1)
    return adjusted
