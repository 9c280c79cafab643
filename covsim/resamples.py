"""The forms that resamples take: rows drawn, rows weighted, or columns replaced.

Schemes return these and statistics read them, so neither is written against the other.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from covsim import kernels
from covsim.contracts import Column, Columns, Floats, Indices, Numbers, Resamples, Samples, Tile
from covsim.streams import Streams

Batches = Iterator[tuple[Numbers, Samples]]

MOST_PAIRS, MOST_PAIRED_VALUES = 2**12, 2**14  # sums of two rows halve the look-ups, while they stay in the cache
WIDEST_FUSED = 5  # features summed in one pass; more would not fit in the registers
RESPONSE = "(response)"  # the column in which a scheme puts new responses, on the scale that the model fits


def as_batch(resamples: Resamples, columns: Columns) -> tuple[Numbers, Samples]:
    """[E, B, m] columns as one batch of E x B samples, each with a stream of its own."""
    flat = {name: column.reshape(-1, column.shape[-1]) for name, column in columns.items()}
    streams = resamples.samples.streams.nested(resamples.tile.span)
    return np.arange(len(streams)), resamples.samples.resampled(flat, streams)


def gather(column: Column, indices: Indices) -> Column:
    """[E, B, m] the entries of an [E, n] column."""
    if column.dtype.kind == "f":
        return kernels.reductions.gather(np.require(column, requirements=["C", "W"]), indices)
    return np.take_along_axis(column[:, None, :], indices, axis=-1)


class Rows(Resamples):
    """Resamples made of the sample's own rows."""

    size: int

    @abstractmethod
    def indices(self) -> Indices:
        """[E, B, m] the rows of each resample, in C order."""

    def weights(self) -> Floats:
        return kernels.reductions.counts(self.indices(), self.samples.n)

    def means(self, features: Floats) -> Floats:
        if features.shape[-1] > 3 and self.size * 4 >= self.samples.n:
            return super().means(features)
        indices = self.indices()
        columns = np.ascontiguousarray(np.moveaxis(features, -1, 0))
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


class Streamed(Rows):
    """Nothing is drawn until it is asked for, and means are summed without storing a resample."""

    def __init__(self, samples: Samples, tile: Tile, streams: Streams) -> None:
        super().__init__(samples, tile)
        self.streams = streams

    @abstractmethod
    def fused_means(self, features: Floats, zeros: tuple[float, ...]) -> Floats:
        """`means`, for few enough features."""

    def means(self, features: Floats) -> Floats:
        if features.shape[-1] <= WIDEST_FUSED:
            return self.fused_means(features, (0.0,) * features.shape[-1])
        parts = np.split(features, range(WIDEST_FUSED, features.shape[-1], WIDEST_FUSED), axis=-1)
        return np.concatenate([self.means(np.ascontiguousarray(part)) for part in parts])


