"""Random streams, each named by what it is for and never by when it was asked for."""

import hashlib
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.random.bit_generator import ISpawnableSeedSequence
from numpy.typing import DTypeLike, NDArray

GOLDEN = 0x9E3779B97F4A7C15

Writer = Callable[[np.random.Generator, int, NDArray[np.float64]], object]


def digest(*parts: object) -> str:
    """A 128-bit hash of JSON data, the same on every machine."""
    text = json.dumps(parts, sort_keys=True, separators=(",", ":"))
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()


def _as_words(key: str) -> NDArray[np.uint64]:
    return np.array([int(key[:16], 16), int(key[16:], 16)], dtype=np.uint64)


@lru_cache(maxsize=256)
def _purpose_words(purpose: str) -> NDArray[np.uint64]:
    return _as_words(digest(purpose))


def _mix(words: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """The SplitMix64 finaliser: a bijection under which neighbouring inputs look unrelated."""
    words = (words ^ (words >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ (words >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return words ^ (words >> np.uint64(31))


class _Seed(ISpawnableSeedSequence):
    """Hands three ready-mixed words to SFC64, at a fifth of the cost of a SeedSequence."""

    def __init__(self, words: NDArray[np.uint64]) -> None:
        self.words = words
        self.parent: np.random.SeedSequence | None = None

    def _sequence(self) -> np.random.SeedSequence:
        self.parent = self.parent or np.random.SeedSequence(self.words.tolist())
        return self.parent

    def generate_state(self, n_words: int, dtype: DTypeLike = np.uint32) -> NDArray[np.uint32 | np.uint64]:
        if n_words == 3 and dtype is np.uint64:
            return self.words
        return self._sequence().generate_state(n_words, dtype)  # type: ignore[arg-type]

    def spawn(self, n_children: int) -> list[np.random.SeedSequence]:  # type: ignore[override]
        return self._sequence().spawn(n_children)


@dataclass(frozen=True)
class Streams:
    """A 128-bit name for each experiment of a batch, from which all its random numbers follow."""

    words: NDArray[np.uint64]  # [E, 2]
    experiments: NDArray[np.intp]  # [E] the experiment that each serves; no random number depends on it

    @classmethod
    def named(cls, key: str, counters: range) -> Self:
        """One stream for each counter under a `digest`."""
        root = cls(_as_words(key)[None], np.zeros(1, dtype=np.intp))
        return cls(root.nested(counters).words, np.arange(counters.start, counters.stop))

    def __len__(self) -> int:
        return len(self.words)

    def __getitem__(self, experiments: slice | NDArray[np.bool_] | NDArray[np.intp]) -> Self:
        return type(self)(self.words[experiments], self.experiments[experiments])

    def child(self, purpose: str) -> Self:
        """Streams for the same experiments, independent of these."""
        return type(self)(_mix(self.words ^ _purpose_words(purpose)), self.experiments)

    def nested(self, counters: range) -> Self:
        """A stream for each experiment and counter, experiment by experiment."""
        steps = np.arange(counters.start + 1, counters.stop + 1, dtype=np.uint64) * np.uint64(GOLDEN)
        words = _mix(self.words[:, None, :] + steps[:, None]).reshape(-1, 2)
        return type(self)(words, self.experiments.repeat(len(steps)))

    def generator_maker(self, block: int = 0) -> Callable[[int], np.random.Generator]:
        """Makes an experiment's NumPy generator: the one that the kernels step for this block."""
        seeds = np.empty((len(self), 3), dtype=np.uint64)
        seeds[:, :2] = self.words
        seeds[:, 2] = block * GOLDEN % 2**64
        return lambda e: np.random.Generator(np.random.SFC64(_Seed(seeds[e])))  # type: ignore[arg-type]

    def generators(self, block: int = 0) -> Iterator[np.random.Generator]:
        """Each experiment's generator in turn."""
        return map(self.generator_maker(block), range(len(self)))

    def fill(self, span: range, shape: tuple[int, ...], draw: Writer) -> NDArray[np.float64]:
        """[E, B, *shape] for a span of resamples, each experiment's part written by `draw(rng, e, out)`."""
        out = np.empty((len(self), len(span), *shape))
        for e, rng in enumerate(self.generators(span.start)):
            draw(rng, e, out[e])
        return out

    def small_seeds(self) -> list[int]:
        """32 bits for each experiment, which is what NumPy's global generator takes quickly."""
        return (self.words[:, 0] >> np.uint64(32)).tolist()
