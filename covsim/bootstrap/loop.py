"""Running a scheme on a fit, tile by tile, so that memory stays small whatever n and B are."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal

import numpy as np

from covsim import kernels
from covsim.contracts import Fit, Floats, Inner, Numbers, Resamples, Samples, Scheme, Tile
from covsim.contracts.fit import by_term
from covsim.resamples import Subset
from covsim.streams import digest

STORED_TILE = 2**17  # values in a tile whose resamples are held in memory: about a core's cache
STREAMED_TILE = 2**24  # where they are not: some hundredths of a second, so that Ctrl-C is heard
INNER_BATCH = 2**20  # inner replicates held at once
_PROBE = Tile(slice(0, 1), range(1))
_NO_INNER = Inner(0, 0.0, 0)


@dataclass(frozen=True)
class Request:
    """One of the things that can be computed for each resample, in a form that can be sent to a worker."""

    what: Literal["replicates", "truths", "se", "jackknife", "inner_se", "inner_shares"]
    inner: Inner = _NO_INNER
    errors: str | None = None


Sharing = Callable[["Bootstrap", Request, list[Tile]], Iterable[Floats]]


def in_turn(bootstrap: Bootstrap, request: Request, tiles: list[Tile]) -> Iterable[Floats]:
    """The `Sharing` that leaves all tiles to this process."""
    return map(partial(bootstrap.on_tile, request), tiles)


def compatible_batches(scheme: Scheme | None, samples: Samples) -> list[slice]:
    """The whole batch, or its experiments one by one if they differ in a column that must be shared."""
    name = scheme.shared_column(samples) if scheme else None
    if name is None or (samples.columns[name] == samples.columns[name][:1]).all():
        return [slice(0, len(samples))]
    return [slice(e, e + 1) for e in range(len(samples))]


class Bootstrap:
    """Everything that resampling can say about a batch. `sharing` may hand the tiles to workers."""

    def __init__(self, fit: Fit, scheme: Scheme, sharing: Sharing = in_turn) -> None:
        self.fit = fit
        self.scheme = scheme
        self.sharing = sharing
        self.streams = fit.samples.streams.child(digest(scheme.kind, scheme.model_dump(mode="json")))

    def compute(self, request: Request, count: int) -> Floats:
        """[E, K, count]. The first values are the same whatever `count` is."""
        tiles = list(self.tiles(request, count))
        parts = self.sharing(self, request, tiles)
        if len(tiles) == 1:
            return np.require(next(iter(parts)), requirements=["C", "W"])
        values = np.empty((len(self.fit.samples), len(self.fit.statistic.terms), count))
        for tile, part in zip(tiles, parts, strict=True):
            values[tile.experiments, :, tile.span.start : tile.span.stop] = part
        return values

    def on_tile(self, request: Request, tile: Tile) -> Floats:
        """[E, K, B] for one tile."""
        if request.what == "jackknife":
            return self.fit.evaluate(self._leave_out(tile))
        resamples = self.resamples(tile)
        if request.what == "replicates":
            return self.fit.evaluate(resamples)
        if request.what == "truths":
            assert resamples.truths is not None
            return resamples.truths
        if request.what == "se":
            return self.fit.with_errors(request.errors).evaluate_se(resamples)
        if request.what == "inner_shares":
            shares = self.fit.inner_shares(resamples, request.inner)
            if shares is not None:
                return shares
        return self.nested(request, resamples)

    def resamples(self, tile: Tile) -> Resamples:
        """The tile's resamples, in the form that the fit evaluates most quickly."""
        return self.fit.route(self.scheme.draw(self.fit, self.streams[tile.experiments], tile))

    def ending_with(self, number: int) -> Resamples:
        """Resamples of the first experiment, of which the last is the one of that number."""
        # Routes that store nothing have long spans, and can start anywhere.
        if self._is_streamed():
            return self.resamples(Tile(slice(0, 1), range(number, number + 1)))
        tile = next(tile for tile in self.tiles(Request("replicates"), number + 1) if number in tile.span)
        return self.resamples(Tile(slice(0, 1), tile.span))

    def tiles(self, request: Request, count: int) -> Iterator[Tile]:
        """Spans start at places that depend on n alone, since NumPy's generators are seeded by them."""
        n, budget = self.fit.samples.n, self._tile_budget(request)
        length = max(budget // n, 4)
        length -= length % (64 if length >= 64 else 4)
        together = max(1, budget // (n * min(length, count)))
        for first in range(0, len(self.fit.samples), together):
            for start in range(0, count, length):
                yield Tile(slice(first, first + together), range(start, min(start + length, count)))

    def _tile_budget(self, request: Request) -> int:
        """The most values, resamples times rows, in one tile."""
        n, yields_rows = self.fit.samples.n, self.scheme.yields == "rows"
        if request.what == "jackknife":
            # With nothing to draw, a jackknife that stores no resamples takes one pass.
            return n * max(n, STORED_TILE) if self.fit.never_stores(self._leave_out(_PROBE)) else STORED_TILE
        if not request.inner.resamples and self._is_streamed(request.errors):
            return STREAMED_TILE
        # Starting an inner bootstrap, or guarding a call of user code, costs as much as a small tile does.
        has_overhead = request.inner.resamples or self.fit.statistic.is_user_code
        return 4 * STORED_TILE if has_overhead and yields_rows else STORED_TILE

    def _is_streamed(self, errors: str | None = None) -> bool:
        fit = self.fit.with_errors(errors) if errors else self.fit
        return self.scheme.draws_on_demand and fit.never_stores(self.resamples(_PROBE))

    @cached_property
    def _units(self) -> int:
        return self.scheme.units(self.fit.samples)

    @cached_property
    def jackknife_units(self) -> int:
        """Fewer than the scheme's, for a statistic too slow to refit without every single row."""
        return self._units if self.scheme.for_dependent_rows else self.fit.statistic.jackknife_size(self._units)

    def _leave_out(self, tile: Tile) -> Resamples:
        if self.jackknife_units == self._units:
            return self.scheme.leave_out(self.fit, tile)
        kept = self._jackknife_groups[tile.experiments, None] != np.array(tile.span)[:, None]
        return Subset(self.fit.samples, tile, kept.astype(float))

    @cached_property
    def _jackknife_groups(self) -> Numbers:
        """[E, n] rows dealt out at random, stratum by stratum, so that each group holds its share of each."""
        samples = self.fit.samples
        order = np.array([rng.random(samples.n) for rng in self.streams.child("jackknife").generators()])
        strata = self.scheme.strata(samples)
        if strata is not None:
            order += strata
        turns = np.argsort(np.argsort(order, axis=1), axis=1)
        return turns % self.jackknife_units

    def nested(self, request: Request, resamples: Resamples) -> Floats:
        """Bootstrap each resample in its own right, and reduce its inner replicates to one number."""
        fit = self.fit
        inner = request.inner
        terms = len(self.fit.statistic.terms)
        experiments, count = resamples.tile.experiments, resamples.shape[1]
        reduced = np.empty((resamples.shape[0] * count, terms))
        for places, samples in self._inner_batches(resamples, max(1, INNER_BATCH // (inner.resamples * terms))):
            inner_bootstrap = Bootstrap(fit.statistic.bind(samples), self.scheme)
            values = inner_bootstrap.compute(Request("replicates"), inner.resamples).reshape(-1, inner.resamples)
            owners = places // count
            if resamples.truths is None:
                target = fit.estimate[experiments][owners]
            else:
                target = resamples.truths[owners, :, places % count]
            rounding = fit.rounding[experiments][owners]
            reduced[places] = _reduced(request, values, target.ravel(), rounding.ravel()).reshape(-1, terms)
        return by_term(reduced, resamples)

    def _inner_batches(self, resamples: Resamples, most: int) -> Iterator[tuple[Numbers, Samples]]:
        for places, samples in resamples.batches():
            for start in range(0, len(samples), most):
                some_places = places[start : start + most]
                some = samples[start : start + most]
                for part in compatible_batches(self.scheme, some):
                    yield some_places[part], some[part]


def _reduced(request: Request, values: Floats, target: Floats, rounding: Floats) -> Floats:
    """For each row of inner replicates: their share below the `target`, or their standard deviation."""
    below, tied, above = kernels.reductions.tally(values, target, rounding)
    defined = below + tied + above
    if request.what == "inner_shares":
        return (below + request.inner.tie_weight * tied) / defined
    if (defined < request.inner.resamples).any() or np.isinf(values).any():
        values.sort(axis=-1)
    variance = kernels.reductions.bias_and_variance(values, defined, target)[1]
    return np.where(defined >= 2, np.sqrt(variance), np.nan)
