"""Statistics of ranks. A sample is sorted once, and a resample is then how much each of its rows counts.

Each kernel walks down a table of those counts in sorted order. It writes `out[E, 1, B]`, of which B is whole tables.
"""

import numpy as np

from covsim.contracts import Column, Floats, Indices
from covsim.kernels.compiler import kernel, step
from covsim.kernels.tables import Counts, fill

u32 = np.uint32


@kernel
def trimmed_means(counts: Counts, order: Indices, ordered: Floats, dropped: int, out: Floats) -> None:
    """Means without the `dropped` smallest and largest values."""
    table, lanes = counts.table, counts.table.shape[1]
    seen, total = np.empty(lanes), np.empty(lanes)
    least, most = float(dropped), float(counts.size - dropped)
    for e in range(len(out)):
        for b in range(0, out.shape[2], lanes):
            fill(counts, e, b)
            seen[:] = total[:] = 0
            for i in range(len(table)):
                row, value = u32(order[e, i]), ordered[e, i]
                for lane in range(lanes):
                    before, after = seen[lane], seen[lane] + table[row, lane]
                    kept = (after if after < most else most) - (before if before > least else least)
                    total[lane] += kept * value if kept > 0 else 0.0  # a value that is left out may be infinite
                    seen[lane] = after
            for lane in range(lanes):
                out[e, 0, b + lane] = total[lane] / (most - least)


@step
def _add_to_gini(table: Column, rows: tuple[int, ...], values: tuple[float, ...], sums: Floats) -> None:
    """Several rows in one pass, which spares most of the stores."""
    for lane in range(table.shape[1]):
        seen, total, weighted = sums[0, lane], sums[1, lane], sums[2, lane]
        for i in range(len(rows)):
            count = float(table[u32(rows[i]), lane])
            part = count * values[i]
            total += part
            weighted += part * (seen + (seen + count))
            seen += count
        sums[0, lane], sums[1, lane], sums[2, lane] = seen, total, weighted


@kernel
def gini(counts: Counts, order: Indices, ordered: Floats, out: Floats) -> None:
    """Half the mean distance between two values, over the mean."""
    table, lanes = counts.table, counts.table.shape[1]
    sums, pairs = np.empty((3, lanes)), len(table) // 2 * 2
    seen, total, weighted = sums[0], sums[1], sums[2]
    for e in range(len(out)):
        floor = max(ordered[e, 0], 0.0)  # values are taken above it, so that the sums keep their digits
        rows, values = order[e], ordered[e] - floor
        for b in range(0, out.shape[2], lanes):
            fill(counts, e, b)
            sums[:] = 0
            for i in range(0, pairs, 2):
                _add_to_gini(table, (rows[i], rows[i + 1]), (values[i], values[i + 1]), sums)
            if pairs < len(table):
                _add_to_gini(table, (rows[-1],), (values[-1],), sums)
            for lane in range(lanes):
                whole = total[lane] + seen[lane] * floor
                distances = weighted[lane] - seen[lane] * total[lane]
                out[e, 0, b + lane] = max(distances, 0.0) / (seen[lane] * whole) if whole > 0 else np.nan


@step
def _midranks(table: Column, order: Indices, ends: Indices, counted: Floats, seen: Floats, ranks: Floats) -> None:
    """Write for each row how much of the `counted` rows lies under it, with half of what ties; and in all, to `seen`.

    `ends[i]` is where the run of ties ends that begins at place i of the `order`.
    """
    lanes, start = table.shape[1], 0
    seen[:] = 0
    while start < len(table):
        first, share = u32(order[start]), counted[order[start]]
        for lane in range(lanes):
            count = share * table[first, lane]
            ranks[first, lane] = seen[lane] + count / 2
            seen[lane] += count
        for i in range(start + 1, ends[start]):
            row, share = u32(order[i]), counted[order[i]]
            for lane in range(lanes):
                ranks[first, lane] += share * table[row, lane] / 2
                seen[lane] += share * table[row, lane]
        for i in range(start + 1, ends[start]):
            for lane in range(lanes):
                ranks[u32(order[i]), lane] = ranks[first, lane]
        start = ends[start]


