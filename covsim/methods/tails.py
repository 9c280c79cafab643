"""The tail areas of an equal-tailed interval, and the direction of one side."""

import numpy as np

from covsim.contracts import Floats, Side


def tail(levels: Floats) -> Floats:
    """The area a outside each limit."""
    return (1 - levels) / 2


def both_tails(levels: Floats) -> Floats:
    """[2, L, 1, 1] a and 1 - a."""
    return np.array([tail(levels), 1 - tail(levels)])


def outermost(p: Floats) -> Floats:
    """The smaller tail area that lies beyond the quantiles `p[2, ...]`."""
    return np.minimum(p, 1 - p).min(axis=0)


def toward(errors: Floats, side: Side) -> Floats:
    """How far estimates lie from a value, in the direction that would put it outside their intervals."""
    if side == "two":
        return np.abs(errors)
    return errors if side == "lower" else -errors
