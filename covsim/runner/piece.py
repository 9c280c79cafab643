"""The unit of results that workers return and the store keeps."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from covsim.contracts import Column, Columns, Numbers


@dataclass(frozen=True)
class Piece:
    """A cell's outcomes in consecutive experiments: [E, K] arrays of floats or of messages, under any names."""

    key: str
    start: int
    outcomes: Columns

    def __getitem__(self, name: str) -> Column:
        return self.outcomes[name]

    def __contains__(self, name: str) -> bool:
        return name in self.outcomes

    @property
    def shape(self) -> tuple[int, ...]:
        """Its experiments, and the cell's terms."""
        return next(iter(self.outcomes.values())).shape

    @property
    def stop(self) -> int:
        """The number after that of its last experiment."""
        return self.start + self.shape[0]

    def numbers(self, name: str) -> Column:
        """An outcome; NaN where it has none of that name."""
        return self.outcomes[name] if name in self.outcomes else np.full(self.shape, np.nan)

    def messages(self, name: str) -> Column:
        """An outcome that is text, such as `failure`; None where there is nothing to say."""
        return self.outcomes[name] if name in self.outcomes else np.full(self.shape, None)

    def cut(self, start: int, stop: int) -> Self:
        """The experiments with those numbers."""
        if (start, stop) == (self.start, self.stop):
            return self
        rows = slice(start - self.start, stop - self.start)
        return type(self)(self.key, start, {name: values[rows] for name, values in self.outcomes.items()})

    def agrees_with(self, other: Self, rtol: float, atol: float = 0) -> bool:
        """Whether the numbers that both have are the same, within those tolerances."""
        names = [name for name, values in self.outcomes.items() if values.dtype.kind == "f" and name in other]
        # A count of undefined replicates that is missing is 0; and the rounding error is itself only rough.
        names = [name for name in names if name not in ("undefined", "rounding")]
        return all(np.allclose(self[name], other[name], rtol, atol, equal_nan=True) for name in names)

    def picked(self, places: Numbers) -> Self:
        """With its experiments in another order."""
        return type(self)(self.key, self.start, {name: values[places] for name, values in self.outcomes.items()})

    @classmethod
    def join(cls, pieces: Sequence[Self]) -> Self:
        """Pieces that follow each other, as one."""
        if len(pieces) == 1:
            return pieces[0]
        is_text = {name: values.dtype.kind == "O" for piece in pieces for name, values in piece.outcomes.items()}
        joined = {}
        for name in is_text:
            part_of = cls.messages if is_text[name] else cls.numbers
            joined[name] = np.concatenate([part_of(piece, name) for piece in pieces])
        return cls(pieces[0].key, pieces[0].start, joined)
