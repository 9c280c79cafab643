"""Handing resamples to the kernels that take them as counts of the sample's rows."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from covsim import kernels
from covsim.contracts import Column, Floats, Indices, Numbers, Resamples
from covsim.resamples import Rows, Uniform

TABLE_VALUES = 2**14  # counts of a table that stays in the cache
MOST_LANES = 64  # a block of a stream of short resamples
SHORT = 256  # rows; a stream of longer resamples may be taken up at every fourth


class Ranking(NamedTuple):
    """Of [E, n] values."""

    order: Indices  # the rows from the smallest value to the largest
    ends: Indices  # for each place in that order, where its run of equal values ends

    @classmethod
    def of(cls, x: Floats | Numbers) -> Ranking:
        """Sorted once, for all resamples. Equal values keep their rows' order."""
        order, n = np.argsort(x, axis=-1, kind="stable"), x.shape[-1]
        ordered = np.take_along_axis(x, order, axis=-1)
        ends = np.full(x.shape, n)
        ends[:, :-1] = np.where(ordered[:, 1:] != ordered[:, :-1], np.arange(1, n), n)
        ends = np.minimum.accumulate(ends[:, ::-1], axis=-1)[:, ::-1]
        return cls(np.ascontiguousarray(order, dtype=np.int32), np.ascontiguousarray(ends, dtype=np.int32))


def is_drawn_as_counted(resamples: Resamples) -> bool:
    """Whether the kernels draw these themselves, and store none."""
    return isinstance(resamples, Uniform) and (resamples.size > SHORT or resamples.samples.n <= 4 * SHORT)


def lanes_for(rows: int, size: int) -> int:
    """For a table of so many rows, whose resamples are drawn with `size` each."""
    if size <= SHORT and rows <= 4 * SHORT:
        return MOST_LANES
    return 2 ** int(np.log2(np.clip(TABLE_VALUES // rows, 4, MOST_LANES)))


def start_of_block(resamples: Resamples, size: int) -> int:
    """The latest resample, up to the tile's first, at which its uniform stream of that size can be taken up."""
    start = resamples.tile.span.start
    return start - start % (MOST_LANES if size <= SHORT else 4)


def in_whole_tables(
    write: Callable[[Floats], None], resamples: Resamples, terms: int, first: int, lanes: int
) -> Floats:
    """[E, K, B] cut from what `write` puts in an array that starts at resample `first`, and ends with a whole table."""
    span = resamples.tile.span
    out = np.empty((resamples.shape[0], terms, -(-(span.stop - first) // lanes) * lanes))
    write(out)
    return out[..., span.start - first : span.stop - first]


def by_counts(kernel: Callable[..., None], resamples: Resamples, *arguments: object, terms: int = 1) -> Floats:
    """[E, K, B] from a kernel that is given `kernels.tables.Counts`, these arguments, and its output."""
    n, first = resamples.samples.n, resamples.tile.span.start
    size = resamples.size if isinstance(resamples, Rows) else n
    lanes = lanes_for(n, size)
    source: Column
    if isinstance(resamples, Uniform) and is_drawn_as_counted(resamples):
        source = resamples.streams.words
        first = start_of_block(resamples, size)
    else:
        source = resamples.indices() if isinstance(resamples, Rows) else resamples.weights()
        lanes = min(lanes, resamples.shape[1])
    whole_numbers = np.int16 if size < 2**15 else np.int32  # a smaller table stays in a nearer cache
    table = np.zeros((n, lanes), float if source.dtype == float else whole_numbers)
    counts = kernels.tables.Counts(np.ascontiguousarray(source), size, first, table)
    return in_whole_tables(partial(kernel, counts, *arguments), resamples, terms, first, lanes)
