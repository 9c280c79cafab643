"""The unit of results that workers return and the store keeps."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from covsim.contracts import Floats


@dataclass
class Piece:
    """A job's results for consecutive experiments. Arrays are [E, K]; None means nothing to record."""

    key: str
    start: int
    estimate: Floats
    low: Floats
    high: Floats
    rounding: Floats
    bootstrap_bias: Floats | None = None
    bootstrap_se: Floats | None = None
    undefined: Floats | None = None  # how many replicates were left out
    failure: NDArray[np.object_] | None = None
    warning: NDArray[np.object_] | None = None
    truth: Floats | None = None  # where each experiment has its own

    @property
    def stop(self) -> int:
        return self.start + len(self.estimate)

    def arrays(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ARRAYS}

    def cut(self, start: int, stop: int) -> Self:
        rows = slice(start - self.start, stop - self.start)
        return type(self)(self.key, start, **{k: v[rows] for k, v in self.arrays().items() if v is not None})

    @classmethod
    def join(cls, pieces: Sequence[Self]) -> Self:
        if len(pieces) == 1:
            return pieces[0]
        joined = {}
        for name in ARRAYS:
            parts = [getattr(piece, name) for piece in pieces]
            if any(part is not None for part in parts):
                blank = None if name in TEXTS else 0.0
                filled = [np.full(p.low.shape, blank) if x is None else x for p, x in zip(pieces, parts, strict=True)]
                joined[name] = np.concatenate(filled)
        return cls(pieces[0].key, pieces[0].start, **joined)


ARRAYS = [field.name for field in fields(Piece)[2:]]
TEXTS = ("failure", "warning")
