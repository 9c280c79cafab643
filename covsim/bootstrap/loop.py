"""Running a scheme on a fit, tile by tile, so that memory stays small whatever n and B are."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np

from covsim import kernels
from covsim.contracts import Floats, Resamples, Samples, Scheme, Tile
from covsim.contracts.fit import Fit, Inner, by_term
from covsim.resamples import Subset
from covsim.statistics.regression import RESPONSE
from covsim.streams import digest
from covsim.usercode import as_user_samples

STORED_TILE = 2**17  # values in a tile whose resamples are held in memory: about a core's cache
STREAMED_TILE = 2**24  # where they are not: some hundredths of a second, so that Ctrl-C is heard
INNER_BATCH = 2**20  # inner replicates held at once
_PROBE = Tile(slice(0, 1), range(1))


@dataclass(frozen=True)
class Request:
    """One of the things that can be computed for each resample, in a form that can be sent to a worker."""

    what: Literal["replicates", "truths", "se", "jackknife", "inner_se", "inner_shares"]
    inner: Inner = Inner(0, 0.0, 0)  # noqa: RUF009
    errors: str | None = None


Spread = Callable[["Bootstrap", Request, list[Tile]], Iterable[Floats]]


def in_turn(bootstrap: "Bootstrap", request: Request, tiles: list[Tile]) -> Iterable[Floats]:
    return map(partial(bootstrap.on_tile, request), tiles)


def compatible_batches(scheme: Scheme, samples: Samples) -> list[slice]:
    """The whole batch, or its experiments one by one if they differ in a column that must be shared."""
    name = scheme.shared_column(samples)
    if name is None or (samples.columns[name] == samples.columns[name][:1]).all():
        return [slice(0, len(samples))]
    return [slice(e, e + 1) for e in range(len(samples))]


class Bootstrap:
    """Everything that resampling can say about a batch. `spread` may share the tiles among workers."""

    def __init__(self, fit: Fit, scheme: Scheme, spread: Spread = in_turn) -> None:
        self.fit, self.scheme, self.spread = fit, scheme, spread
        self.streams = fit.samples.streams.child(digest(scheme.kind, scheme.model_dump(mode="json")))

    def resamples(self, tile: Tile) -> Resamples:
        return self.fit.route(self.scheme.draw(self.fit, self.streams[tile.experiments], tile))

    def compute(self, request: Request, count: int) -> Floats:
        """[E, K, count]. The first values are the same whatever `count` is."""
        tiles = list(self.tiles(request, count))
        parts = self.spread(self, request, tiles)
        if len(tiles) == 1:
            return np.require(next(iter(parts)), requirements=["C", "W"])
        out = np.empty((len(self.fit.samples), len(self.fit.statistic.terms), count))
        for tile, part in zip(tiles, parts, strict=True):
            out[tile.experiments, :, tile.span.start : tile.span.stop] = part
        return out

    def tiles(self, request: Request, count: int) -> Iterator[Tile]:
        """Spans start at places that depend on n alone, since NumPy's generators are seeded by them."""
        n, experiments = self.fit.samples.n, len(self.fit.samples)
        if request.what == "jackknife":
            # With nothing to draw, a jackknife that stores no resamples takes one pass.
            budget = n * max(n, STORED_TILE) if self.fit.never_stores(self._leave_out(_PROBE)) else STORED_TILE
        elif request.inner.resamples:
            budget = STORED_TILE * (4 if self.scheme.yields == "rows" else 1)
        else:
            # Guarding a call of user code costs as much as a small tile does.
            guarded = self.fit.statistic.is_user_code and self.scheme.yields == "rows"
            budget = STREAMED_TILE if self._is_streamed() else STORED_TILE * (4 if guarded else 1)
        length = max(budget // n, 4)
        length -= length % (64 if length >= 64 else 4)
        together = max(1, budget // (n * min(length, count)))
        for first in range(0, experiments, together):
            for start in range(0, count, length):
                yield Tile(slice(first, first + together), range(start, min(start + length, count)))

    def one_resample(self, number: int) -> Any:
        """The first experiment's resample of that number, as user code would see it; or its weights."""
        tile = next(tile for tile in self.tiles(Request("replicates"), number + 1) if number in tile.span)
        # Routes that store nothing have long spans, and can start anywhere.
        span = range(number, number + 1) if self._is_streamed() else tile.span
        resamples = self.resamples(Tile(slice(0, 1), span))
        if self.scheme.yields == "weights":
            return resamples.weights()[0, -1]
        places, samples = next(batch for batch in resamples.batches() if len(span) - 1 in batch[0])
        columns = samples[places == len(span) - 1].for_user()
        if RESPONSE in columns:
            columns[self.fit.statistic.response] = columns.pop(RESPONSE)  # type: ignore[attr-defined]
        return as_user_samples(columns)(0)

    def _is_streamed(self) -> bool:
        return self.scheme.yields == "rows" and self.fit.never_stores(self.resamples(_PROBE))

    def _leave_out(self, tile: Tile) -> Resamples:
        samples = self.fit.samples
        if self.jackknife_units == self._units:
            return self.scheme.leave_out(self.fit, tile)
        kept = self._jackknife_groups[tile.experiments, None] != np.array(tile.span)[:, None]
        return Subset(samples, tile, kept.astype(float))

    @cached_property
    def _units(self) -> int:
        return self.scheme.units(self.fit.samples)

    @cached_property
    def jackknife_units(self) -> int:
        """Fewer than the scheme's, for a statistic too slow to refit without every single row."""
        if self.scheme.for_dependent_rows:
            return self._units
        return min(self._units, getattr(self.fit.statistic, "jackknife_groups", None) or self._units)

    @cached_property
    def _jackknife_groups(self) -> Any:
        """[E, n] rows dealt out at random, stratum by stratum, so that each group holds its share of each."""
        samples = self.fit.samples
        shuffled = np.array([rng.random(samples.n) for rng in self.streams.child("jackknife").generators()])
        strata = self.scheme.strata(samples)
        return (
            np.argsort(np.argsort(shuffled + (0 if strata is None else strata), axis=1), axis=1) % self.jackknife_units
        )

    def on_tile(self, request: Request, tile: Tile) -> Floats:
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
        quick = self.fit.inner_shares(resamples, request.inner) if request.what == "inner_shares" else None
        return self.nested(request, resamples) if quick is None else quick

    def nested(self, request: Request, resamples: Resamples) -> Floats:
        """Bootstrap each resample in its own right, and reduce its inner replicates to one number."""
        fit, inner, terms = self.fit, request.inner, len(self.fit.statistic.terms)
        rows, count = resamples.tile.experiments, resamples.shape[1]
        out = np.empty((resamples.shape[0] * count, terms))
        for places, samples in self._inner_batches(resamples, max(1, INNER_BATCH // (inner.resamples * terms))):
            values = Bootstrap(fit.statistic.bind(samples), self.scheme).compute(Request("replicates"), inner.resamples)
            values = values.reshape(-1, inner.resamples)
            estimate, rounding = (x[rows][places // count].ravel() for x in (fit.estimate, fit.rounding))
            if resamples.truths is not None:
                estimate = resamples.truths[places // count, :, places % count].ravel()
            below, tied, above = kernels.reductions.tally(values, estimate, rounding)
            defined = below + tied + above
            if request.what == "inner_shares":
                reduced = (below + inner.tie_weight * tied) / defined
            else:
                if (defined < inner.resamples).any() or np.isinf(values).any():
                    values.sort(axis=-1)
                variance = kernels.reductions.bias_and_variance(values, defined, estimate)[1]
                reduced = np.where(defined >= 2, np.sqrt(variance), np.nan)
            out[places] = reduced.reshape(-1, terms)
        return by_term(out, resamples)

    def _inner_batches(self, resamples: Resamples, most: int) -> Iterator[tuple[Any, Samples]]:
        for places, samples in resamples.batches():
            for start in range(0, len(samples), most):
                some_places, some = places[start : start + most], samples[start : start + most]
                for part in compatible_batches(self.scheme, some):
                    yield some_places[part], some[part]
