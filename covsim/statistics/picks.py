"""Resamples as a user's function is handed them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from covsim.contracts import Columns, Indices, Mask, Numbers, Resamples
from covsim.resamples import Rows, gather


class Picks(NamedTuple):
    """Resamples of one size: rows of [S, n] `columns`, or without `indices` those samples themselves."""

    places: Numbers  # in a tile's flattened [E, B], in order
    columns: Columns
    indices: Indices | None  # [S, each, m]

    @property
    def each(self) -> int:
        """How many resamples each of the samples has."""
        return 1 if self.indices is None else self.indices.shape[1]

    @property
    def rows(self) -> Indices:
        """[R, m] for each resample; or [1, m], for all."""
        if self.indices is None:
            return np.arange(next(iter(self.columns.values())).shape[-1], dtype=np.int32)[None]
        return self.indices.reshape(-1, self.indices.shape[-1])

    def gathered(self) -> Columns:
        """[R, m] the resamples' own columns."""
        if self.indices is None:
            return self.columns
        return {name: gather(x, self.indices).reshape(len(self.places), -1) for name, x in self.columns.items()}

    def only(self, is_wanted: Mask) -> Picks:
        """Those at the flagged places of the tile."""
        chosen = np.flatnonzero(is_wanted[self.places])
        columns = {name: column[chosen // self.each] for name, column in self.columns.items()}
        return Picks(self.places[chosen], columns, None if self.indices is None else self.rows[chosen, None])


def picks_of(resamples: Resamples) -> Iterator[Picks]:
    """All of a tile's."""
    if isinstance(resamples, Rows):
        experiments, count = resamples.shape
        yield Picks(np.arange(experiments * count), resamples.samples.for_user(), resamples.indices())
    else:
        for places, samples in resamples.batches():
            yield Picks(places, samples.for_user(), None)
