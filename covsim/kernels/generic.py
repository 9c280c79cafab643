"""Steps of compiled statistics whose code depends on the types that they are given.

Each plain function here is a name alone. numba asks the function below it for the code, and None refuses those types.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numba import types
from numba.extending import overload
from numba.np.numpy_support import as_dtype

from covsim.contracts import Column, Floats, Mask, Real
from covsim.kernels.compiler import step
from covsim.kernels.pairwise import pairwise_sum
from covsim.kernels.sorting import ascending

Values = Floats | Sequence[float]
Axis = int | None
Code = Callable[..., object] | None
_NOT_GIVEN = (types.NoneType, types.Omitted)


@step
def require(condition: object) -> None:
    """Leave this resample to the plain call, unless the condition holds."""
    if not condition:
        raise ArithmeticError


@step
def require_no_nan(x: Floats) -> None:
    """Without a branch for each value."""
    count = 0
    for i in range(len(x)):
        count += x[i] != x[i]
    require(count == 0)


def flat(x: Values | float, axis: Axis) -> Floats:
    """An array, list or tuple in one dimension. Only what has one already may be given an `axis`."""
    raise NotImplementedError


def _flat(x: types.Type, axis: types.Type) -> Code:
    if not isinstance(axis, _NOT_GIVEN):
        return _along if isinstance(x, types.Array) and x.ndim == 1 else None
    if isinstance(x, types.Array):
        return (lambda x, axis: x) if x.ndim == 1 else lambda x, axis: x.ravel()
    return (lambda x, axis: np.array([x])) if isinstance(x, types.Number) else lambda x, axis: np.array(x)


def _along(x: Floats, axis: int) -> Floats:
    require(axis == 0 or axis == -1)
    return x


def added(x: Floats) -> float:
    """The sum of a flat array; a whole number, unless it holds floats."""
    raise NotImplementedError


def _added(x: types.Type) -> Code:
    return (lambda x: pairwise_sum(x)) if x.dtype == types.float64 else lambda x: x.sum()


def in_order(x: Floats) -> Floats:
    """A sorted copy of a flat array without NaN."""
    raise NotImplementedError


def _in_order(x: types.Type) -> Code:
    if x.ndim != 1:
        return None
    return (lambda x: ascending(x)) if x.dtype == types.float64 else lambda x: np.sort(x)


def shaped_as(values: Floats, like: Values | float) -> Real:
    """The values; or the only one, if `like` is a number."""
    raise NotImplementedError


def _shaped_as(values: types.Type, like: types.Type) -> Code:
    return (lambda values, like: values[0]) if isinstance(like, types.Number) else lambda values, like: values


def at(values: Real, place: int) -> float:
    """A flat array's value there, or the number itself."""
    raise NotImplementedError


def _at(values: types.Type, place: types.Type) -> Code:
    return (lambda values, place: values[place]) if isinstance(values, types.Array) else lambda values, place: values


def chosen(condition: Mask, x: Real | None, y: Real | None) -> Floats:
    """`np.where`, which numba makes slow for flat arrays beside a number."""
    raise NotImplementedError


def _chosen(condition: types.Type, x: types.Type, y: types.Type) -> Code:
    if isinstance(x, _NOT_GIVEN):
        return lambda condition, x, y: np.nonzero(condition)
    ranks = [getattr(kind, "ndim", None) for kind in (condition, x, y) if not isinstance(kind, types.Number)]
    if set(ranks) != {1} or not isinstance(condition, types.Array):
        return lambda condition, x, y: np.where(condition, x, y)
    dtype = np.result_type(*(as_dtype(getattr(kind, "dtype", kind)) for kind in (x, y))).type
    is_x_a_number, is_y_a_number = isinstance(x, types.Number), isinstance(y, types.Number)

    def choose(condition: Mask, x: Real, y: Real) -> Floats:
        n = len(condition)
        require((is_x_a_number or np.size(x) == n) and (is_y_a_number or np.size(y) == n))
        out = np.empty(n, dtype)
        for i in range(n):
            if_so, if_not = at(x, i), at(y, i)
            out[i] = if_so if condition[i] else if_not
        return out

    return choose


def perhaps_with(values: Floats, more: Column, wanted: bool | None) -> Floats | tuple[Floats, Column]:
    """The values alone, unless `wanted` is given."""
    raise NotImplementedError


def _perhaps_with(values: types.Type, more: types.Type, wanted: types.Type) -> Code:
    if isinstance(wanted, _NOT_GIVEN):
        return lambda values, more, wanted: values
    return lambda values, more, wanted: (values, more)


def as_terms(result: Values | float) -> Values:
    """What a statistic returned, as something that has a length and one type."""
    raise NotImplementedError


def _as_terms(result: types.Type) -> Code:
    if isinstance(result, types.Integer | types.Float | types.Boolean):
        return lambda result: (result,)
    return (lambda result: result) if isinstance(result, types.UniTuple) else lambda result: flat(result, None)


for _name, _code in (
    (flat, _flat),
    (added, _added),
    (in_order, _in_order),
    (shaped_as, _shaped_as),
    (at, _at),
    (chosen, _chosen),
    (perhaps_with, _perhaps_with),
    (as_terms, _as_terms),
):
    overload(_name, strict=False, jit_options={"error_model": "numpy"})(_code)
