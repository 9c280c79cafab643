"""Some resamples as a table: a row for each row of the sample, and a lane for each resample.

A step that is the same for all lanes takes vector instructions, however short the sample is.
"""

from typing import NamedTuple

import numpy as np
from numba import types
from numba.extending import overload

from covsim.contracts import Column
from covsim.kernels.draws import into_lanes
from covsim.kernels.generic import Code

u32 = np.uint32


class Counts(NamedTuple):
    """Where the counts of a tile's resamples come from, and room for them."""

    source: Column  # [E, 2] words of uniform streams, [E, B, size] indices, or [E, B, n] weights
    size: int
    first: int  # the number of the first resample in its stream
    table: Column  # [n, lanes]


def fill(counts: Counts, e: int, b: int) -> None:
    """The table, with the e-th experiment's resamples from b on."""
    raise NotImplementedError


def _from_words(counts: Counts, e: int, b: int) -> None:
    counts.table.ravel()[:] = 0
    into_lanes(counts.table, None, counts.source, e, counts.size, counts.first + b)


def _from_indices(counts: Counts, e: int, b: int) -> None:
    table, indices = counts.table, counts.source[e, b:]
    table.ravel()[:] = 0
    for lane in range(min(table.shape[1], len(indices))):
        for i in range(counts.size):
            table[u32(indices[lane, i]), lane] += 1


def _from_weights(counts: Counts, e: int, b: int) -> None:
    table, weights = counts.table, counts.source[e, b:]
    for row in range(len(table)):
        for lane in range(min(table.shape[1], len(weights))):
            table[row, lane] = weights[lane, row]


def _filling(counts: types.NamedTuple, e: types.Type, b: types.Type) -> Code:
    return {types.uint64: _from_words, types.int32: _from_indices, types.float64: _from_weights}[counts[0].dtype]


overload(fill, strict=False)(_filling)
