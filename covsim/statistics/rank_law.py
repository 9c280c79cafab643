"""The exact law of two neighbouring order statistics of a resample.

The k-th smallest of a resample is the sorted sample at the k-th smallest of n uniform indices. That
index, and the next, have a law that depends on n and k alone, so a quantile needs no resample.
"""

from functools import cached_property, lru_cache

import numpy as np
import scipy
from scipy import special

from covsim import kernels
from covsim.contracts import Floats

NEGLIGIBLE = 1e-19  # finer than one 64-bit word can draw
WIDEST_GAP = 46  # that many indices in a row all go undrawn with chance under exp(-45)


class RankLaw:
    """`joint[j, g]` is the chance that the k-th smallest index is `first + j` and the next g more."""

    def __init__(self, n: int, k: int) -> None:
        self.first = int(n * special.betaincinv(k, n - k + 1, NEGLIGIBLE))
        last = n - 1 - int(n * special.betaincinv(n - k + 1, k, NEGLIGIBLE))
        places = np.arange(self.first, last + 1)
        at_place = np.diff(special.betainc(k, n - k + 1, np.arange(self.first, last + 2) / n))
        # The next index is larger when just k draws are at or under this place, one of them on it.
        alone = scipy.stats.binom.pmf(k, n, (places + 1) / n) * (1 - (places / (places + 1)) ** k)
        # The other n - k are then uniform above it: all of them skip g places with this chance.
        above = (n - 1 - places)[:, None]
        skip = (np.maximum(above - np.arange(min(WIDEST_GAP, n)), 0) / np.maximum(above, 1)) ** (n - k)
        self.joint = np.column_stack([np.maximum(at_place - alone, 0), alone[:, None] * -np.diff(skip)])
        kept = np.nonzero(self.joint > NEGLIGIBLE)
        self.lower = (self.first + kept[0]).astype(np.int32)
        self.upper = (self.lower + kept[1]).astype(np.int32)
        self.table = kernels.draws.alias_table(self.joint[kept])

    @cached_property
    def cumulative(self) -> Floats:
        """`joint`, summed over the gaps under g."""
        return np.pad(np.cumsum(self.joint, axis=1), ((0, 0), (1, 0)))


rank_law = lru_cache(maxsize=32)(RankLaw)
