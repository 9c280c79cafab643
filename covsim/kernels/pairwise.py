"""A sum that takes NumPy's steps in NumPy's order, and so gives its very bits."""

import numpy as np

from covsim.contracts import Floats
from covsim.kernels.compiler import kernel, step

LEAF = 128  # NumPy halves a sum until its parts are this short
u64 = np.uint64  # an unsigned index needs no test for wrapping around


@step
def _leaf_sum(x: Floats, start: int, length: int) -> float:
    whole, total = start + length - length % 8, 0.0
    if whole > start:
        a = b = c = d = e = f = g = h = 0.0
        for i in range(start, whole, 8):
            a, b, c, d = a + x[u64(i)], b + x[u64(i + 1)], c + x[u64(i + 2)], d + x[u64(i + 3)]
            e, f, g, h = e + x[u64(i + 4)], f + x[u64(i + 5)], g + x[u64(i + 6)], h + x[u64(i + 7)]
        total = ((a + b) + (c + d)) + ((e + f) + (g + h))
    for i in range(whole, start + length):
        total += x[u64(i)]
    return total


@kernel
def pairwise_sum(x: Floats) -> float:
    """With a stack of its own, since numba cannot keep a recursive function on disk."""
    if len(x) <= LEAF:
        return _leaf_sum(x, 0, len(x))
    # At each depth: the sum of the left half; and the length of the right half, or 0 once that is begun.
    stack = np.empty((64, 2))
    depth, start, length = 0, 0, len(x)
    while True:
        while length > LEAF:
            half = length // 2 - length // 2 % 8
            stack[depth, 1] = length - half
            length = half
            depth += 1
        total = _leaf_sum(x, start, length)
        start += length
        while depth and not stack[depth - 1, 1]:
            depth -= 1
            total = stack[depth, 0] + total
        if not depth:
            return total
        length = int(stack[depth - 1, 1])
        stack[depth - 1, 0] = total
        stack[depth - 1, 1] = 0
