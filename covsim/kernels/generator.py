"""NumPy's SFC64, stepped in registers.

`words[e]` names an experiment's stream, which is seeded afresh for each block of resamples, so any range
of them can be drawn without those before.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from covsim.kernels.compiler import kernel, opaque, step
from covsim.streams import GOLDEN

Words = NDArray[np.uint64]
State = tuple[Any, Any, Any, Any]
u64 = np.uint64


@step
def next_word(state: State) -> tuple[Any, State]:
    """64 random bits, and the next state."""
    a, b, c, counter = state
    word = opaque(a + b + counter)
    rotated = (c << u64(24)) | (c >> u64(40))
    return word, (b ^ (b >> u64(11)), opaque(c + (c << u64(3))), rotated + word, counter + u64(1))


@step
def seeded(words: Words, experiment: int, block: int) -> State:
    """The state at the start of an experiment's block."""
    state = (words[experiment, 0], words[experiment, 1], u64(block) * u64(GOLDEN), u64(1))
    for _ in range(12):
        _, state = next_word(state)
    return state


@step
def uniform(state: State) -> tuple[float, State]:
    """A value strictly between 0 and 1, and the next state."""
    word, state = next_word(state)
    return (np.int64(word >> u64(12)) + 0.5) * 2.0**-52, state


@kernel
def raw_words(words: Words, block: int, count: int) -> Words:
    """The generator's own output, for checking it against NumPy's."""
    out = np.empty(count, dtype=np.uint64)
    state = seeded(words, 0, block)
    for i in range(count):
        out[i], state = next_word(state)
    return out
