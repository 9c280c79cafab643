"""Handing resamples to the kernels that take them as counts of the sample's rows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from covsim import kernels
from covsim.contracts import Column, Floats, Indices, Resamples
from covsim.resamples import Rows, Uniform

TABLE_VALUES = 2**14  # counts of a table that stays in the cache
MOST_LANES = 64  # a block of a stream of short resamples
SHORT = 256  # rows; a stream of longer resamples may be taken up at every fourth


class Ranking(NamedTuple):
    """Of [E, n] values."""

    order: Indices  # the rows from the smallest value to the largest
    ends: Indices  # for each place in that order, where its run of equal values ends

    @classmethod
    def of(cls, x: Floats) -> Ranking:
        """Sorted once, for all resamples."""
        order, n = np.argsort(x, axis=-1), x.shape[-1]
        ordered = np.take_along_axis(x, order, axis=-1)
        ends = np.full(x.shape, n)
        ends[:, :-1] = np.where(ordered[:, 1:] != ordered[:, :-1], np.arange(1, n), n)
        ends = np.minimum.accumulate(ends[:, ::-1], axis=-1)[:, ::-1]
        return cls(order.astype(np.int32), np.ascontiguousarray(ends, dtype=np.int32))


def is_drawn_as_counted(resamples: Resamples) -> bool:
    """Whether the kernels draw these themselves, and store none."""
    return isinstance(resamples, Uniform) and (resamples.size > SHORT or resamples.samples.n <= 4 * SHORT)


def by_counts(kernel: Callable[..., None], resamples: Resamples, *arguments: object) -> Floats:
    """[E, 1, B] from one of `kernels.ranked`, which is given the counts, these arguments, and its output."""
    n, (experiments, count), span = resamples.samples.n, resamples.shape, resamples.tile.span
    lanes = int(np.clip(TABLE_VALUES // n // 4 * 4, 4, MOST_LANES))
    first, size = span.start, n
    source: Column
    if isinstance(resamples, Uniform) and is_drawn_as_counted(resamples):
        source, size = resamples.streams.words, resamples.size
        lanes = MOST_LANES if size <= SHORT else lanes
        first -= first % (MOST_LANES if size <= SHORT else 4)
    elif isinstance(resamples, Rows):
        source, size = resamples.indices(), resamples.size
        lanes = min(lanes, count)
    else:
        source = resamples.weights()
        lanes = min(lanes, count)
    table = np.zeros((n, lanes), float if source.dtype == float else np.int32)
    out = np.empty((experiments, -(-(span.stop - first) // lanes) * lanes))
    kernel(kernels.ranked.Counts(np.ascontiguousarray(source), size, first, table), *arguments, out)
    return out[:, None, span.start - first : span.stop - first]
