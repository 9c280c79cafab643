"""Schemes for time series, which keep runs of neighbouring rows together."""

from typing import ClassVar

import numpy as np
from pydantic import Field, PositiveInt

from covsim import kernels
from covsim.contracts import Fit, Resamples, Scheme, Setting, Tile, require
from covsim.resamples import Drawn
from covsim.schemes.rows import require_no_groups
from covsim.streams import Streams


class _Blocks(Scheme):
    for_dependent_rows: ClassVar[bool] = True
    geometric: ClassVar[bool]
    length: float | None = None

    def check(self, setting: Setting) -> None:
        require_no_groups(setting, self.kind)
        require(self._length(setting.example.n) < setting.example.n, "the block length must be under n")

    def _length(self, n: int) -> float:
        return float(self.length or np.ceil(n ** (1 / 3) - 1e-9))

    def draw(self, fit: Fit, streams: Streams, tile: Tile) -> Resamples:
        n, span = fit.samples.n, tile.span
        drawn = kernels.draws.blocks(streams.words, n, self._length(n), self.geometric, span.start, span.stop)
        return Drawn(fit.samples, tile, drawn)


class CircularBlock(_Blocks):
    """Blocks of `length` rows (by default n^(1/3), rounded up) that wrap around the end."""

    geometric: ClassVar[bool] = False
    length: PositiveInt | None = None


class Stationary(_Blocks):
    """Blocks of geometric length with mean `length` (by default n^(1/3), rounded up)."""

    geometric: ClassVar[bool] = True
    length: float | None = Field(None, ge=1)