@kernel
def midranks(order: Indices, ends: Indices, counted: Floats) -> Floats:
    """[E, n] for each row of the samples themselves, how many of the `counted` rows lie under it; a tie is half."""
    out = np.empty((len(order), order.shape[1], 1))
    once, seen = np.ones((order.shape[1], 1)), np.empty(1)
    for e in range(len(order)):
        _midranks(once, order[e], ends[e], counted[e], seen, out[e])
    return out[:, :, 0]


@kernel
def spearman(counts: Counts, orders: Indices, ends: Indices, out: Floats) -> None:
    """The correlation of the midranks. `orders` and `ends` are [2, E, n], for the two columns."""
    table, lanes = counts.table, counts.table.shape[1]
    every, seen = np.ones(len(table)), np.empty(lanes)
    x, y, sums = np.empty(table.shape), np.empty(table.shape), np.empty((3, lanes))
    xx, yy, xy = sums[0], sums[1], sums[2]
    for e in range(len(out)):
        for b in range(0, out.shape[2], lanes):
            fill(counts, e, b)
            _midranks(table, orders[0, e], ends[0, e], every, seen, x)
            _midranks(table, orders[1, e], ends[1, e], every, seen, y)
            sums[:] = 0
            for row in range(len(table)):
                for lane in range(lanes):
                    count, dx, dy = table[row, lane], x[row, lane] - seen[lane] / 2, y[row, lane] - seen[lane] / 2
                    xx[lane] += count * dx * dx
                    yy[lane] += count * dy * dy
                    xy[lane] += count * dx * dy
            for lane in range(lanes):
                varies = min(xx[lane], yy[lane]) > 1e-24 * seen[lane] ** 3  # weights leave a rounding error
                out[e, 0, b + lane] = min(max(xy[lane] / np.sqrt(xx[lane] * yy[lane]), -1.0), 1.0) if varies else np.nan


@step
def _placements(table: Column, own: Floats, ranks: Floats, others: Floats, moments: Floats) -> None:
    """Write [3, lanes]: the count of the `own` rows, and the mean and variance of their ranks among the `others`."""
    count, mean, variance = moments[0], moments[1], moments[2]
    moments[:] = 0
    for row in range(len(table)):
        if own[row]:
            for lane in range(len(count)):
                count[lane] += table[row, lane]
                mean[lane] += table[row, lane] * ranks[row, lane]
                variance[lane] += table[row, lane] * ranks[row, lane] ** 2
    for lane in range(len(count)):
        squares = max(variance[lane] - mean[lane] * (mean[lane] / count[lane]), 0.0)
        variance[lane] = squares / (count[lane] - 1) / others[lane] ** 2
        mean[lane] /= count[lane] * others[lane]


@kernel
def auc(counts: Counts, order: Indices, ends: Indices, labels: Floats, wants_se: bool, out: Floats) -> None:
    """The share of pairs in which the one outranks the zero; or its error (DeLong, DeLong and Clarke-Pearson 1988)."""
    table, lanes = counts.table, counts.table.shape[1]
    ranks, seen = np.empty(table.shape), np.empty(lanes)
    of_ones, of_zeros = np.empty((3, lanes)), np.empty((3, lanes))
    for e in range(len(out)):
        ones, zeros = labels[e], 1 - labels[e]
        for b in range(0, out.shape[2], lanes):
            fill(counts, e, b)
            _midranks(table, order[e], ends[e], zeros, seen, ranks)
            _placements(table, ones, ranks, seen, of_ones)
            if wants_se:
                _midranks(table, order[e], ends[e], ones, seen, ranks)
                _placements(table, zeros, ranks, seen, of_zeros)
            for lane in range(lanes):
                if wants_se:
                    variance = of_ones[2, lane] / of_ones[0, lane] + of_zeros[2, lane] / of_zeros[0, lane]
                    out[e, 0, b + lane] = np.sqrt(variance)
                else:
                    out[e, 0, b + lane] = of_ones[1, lane]
