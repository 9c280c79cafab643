"""What a compiled statistic calls in place of NumPy's functions, each under NumPy's name and with its keywords.

Sums, moments and quantiles take NumPy's steps in NumPy's order, since `x > x.mean()` must not turn on rounding.
Wherever NumPy would raise or warn, these raise or set a floating-point flag. Either leaves the resample to the
plain call.
"""

import numpy as np
from numpy.typing import DTypeLike

from covsim.contracts import Floats, Mask, Numbers, Real
from covsim.kernels.compiler import kernel, step
from covsim.kernels.generic import (
    Axis,
    Values,
    added,
    chosen,
    flat,
    in_order,
    perhaps_with,
    require,
    require_no_nan,
    shaped_as,
)


@kernel
def sum(a: Values, axis: Axis = None) -> float:
    """`np.sum`"""
    return added(flat(a, axis))


@kernel
def mean(a: Values, axis: Axis = None) -> float:
    """`np.mean`"""
    x = flat(a, axis)
    return added(x) / len(x)


@kernel
def average(a: Values, axis: Axis = None, weights: Values | None = None) -> float:
    """`np.average`"""
    if weights is None:
        return mean(a, axis)
    return dot(flat(a, axis), flat(weights, axis)) / sum(weights)


@kernel
def var(a: Values, axis: Axis = None, ddof: float = 0) -> float:
    """`np.var`"""
    x = flat(a, axis)
    require(len(x) > ddof)
    centre, squares = mean(x), np.empty(len(x))
    for i in range(len(x)):
        squares[i] = (x[i] - centre) * (x[i] - centre)
    return added(squares) / (len(x) - ddof)


@kernel
def std(a: Values, axis: Axis = None, ddof: float = 0) -> float:
    """`np.std`"""
    return np.sqrt(var(a, axis, ddof=ddof))


@kernel
def min(a: Values, axis: Axis = None) -> float:
    """`np.min`"""
    x = _whole(a, axis)
    least = x[0]
    for i in range(len(x)):
        least = x[i] if x[i] < least else least
    return least


@kernel
def max(a: Values, axis: Axis = None) -> float:
    """`np.max`"""
    x = _whole(a, axis)
    most = x[0]
    for i in range(len(x)):
        most = x[i] if x[i] > most else most
    return most


@step
def _whole(a: Values, axis: Axis) -> Floats:
    x = flat(a, axis)
    require(len(x))
    require_no_nan(x)
    return x


@kernel
def ptp(a: Values, axis: Axis = None) -> float:
    """`np.ptp`"""
    return max(a, axis) - min(a, axis)


@kernel
def sort(a: Values, axis: Axis = -1) -> Floats:
    """`np.sort`"""
    x = flat(np.asarray(a), axis)
    require_no_nan(x)
    return in_order(x)


@kernel
def partition(a: Values, kth: int) -> Floats:
    """NumPy leaves the order within the two parts open."""
    require(-len(a) <= kth < len(a))
    return sort(a)


@kernel
def median(a: Values, axis: Axis = None) -> float:
    """`np.median`"""
    x = in_order(_whole(a, axis))
    half = len(x) // 2
    return x[half] * 1.0 if len(x) % 2 else (x[half - 1] * 1.0 + x[half]) / 2


@step
def _quantiles(a: Values, axis: Axis, q: Floats, whole: float) -> Floats:
    x = in_order(_whole(a, axis))
    out = np.empty(len(q))
    for i in range(len(q)):
        require(0 <= q[i] <= whole)
        place = (len(x) - 1) * (q[i] / whole)
        rank = int(place)
        low, high = x[rank], x[rank + 1 if rank + 1 < len(x) else rank]
        weight = place - rank
        out[i] = high - (high - low) * (1 - weight) if weight >= 0.5 else low + (high - low) * weight
    return out


@kernel
def quantile(a: Values, q: Values | float, axis: Axis = None) -> Real:
    """`np.quantile`"""
    return shaped_as(_quantiles(a, axis, flat(q, None), 1.0), q)


@kernel
def percentile(a: Values, q: Values | float, axis: Axis = None) -> Real:
    """`np.percentile`"""
    return shaped_as(_quantiles(a, axis, flat(q, None), 100.0), q)


@step
def _without_nan(a: Values, axis: Axis) -> Floats:
    x = flat(a, axis)
    return x[~np.isnan(x)]


@kernel
def nansum(a: Values, axis: Axis = None) -> float:
    """`np.nansum`"""
    x = flat(a, axis)
    return added(np.where(np.isnan(x), 0, x))


@kernel
def nanmean(a: Values, axis: Axis = None) -> float:
    """`np.nanmean`"""
    return nansum(a, axis) / len(_without_nan(a, axis))


@kernel
def nanstd(a: Values, axis: Axis = None, ddof: float = 0) -> float:
    """`np.nanstd`"""
    return std(_without_nan(a, axis), ddof=ddof)


