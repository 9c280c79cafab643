"""Where pieces are kept: which experiments each key has, and how to get them back."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from functools import partial
from pathlib import Path
from typing import NamedTuple

from covsim.results.filling import filled, outcome_names
from covsim.runner.piece import Piece

BLOCK = 2**18  # rows joined for one step of a summary


class Held(NamedTuple):
    """Where a key's experiments from `start` to before `stop` can be read."""

    start: int
    stop: int
    read: Callable[[], Piece]
    outcomes: Sequence[str]


class Store:
    """Keeps pieces in memory; `Folder` keeps them on disk."""

    path: Path | None = None
    problems: Sequence[str] = ()  # files that are damaged or gone; their experiments count as missing

    def __init__(self) -> None:
        self.held: dict[str, list[Held]] = defaultdict(list)
        self.stored_as: Mapping[str, str] = {}  # for a cell whose experiments are kept under another key than its own

    def add(self, pieces: Iterable[Piece]) -> None:
        """Keep these. Small ones that follow each other are joined, so that many rounds do not make reading slow."""
        for piece in pieces:
            held = self.held[self.key_for(piece.key)]
            follows = held and held[-1].stop == piece.start
            if follows and (piece.stop - held[-1].start) * piece.shape[1] <= BLOCK // 16:
                piece = Piece.join([held.pop().read(), piece])
            held.append(Held(piece.start, piece.stop, partial(copy, piece), tuple(piece.outcomes)))

    def key_for(self, key: str) -> str:
        """The key under which a cell's experiments are kept."""
        return self.stored_as.get(key, key)

    def flush(self) -> None:
        """Make what has been added safe, and readable."""

    def _spans(self, key: str, stop: int) -> Iterator[tuple[int, int, Held]]:
        """In order, with no experiment twice."""
        reached = 0
        for held in sorted(self.held.get(self.key_for(key), ()), key=lambda held: held.start):
            first, last = max(held.start, reached), min(held.stop, stop)
            if first < last:
                yield first, last, held
                reached = last

    def missing(self, key: str, stop: int) -> list[range]:
        """The experiments before `stop` that it lacks."""
        edges = [0, *(edge for first, last, _ in self._spans(key, stop) for edge in (first, last)), stop]
        return [range(start, end) for start, end in zip(edges[::2], edges[1::2], strict=True) if start < end]

    def count(self, key: str, stop: int) -> int:
        """How many of the experiments before `stop` it has."""
        return stop - sum(map(len, self.missing(key, stop)))

    def outcomes(self, key: str, stop: int) -> list[str]:
        """The names of the numbers that the key's experiments before `stop` have."""
        return outcome_names(dict.fromkeys(name for *_, held in self._spans(key, stop) for name in held.outcomes))

    def whole(self, key: str, stop: int) -> Piece:
        """Its `blocks` as one piece."""
        return Piece.join(list(self.blocks(key, stop)))

    def blocks(self, key: str, stop: int) -> Iterator[Piece]:
        """The key's experiments before `stop`, in runs of a size that is easy to hold."""
        names = self.outcomes(key, stop)
        run: list[Piece] = []
        for first, last, held in self._spans(key, stop):
            piece = held.read().cut(first, last)
            if run and (run[-1].stop != first or (first - run[0].start) * piece.shape[1] >= BLOCK):
                yield filled(Piece.join(run), names)
                run = []
            run.append(piece)
        if run:
            yield filled(Piece.join(run), names)
