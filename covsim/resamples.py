"""The forms that resamples take: rows drawn, rows weighted, or columns replaced.

Schemes return these and statistics read them, so neither is written against the other.
"""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covsim import kernels
from covsim.contracts import Columns, Floats, Resamples, Samples, Tile
from covsim.streams import Streams

Batches = Iterator[tuple[NDArray[np.intp], Samples]]
Indices = NDArray[np.int32]

MOST_PAIRS = 2**12  # sums of two rows halve the look-ups, as long as they fit the fastest cache
WIDEST_FUSED = 5  # features summed in one pass; more would not fit in the registers


def as_batch(resamples: Resamples, columns: Columns) -> tuple[NDArray[np.intp], Samples]:
    """[E, B, m] columns as one batch of E x B samples, each with a stream of its own."""
    flat = {name: column.reshape(-1, column.shape[-1]) for name, column in columns.items()}
    streams = resamples.samples.streams.nested(resamples.tile.span)
    return np.arange(len(streams)), replace(resamples.samples, columns=flat, streams=streams)


def gather(column: NDArray[Any], indices: Indices) -> NDArray[Any]:
    """[E, B, m] the entries of an [E, n] column."""
    if column.dtype.kind == "f":
        return kernels.reductions.gather(np.require(column, requirements=["C", "W"]), indices)
    return np.take_along_axis(column[:, None, :], indices, axis=-1)


class Rows(Resamples):
    """Resamples made of the sample's own rows."""

    @abstractmethod
    def indices(self) -> Indices:
        """[E, B, m], in C order."""

    def weights(self) -> Floats:
        return kernels.reductions.counts(self.indices(), self.samples.n)

    def means(self, features: Floats) -> Floats:
        if features.shape[-1] > 3 and self.size * 4 >= self.samples.n:
            return super().means(features)
        indices, columns = self.indices(), np.ascontiguousarray(np.moveaxis(features, -1, 0))
        return np.stack([kernels.reductions.gathered_means(column, indices) for column in columns])

    def batches(self) -> Batches:
        indices = self.indices()
        yield as_batch(self, {name: gather(c, indices) for name, c in self.samples.columns.items()})


class Drawn(Rows):
    """Rows that a scheme has already picked."""

    def __init__(self, samples: Samples, tile: Tile, indices: Indices) -> None:
        super().__init__(samples, tile)
        self._indices = np.ascontiguousarray(indices)
        self.size = indices.shape[-1]

    def indices(self) -> Indices:
        return self._indices


class Uniform(Rows):
    """Rows drawn with replacement, all equally likely. Nothing is drawn until it is asked for."""

    def __init__(self, samples: Samples, tile: Tile, streams: Streams, size: int) -> None:
        super().__init__(samples, tile)
        self.streams = streams
        self.size = size

    def indices(self) -> Indices:
        span = self.tile.span
        drawn = kernels.draws.indices(self.streams.words, self.samples.n, self.size, span.start, span.stop)
        return np.ascontiguousarray(drawn)

    def means(self, features: Floats) -> Floats:
        span, width = self.tile.span, features.shape[-1]
        if width > WIDEST_FUSED:
            parts = np.split(features, range(WIDEST_FUSED, width, WIDEST_FUSED), axis=-1)
            return np.concatenate([self.means(np.ascontiguousarray(part)) for part in parts])
        words, zeros = self.streams.words, (0.0,) * width
        n = self.samples.n
        pairs = np.empty((n * n, width)) if n * n * width <= MOST_PAIRS else None
        return kernels.draws.means(words, features, pairs, zeros, self.size, span.start, span.stop)