@kernel
def nanmedian(a: Values, axis: Axis = None) -> float:
    """`np.nanmedian`"""
    return median(_without_nan(a, axis))


@kernel
def dot(a: Floats, b: Floats) -> float:
    """Of two flat arrays; equal to BLAS's up to rounding."""
    x, y = flat(a, 0), flat(b, 0)
    require(len(x) == len(y) and x.itemsize + y.itemsize > 2)  # of two masks, it is a truth value
    return added(x * y)


@kernel
def cov(m: Floats, y: Floats, rowvar: bool = True, bias: bool = False, ddof: int | None = None) -> Floats:
    """`np.cov`"""
    freedom = len(m) - (1 - bias if ddof is None else ddof)
    require(freedom > 0)
    first, second = m - mean(m), y - mean(y)
    out = np.empty((2, 2))
    out[0, 0] = dot(first, first) * (1 / freedom)
    out[1, 1] = dot(second, second) * (1 / freedom)
    out[0, 1] = out[1, 0] = dot(first, second) * (1 / freedom)
    return out


@kernel
def corrcoef(x: Floats, y: Floats) -> Floats:
    """`np.corrcoef`"""
    out = cov(x, y)
    sd = (np.sqrt(out[0, 0]), np.sqrt(out[1, 1]))
    for i in range(2):
        for j in range(2):
            out[i, j] = clip(out[i, j] / sd[i] / sd[j], -1.0, 1.0)
    return out


@kernel
def polyfit(x: Floats, y: Floats, deg: int) -> Floats:
    """Of a line whose x vary enough for any algorithm to give the same digits."""
    mean_x, mean_y = mean(x), mean(y)
    centred = x - mean_x
    squares = dot(centred, centred)
    require(deg == 1 and squares > 1e-6 * len(x) * mean_x**2)
    slope = dot(centred, y - mean_y) / squares
    return np.array((slope, mean_y - slope * mean_x))


@kernel
def where(condition: Mask, x: Real | None = None, y: Real | None = None) -> Floats | tuple[Numbers, ...]:
    """`np.where`"""
    return chosen(condition, x, y)


@kernel
def linspace(start: float, stop: float, num: int = 50) -> Floats:
    """`np.linspace`"""
    require(num > 1)
    out = np.arange(num) * ((stop - start) / (num - 1)) + start
    out[-1] = stop
    return out


@kernel
def clip(a: Real, a_min: Real | None = None, a_max: Real | None = None) -> Real:
    """`np.clip`"""
    raised = a if a_min is None else np.maximum(a, a_min)
    return raised if a_max is None else np.minimum(raised, a_max)


@kernel
def round(a: Real, decimals: int = 0) -> Real:
    """`np.round`"""
    require(0 <= decimals <= 15)
    scale = float(10**decimals)
    return np.rint(a * scale) / scale


@kernel
def unique(
    ar: Values, return_index: bool = False, return_inverse: bool = False, return_counts: bool | None = None
) -> Floats | tuple[Floats, Numbers]:
    """`np.unique`"""
    require(not (return_index or return_inverse) and (return_counts is None or return_counts))
    x = in_order(_whole(ar, None))
    starts, count = np.zeros(len(x) + 1, np.int64), 1
    for i in range(1, len(x)):
        starts[count] = i
        count += x[i] != x[i - 1]
    starts[count] = len(x)
    return perhaps_with(x[starts[:count]], starts[1 : count + 1] - starts[:count], return_counts)


@kernel
def argsort(a: Floats, axis: int = -1, kind: str | None = None) -> Numbers:
    """The other kinds leave the order of ties open, and a resample always has ties."""
    require(len(kind) and (kind == "stable" or kind == "mergesort"))  # type: ignore[arg-type]  # None is not to compile
    return np.argsort(_whole(a, axis), kind="mergesort")


@kernel
def array(object: Values, dtype: DTypeLike | None = None) -> Floats:
    """`np.array`"""
    return np.asarray(object, dtype).copy()


@kernel
def maximum_accumulate(array: Floats, axis: int = 0) -> Floats:
    """`np.maximum.accumulate`"""
    out = _whole(array, axis).copy()
    for i in range(1, len(out)):
        out[i] = out[i] if out[i] > out[i - 1] else out[i - 1]
    return out


@kernel
def minimum_accumulate(array: Floats, axis: int = 0) -> Floats:
    """`np.minimum.accumulate`"""
    return -maximum_accumulate(-array, axis)


@kernel
def add_outer(A: Floats, B: Floats) -> Floats:
    """`np.add.outer`"""
    return flat(A, 0)[:, None] + flat(B, 0)


@kernel
def subtract_outer(A: Floats, B: Floats) -> Floats:
    """`np.subtract.outer`"""
    return flat(A, 0)[:, None] - flat(B, 0)
