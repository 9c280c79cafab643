"""Kernels that count and sum what has been drawn."""

import numpy as np

from covsim.contracts import Floats, Indices
from covsim.kernels.compiler import kernel, summing_kernel


@kernel
def counts(indices: Indices, n: int) -> Floats:
    """[E, B, n] how often each row is in each resample."""
    out = np.zeros((indices.shape[0], indices.shape[1], n))
    for e in range(indices.shape[0]):
        for b in range(indices.shape[1]):
            row = out[e, b]
            for index in indices[e, b]:
                row[np.uint32(index)] += 1
    return out


@kernel
def gather(values: Floats, indices: Indices) -> Floats:
    """[E, B, m] the values of `values[E, n]` at `indices[E, B, m]`."""
    out = np.empty(indices.shape)
    for e in range(indices.shape[0]):
        source = values[e]
        for b in range(indices.shape[1]):
            for i in range(indices.shape[2]):
                out[e, b, i] = source[np.uint32(indices[e, b, i])]
    return out


@summing_kernel
def gathered_means(values: Floats, indices: Indices) -> Floats:
    """[E, B] the means of what `gather` would give."""
    out = np.empty(indices.shape[:2])
    for e in range(indices.shape[0]):
        source = values[e]
        for b in range(indices.shape[1]):
            total = 0.0
            for i in range(indices.shape[2]):
                total += source[np.uint32(indices[e, b, i])]
            out[e, b] = total / indices.shape[2]
    return out


@kernel
def snap_ties(replicates: Floats, estimate: Floats, rounding: Floats) -> None:
    """Make every replicate [R, B] that equals its estimate up to rounding equal it exactly."""
    for r in range(len(replicates)):
        row, t, tolerance = replicates[r], estimate[r], rounding[r]
        for b in range(len(row)):
            row[b] = t if abs(row[b] - t) <= tolerance else row[b]


@kernel
def tally(values: Floats, estimate: Floats, rounding: Floats) -> Floats:
    """[3, R] how many of `values[R, B]` lie below, at and above the estimate. NaN is nowhere."""
    out = np.empty((3, len(values)))
    for r in range(len(values)):
        low, high = estimate[r] - rounding[r], estimate[r] + rounding[r]
        below = above = defined = 0
        for b in range(values.shape[1]):
            below += values[r, b] < low
            above += values[r, b] > high
            defined += values[r, b] == values[r, b]
        out[0, r], out[1, r], out[2, r] = below, defined - below - above, above
    return out


@summing_kernel
def _power_sum(values: Floats, squared: bool) -> float:
    total = 0.0
    for i in range(len(values)):
        total += values[i] * values[i] if squared else values[i]
    return total


@kernel
def bias_and_variance(ordered: Floats, defined: Floats, estimate: Floats) -> Floats:
    """[2, R] mean(t*) - t and the variance of the first `defined[r]` of each row."""
    out, scratch = np.empty((2, len(ordered))), np.empty(ordered.shape[1])
    for r in range(len(ordered)):
        count = int(defined[r])
        for b in range(count):
            scratch[b] = ordered[r, b] - estimate[r]
        bias = _power_sum(scratch[:count], False) / np.float64(count)
        for b in range(count):
            scratch[b] -= bias
        out[0, r], out[1, r] = bias, _power_sum(scratch[:count], True) / max(count - 1, 1)
        if count and (np.isinf(ordered[r, 0]) or np.isinf(ordered[r, count - 1])):
            out[1, r] = np.inf
    return out


@kernel
def quantile_chances(
    ordered: Floats, resamples: Indices, cumulative: Floats, first: int, weight: float, cuts: Floats
) -> Floats:
    """[cuts, B] the chance that a resample of each resample has its quantile under each of `cuts`.

    `cumulative[j, g]` is the chance that the quantile's lower rank falls on place `first + j` of the
    sorted resample and its upper rank fewer than g places further on.
    """
    n, (places, gaps) = len(ordered), cumulative.shape
    before = np.zeros(places + 1)
    for j in range(places):
        before[j + 1] = before[j] + cumulative[j, gaps - 1]
    out = np.empty((len(cuts), len(resamples)))
    copies, rises = np.empty(n, dtype=np.int32), np.zeros(n + 1, dtype=np.int32)
    values = np.empty(n)
    for b in range(len(resamples)):
        # A counting sort without branches: mark where each value's copies end, then add the marks up.
        end = rank = 0
        for i in range(n):
            copies[i] = rises[i] = 0
        for index in resamples[b]:
            copies[np.uint32(index)] += 1
        for i in range(n):
            end += copies[i]
            rises[np.uint32(end)] += 1
        for i in range(n):
            rank += rises[i]
            values[i] = ordered[np.uint32(rank)]
        for side in range(len(cuts)):
            cut, under = cuts[side], 0
            for i in range(n):
                under += values[i] < cut
            # Only pairs of ranks that straddle the cut need a look: the rest are under it or over it.
            j = min(max(under - first, 0), places)
            chance, upper = before[j], under
            while j > 0 and weight > 0:
                j -= 1
                low = values[first + j]
                while upper < n and low + weight * (values[upper] - low) < cut:
                    upper += 1
                if upper == n or upper - first - j >= gaps - 1:
                    break
                chance -= cumulative[j, gaps - 1] - cumulative[j, upper - first - j]
            out[side, b] = min(max(chance, 0.0), 1.0)
    return out


@kernel
def between_ranks(ordered: Floats, lower: Indices, upper: Indices, weight: float, drawn: Indices) -> Floats:
    """[E, B] the points `weight` of the way between the pairs of places that `drawn[E, B]` picks."""
    out = np.empty(drawn.shape)
    for e in range(len(drawn)):
        values = ordered[e]
        for b in range(drawn.shape[1]):
            pair = np.uint32(drawn[e, b])
            low, high = values[np.uint32(lower[pair])], values[np.uint32(upper[pair])]
            out[e, b] = low if weight == 0 else high if weight == 1 else low + weight * (high - low)
    return out


@kernel
def largest_differences(errors: Floats, inverse_se: Floats, sign: int) -> Floats:
    """[B, H] for each unit, the largest error of its leads over the others, in standard errors.

    That is by size for a `sign` of 0, and else in the direction of the sign.
    """
    out = np.zeros(errors.shape)
    for b in range(len(errors)):
        row, largest = errors[b], out[b]
        for k in range(len(row)):
            for j in range(len(row)):
                lead = (row[j] - row[k]) * inverse_se[k, j]
                size = abs(lead) if sign == 0 else sign * lead
                largest[j] = size if size > largest[j] else largest[j]
    return out