class LeaveOneOut(Rows):
    """The sample without each row of the span in turn."""

    def __init__(self, samples: Samples, tile: Tile) -> None:
        super().__init__(samples, tile)
        self.size = samples.n - 1

    def indices(self) -> Indices:
        kept, span = np.arange(self.size, dtype=np.int32), self.tile.span
        rows = kept + (kept >= np.arange(span.start, span.stop)[:, None])
        return np.tile(rows, (len(self.samples), 1, 1))

    def means(self, features: Floats) -> Floats:
        columns, span = np.ascontiguousarray(np.moveaxis(features, -1, 0)), self.tile.span
        return (columns.sum(axis=-1, keepdims=True) - columns[..., span.start : span.stop]) / self.size


class Clusters(Resamples):
    """Whole clusters. `membership[n]` numbers each row's cluster, and `drawn[E, B, G]` picks clusters."""

    def __init__(self, samples: Samples, tile: Tile, column: str, membership: NDArray[np.intp], drawn: Indices) -> None:
        super().__init__(samples, tile)
        self.column, self.membership, self.drawn = column, membership, np.ascontiguousarray(drawn)
        self.sizes = np.bincount(membership)
        self.order = np.argsort(membership, kind="stable")
        self.firsts = np.cumsum(self.sizes) - self.sizes
        equal = np.ptp(self.sizes) == 0
        self.size = self.sizes[0] * drawn.shape[-1] if equal else self.sizes[drawn].sum(axis=-1)

    def copies(self) -> Floats:
        """[E, B, G] how often each cluster is in each resample."""
        return kernels.reductions.counts(self.drawn, len(self.sizes))

    def weights(self) -> Floats:
        return self.copies().take(self.membership, axis=-1)

    def means(self, features: Floats) -> Floats:
        totals = np.add.reduceat(features[:, self.order], self.firsts, axis=1)
        return np.moveaxis(self.copies() @ totals, -1, 0) / self.size

    def batches(self) -> Batches:
        drawn = self.drawn.reshape(-1, self.drawn.shape[-1])
        totals = np.broadcast_to(self.size, self.shape).ravel()
        streams = self.samples.streams.nested(self.tile.span)
        for total in np.unique(totals):
            places = np.flatnonzero(totals == total)
            picked = drawn[places].ravel()
            lengths = self.sizes[picked]
            shifts = np.repeat(self.firsts[picked] - (np.cumsum(lengths) - lengths), lengths)
            rows = self.order[shifts + np.arange(len(shifts))].reshape(-1, total)
            experiments = places[:, None] // self.shape[1]
            columns = {name: column[experiments, rows] for name, column in self.samples.columns.items()}
            # A cluster drawn twice is two clusters.
            labels = np.tile(np.arange(drawn.shape[-1], dtype=float), len(places))
            columns[self.column] = np.repeat(labels, lengths).reshape(-1, total)
            yield places, replace(self.samples, columns=columns, streams=streams[places])


class Weights(Resamples):
    """Every row, with weights that are scaled to sum to n."""

    def __init__(self, samples: Samples, tile: Tile, weights: Floats) -> None:
        super().__init__(samples, tile)
        self._weights = weights

    def weights(self) -> Floats:
        return self._weights * (self.size / self._totals)[..., None]

    @property
    def _totals(self) -> Floats:
        return self._weights @ np.ones(self.size)

    def means(self, features: Floats) -> Floats:
        return np.moveaxis(self._weights @ features, -1, 0) / self._totals

    def batches(self) -> Batches:
        raise TypeError("weighted rows are not a sample")


class Subset(Weights):
    """Some of the rows, as weights of 0 and 1."""

    def weights(self) -> Floats:
        return self._weights


class Replaced(Resamples):
    """The sample with new [E, B, n] values in some of its columns."""

    def __init__(self, samples: Samples, tile: Tile, replaced: Columns) -> None:
        super().__init__(samples, tile)
        self.replaced = replaced
        # The kept columns are [E, 1, n], which broadcasts without a copy.
        self.columns = {name: column[:, None] for name, column in self.samples.columns.items()} | replaced

    def batches(self) -> Batches:
        shape = (*self.shape, self.size)
        kept = {name: np.broadcast_to(column, shape) for name, column in self.columns.items()}
        yield as_batch(self, kept | self.replaced)