class Uniform(Streamed):
    """Rows drawn with replacement, all equally likely."""

    def __init__(self, samples: Samples, tile: Tile, streams: Streams, size: int) -> None:
        super().__init__(samples, tile, streams)
        self.size = size

    def indices(self) -> Indices:
        span = self.tile.span
        drawn = kernels.draws.indices(self.streams.words, self.samples.n, self.size, span.start, span.stop)
        return np.ascontiguousarray(drawn)

    def fused_means(self, features: Floats, zeros: tuple[float, ...]) -> Floats:
        n, span = self.samples.n, self.tile.span
        pairs_fit = n * n <= min(MOST_PAIRS, MOST_PAIRED_VALUES // len(zeros))
        pairs = np.empty((n * n, len(zeros))) if pairs_fit else None
        return kernels.draws.means(self.streams.words, features, pairs, zeros, self.size, span.start, span.stop)


class WithinStrata(Streamed):
    """Each row replaced by one of its own stratum. `kernels.draws.within_strata` explains `order` and `ends`."""

    def __init__(self, samples: Samples, tile: Tile, streams: Streams, order: Indices, ends: Indices) -> None:
        super().__init__(samples, tile, streams)
        self.order = order[tile.experiments]
        self.ends = ends[tile.experiments]

    def indices(self) -> Indices:
        indices = np.empty((*self.shape, self.size), dtype=np.int32)
        start = self.tile.span.start
        kernels.draws.within_strata(self.streams.words, self.order, self.ends, None, None, start, indices)
        return indices

    def fused_means(self, features: Floats, zeros: tuple[float, ...]) -> Floats:
        places = self.order + self.size * np.arange(len(features))[:, None]
        tables = features.reshape(-1, len(zeros)).take(places, axis=0)
        means, start = np.empty((*self.shape, len(zeros))), self.tile.span.start
        kernels.draws.within_strata(self.streams.words, self.order, self.ends, tables, zeros, start, means)
        return np.moveaxis(means, -1, 0)


class LeaveOneOut(Rows):
    """The sample without each row of the span in turn."""

    def __init__(self, samples: Samples, tile: Tile) -> None:
        super().__init__(samples, tile)
        self.size = samples.n - 1

    def indices(self) -> Indices:
        return kernels.draws.all_but_one(len(self.samples), self.samples.n, self.tile.span.start, self.tile.span.stop)

    def means(self, features: Floats) -> Floats:
        columns = np.ascontiguousarray(np.moveaxis(features, -1, 0))
        span = self.tile.span
        return (columns.sum(axis=-1, keepdims=True) - columns[..., span.start : span.stop]) / self.size


class Clustering:
    """How the rows fall into clusters, which is the same in all experiments of a batch."""

    def __init__(self, samples: Samples, column: str) -> None:
        self.column = column
        self.membership = np.unique(samples.columns[column][0], return_inverse=True)[1]
        self.sizes = np.bincount(self.membership)
        self.order = np.argsort(self.membership, kind="stable")
        self.firsts = np.cumsum(self.sizes) - self.sizes
        # One row for each cluster, so that clusters can be picked in any way that rows can.
        self.units = Samples({"size": np.tile(self.sizes.astype(float), (len(samples), 1))}, samples.streams)


class Clusters(Resamples):
    """Whole clusters: those that `picks` takes from the clustering's `units`."""

    def __init__(self, samples: Samples, clustering: Clustering, picks: Rows) -> None:
        super().__init__(samples, picks.tile)
        self.clustering = clustering
        self.picks = picks
        self.size = clustering.sizes[0] * picks.size
        if np.ptp(clustering.sizes):
            self.size = np.rint(self._sums(picks.samples.columns["size"][..., None])[0]).astype(np.intp)

    def _sums(self, by_cluster: Floats) -> Floats:
        return self.picks.means(np.ascontiguousarray(by_cluster)) * self.picks.size

    def weights(self) -> Floats:
        return self.picks.weights().take(self.clustering.membership, axis=-1)

    def means(self, features: Floats) -> Floats:
        ordered = features.take(self.clustering.order, axis=1)
        return self._sums(np.add.reduceat(ordered, self.clustering.firsts, axis=1)) / self.size

    def batches(self) -> Batches:
        drawn = self.picks.indices().reshape(-1, self.picks.size)
        clustering = self.clustering
        totals = np.broadcast_to(self.size, self.shape).ravel()
        streams = self.samples.streams.nested(self.tile.span)
        for total in np.unique(totals):
            places = np.flatnonzero(totals == total)
            picked = drawn[places].ravel()
            lengths = clustering.sizes[picked]
            shifts = np.repeat(clustering.firsts[picked] - (np.cumsum(lengths) - lengths), lengths)
            rows = clustering.order[shifts + np.arange(len(shifts))].reshape(-1, total)
            experiments = places[:, None] // self.shape[1]
            columns = {name: column[experiments, rows] for name, column in self.samples.columns.items()}
            # A cluster drawn twice is two clusters.
            labels = np.tile(np.arange(drawn.shape[-1], dtype=float), len(places))
            columns[clustering.column] = np.repeat(labels, lengths).reshape(-1, total)
            yield places, self.samples.resampled(columns, streams[places])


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


class Dirichlet(Weights):
    """Flat Dirichlet weights, which are drawn on demand. Means are taken without storing them."""

    def __init__(self, samples: Samples, tile: Tile, streams: Streams) -> None:
        Resamples.__init__(self, samples, tile)
        self.streams = streams

    @cached_property
    def _weights(self) -> Floats:  # type: ignore[override]
        span = self.tile.span
        return kernels.variates.standard(self.streams.words, False, self.samples.n, span.start, span.stop)

    def means(self, features: Floats) -> Floats:
        columns, span = np.ascontiguousarray(features.swapaxes(1, 2)), self.tile.span
        return kernels.variates.dirichlet_means(self.streams.words, columns, span.start, span.stop)


class Subset(Weights):
    """Some of the rows, as weights of 0 and 1."""

    def weights(self) -> Floats:
        return self._weights


class Replaced(Resamples):
    """The sample with new [E, B, n] values in some of its columns."""

    size: int

    def __init__(self, samples: Samples, tile: Tile, replaced: Columns) -> None:
        super().__init__(samples, tile)
        self.replaced = replaced

    @cached_property
    def columns(self) -> Columns:
        """The kept ones are [E, 1, n], which broadcasts without a copy."""
        return {name: column[:, None] for name, column in self.samples.columns.items()} | self.replaced

    def batches(self) -> Batches:
        shape = (*self.shape, self.size)
        kept = {name: np.broadcast_to(column, shape) for name, column in self.columns.items()}
        yield as_batch(self, kept | self.replaced)


class AroundFit(Replaced):
    """One column replaced by [E, n] `fitted` values plus new [E, B, n] `errors`, which are added only if need be."""

    def __init__(self, samples: Samples, tile: Tile, column: str, fitted: Floats, errors: Floats) -> None:
        Resamples.__init__(self, samples, tile)
        self.column = column
        self.fitted = fitted[tile.experiments]
        self.errors = errors

    @cached_property
    def replaced(self) -> Columns:  # type: ignore[override]
        """The new column."""
        return {self.column: self.fitted[:, None] + self.errors}


class FromPool(AroundFit):
    """Errors that are drawn on demand: each unit draws a value from its experiment's `pool`, which its rows `scale`.

    `units[n]` numbers each row's unit from 0, and `scale` is [E, n].
    """

    def __init__(
        self,
        samples: Samples,
        tile: Tile,
        column: str,
        fitted: Floats,
        streams: Streams,
        pool: Floats,
        units: Numbers,
        scale: Floats,
    ) -> None:
        Resamples.__init__(self, samples, tile)
        self.column = column
        self.fitted = fitted[tile.experiments]
        self.streams = streams
        self.pool = pool
        self.units = units
        self.scale = scale

    @cached_property
    def errors(self) -> Floats:  # type: ignore[override]
        """[E, B, n]"""
        drawn = from_pool(self.pool, self.streams, self.tile.span, int(self.units.max()) + 1)
        if not np.array_equal(self.units, np.arange(self.size)):
            drawn = drawn[..., self.units]
        return drawn if (self.scale == 1).all() else np.multiply(drawn, self.scale[:, None], out=drawn)


def from_pool(pool: Floats, streams: Streams, span: range, count: int) -> Floats:
    """[E, B, count] uniform draws from `pool[E, values]`."""
    return gather(
        pool, np.ascontiguousarray(kernels.draws.indices(streams.words, pool.shape[1], count, span.start, span.stop))
    )


class NewEffects(Replaced):
    """Responses from newly drawn effects, so that each resample has `truths` of its own. They are drawn on demand."""

    truths: Floats

    def __init__(self, samples: Samples, tile: Tile, truths: Floats, responses: Callable[[], Columns]) -> None:
        Resamples.__init__(self, samples, tile)
        self.truths = truths
        self._responses = responses

    @cached_property
    def replaced(self) -> Columns:  # type: ignore[override]
        """The new responses."""
        return self._responses()
