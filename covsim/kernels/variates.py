"""Normal and exponential values, by the ziggurat method (Marsaglia and Tsang 2000)."""

import math
from collections.abc import Callable

import numpy as np

from covsim.contracts import Floats
from covsim.kernels.compiler import kernel, step, summing_kernel
from covsim.kernels.generator import State, Words, next_word, seeded, u64, uniform


def _layers(
    density: Callable[[float], float], inverse: Callable[[float], float], tail: float, beyond: float
) -> tuple[Floats, Floats]:
    """The right edges and the heights of 256 layers of equal area; the lowest includes the area `beyond` the tail."""
    area = tail * density(tail) + beyond
    edges = [area / density(tail), tail]
    for _ in range(254):
        edges.append(inverse(area / edges[-1] + density(edges[-1])))
    return np.array([*edges, 0.0]), np.array([*map(density, edges), 1.0])


# The one start of each tail for which the layers close at the top.
_NORMAL_TAIL, _EXPONENTIAL_TAIL = 3.6541528853610088, 7.69711747013105
_NORMAL_EDGES, _NORMAL_HEIGHTS = _layers(
    lambda x: math.exp(-(x**2) / 2),
    lambda height: math.sqrt(-2 * math.log(height)),
    _NORMAL_TAIL,
    math.sqrt(math.pi / 2) * math.erfc(_NORMAL_TAIL / math.sqrt(2)),
)
_EXPONENTIAL_EDGES, _EXPONENTIAL_HEIGHTS = _layers(
    lambda x: math.exp(-x), lambda height: -math.log(height), _EXPONENTIAL_TAIL, math.exp(-_EXPONENTIAL_TAIL)
)


@step
def _variate(state: State, normal: bool, edges: Floats, heights: Floats) -> tuple[float, State]:
    while True:
        word, state = next_word(state)
        layer = word & u64(255)
        x = (np.int64(word) >> 11) * 2.0**-52 * edges[layer]
        if abs(x) < edges[layer + u64(1)]:
            return x, state
        u, state = uniform(state)
        if layer == 0:
            if not normal:
                return edges[1] - np.log(u), state
            while True:
                beyond, (v, state) = -np.log(u) / edges[1], uniform(state)
                if -2 * np.log(v) > beyond * beyond:
                    return math.copysign(edges[1] + beyond, x), state
                u, state = uniform(state)
        if heights[layer] + u * (heights[layer + u64(1)] - heights[layer]) < np.exp(-x * x / 2 if normal else -abs(x)):
            return x, state


@kernel
def _fill(state: State, normal: bool, row: Floats) -> None:
    if normal:
        for i in range(len(row)):
            row[i], state = _variate(state, True, _NORMAL_EDGES, _NORMAL_HEIGHTS)
    else:
        for i in range(len(row)):
            x, state = _variate(state, False, _EXPONENTIAL_EDGES, _EXPONENTIAL_HEIGHTS)
            row[i] = abs(x)


@kernel
def standard(
    words: Words,
    normal: bool,
    size: int,
    start: int,
    stop: int,
    scale: Floats | None = None,
    shift: Floats | None = None,
) -> Floats:
    """[E, B, size] standard normal values, or else exponential ones; if given, times `scale[E]` and plus `shift[E]`."""
    out = np.empty((len(words), stop - start, size))
    for e in range(len(words)):
        for b in range(start, stop):
            row = out[e, b - start]
            _fill(seeded(words, e, b), normal, row)
            if scale is not None and shift is not None:
                factor, term = scale[e], shift[e]
                for i in range(size):
                    row[i] = row[i] * factor + term
    return out


@summing_kernel
def _product_sum(first: Floats, second: Floats) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@kernel
def dirichlet_means(words: Words, features: Floats, start: int, stop: int) -> Floats:
    """[F, E, B] the means of `features[E, F, n]`, weighted by the exponential values that `standard` would draw."""
    _, width, n = features.shape
    out, weights, ones = np.empty((width, len(words), stop - start)), np.empty(n), np.ones(n)
    for e in range(len(words)):
        for b in range(start, stop):
            _fill(seeded(words, e, b), False, weights)
            total = _product_sum(weights, ones)
            for f in range(width):
                out[f, e, b - start] = _product_sum(weights, features[e, f]) / total
    return out
