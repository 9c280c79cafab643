"""A sorting network (Batcher 1968), which has no branch to mispredict: several times as quick as numba's sort.

The values stand in rows of four lanes, and are sorted down the first lane, then down the second, and so on. All but
three steps of the network then compare whole rows, in one vector instruction each.
"""

import numpy as np

from covsim.contracts import Floats
from covsim.kernels.compiler import LANES, exchange_rows, kernel, step


@step
def _exchange(table: Floats, first: int, second: int) -> None:
    a, b = table[np.uint64(first)], table[np.uint64(second)]
    table[np.uint64(first)] = min(a, b)
    table[np.uint64(second)] = max(a, b)


@kernel
def _merge(table: Floats, rows: int, gap: int) -> None:
    """Compare rows that are `gap` apart, then half as far, and so on; up to three such steps at a time."""
    while gap >= 4:
        g = gap // 4
        for count in range(rows // 8):
            r = count + 7 * (count & -g)
            exchange_rows(table, (r, r + g, r + 2 * g, r + 3 * g, r + 4 * g, r + 5 * g, r + 6 * g, r + 7 * g))
        gap //= 8
    if gap == 2:
        for r in range(0, rows, 4):
            exchange_rows(table, (r, r + 1, r + 2, r + 3))
    elif gap == 1:
        for r in range(0, rows, 2):
            exchange_rows(table, (r, r + 1))


@kernel
def ascending(x: Floats) -> Floats:
    """A sorted copy of values among which is no NaN."""
    n, rows = len(x), 2
    while rows * LANES < n:
        rows *= 2
    table = np.empty(rows * LANES)
    for i in range(n):
        table[i] = x[i]
    table[n:] = np.inf

    half = 1
    while half < rows:  # each lane on its own
        for count in range(rows // 2):
            row = count + (count & -half)
            exchange_rows(table, (row, row ^ (2 * half - 1)))
        _merge(table, rows, half // 2)
        half *= 2
    last = len(table) - LANES
    for at in range(0, len(table), LANES):  # lanes 0 and 1 as one run, and lanes 2 and 3
        _exchange(table, at, last - at + 1)
        _exchange(table, at + 2, last - at + 3)
    _merge(table, rows, rows // 2)
    for at in range(0, len(table), LANES):  # all four
        _exchange(table, at, last - at + 3)
        _exchange(table, at + 1, last - at + 2)
    for at in range(0, len(table), 2):
        _exchange(table, at, at + 1)
    _merge(table, rows, rows // 2)

    out = np.empty(n)
    for lane in range(LANES):
        part = out[lane * rows : (lane + 1) * rows]
        for row in range(len(part)):
            part[row] = table[row * LANES + lane]
    return out
