"""The rule by which `precision=` decides how many experiments are enough."""

import math

import numpy as np

from covsim.contracts import Floats


def first_look(precision: float) -> int:
    """Stopping on a handful of misses would flatter a coverage near 1; this keeps the bias negligible."""
    return math.ceil(8 / precision)


def next_look(covered: Floats, count: int, precision: float) -> int:
    """How many experiments to have before looking again; `count` itself if that is enough."""
    # Two added hits and misses keep a lucky run without misses from looking exact.
    share = (covered + 2) / (count + 4)
    needed = math.ceil(np.max(share * (1 - share)) / precision**2)
    # At most doubling: an early, noisy coverage must not commit the run to far too many.
    return count if needed <= count else max(min(needed, 2 * count), math.ceil(1.05 * count))
