"""What a compiled statistic calls in place of Python's functions and operators, where numba's differ or are slow."""

import numpy as np

from covsim.contracts import Floats, Indices, Mask, Numbers
from covsim.kernels import like_numpy
from covsim.kernels.compiler import kernel, step
from covsim.kernels.generic import Values, as_terms, require

EXACT = 2.0**53  # whole numbers below this are the same as Python's, as 64 bits and as floats
MOST_TURNS = 10**6  # of a call's `while` loops: compiled code cannot be interrupted


@step
def add(a: int, b: int) -> int:
    """`a + b`"""
    require(abs(float(a) + float(b)) < EXACT)
    return a + b


@step
def subtract(a: int, b: int) -> int:
    """`a - b`"""
    require(abs(float(a) - float(b)) < EXACT)
    return a - b


@step
def multiply(a: int, b: int) -> int:
    """`a * b`"""
    require(abs(float(a) * float(b)) < EXACT)
    return a * b


@step
def add_truths(a: bool, b: bool) -> int:
    """Two of Python's make 2, and two of NumPy's make True."""
    require(not (a and b))
    return a + b


@step
def whole_power(a: int, b: int) -> int:
    """`a ** b`"""
    require(b >= 0 and abs(float(a)) ** float(b) < EXACT)
    return a**b


@step
def power(a: float, b: float) -> float:
    """`a ** b`"""
    return float(a) ** float(b)


@kernel
def powers(x: Floats, exponent: float) -> Floats:
    """Of an array of floats. Small whole exponents are multiplied out, which is much quicker, and right to rounding."""
    out = np.empty(x.shape)
    values, results = x.ravel(), out.ravel()
    for i in range(len(values)):
        value = values[i]
        if exponent == 2:
            results[i] = value * value
        elif exponent == 3:
            results[i] = value * value * value
        elif exponent == 4:
            results[i] = (value * value) * (value * value)
        elif exponent == 0.5:
            results[i] = np.sqrt(value)
        elif exponent == -1:
            results[i] = 1 / value
        else:
            results[i] = value ** float(exponent)
    return out


@kernel
def whole_powers(x: Numbers, exponent: int) -> Numbers:
    """`x ** exponent`"""
    require(exponent >= 0)
    return x**exponent


@kernel
def add_in_place(x: Floats, y: Floats) -> Floats:
    """`x += y`"""
    x += y.copy()
    return x


@kernel
def subtract_in_place(x: Floats, y: Floats) -> Floats:
    """`x -= y`"""
    x -= y.copy()
    return x


@kernel
def multiply_in_place(x: Floats, y: Floats) -> Floats:
    """`x *= y`"""
    x *= y.copy()
    return x


@kernel
def divide_in_place(x: Floats, y: Floats) -> Floats:
    """`x /= y`"""
    x /= y.copy()
    return x


@kernel
def masked(x: Floats, mask: Mask) -> Floats:
    """`x[mask]`, with no branch to mispredict."""
    require(x.shape == mask.shape)
    values, is_kept = x.ravel(), mask.ravel()
    out, count = np.empty(len(values), x.dtype), np.uint64(0)
    for i in range(len(values)):
        out[count] = values[i]
        count += np.uint64(is_kept[i])
    return out[:count]


@kernel
def set_masked(x: Floats, mask: Mask, value: float) -> None:
    """`x[mask] = value`"""
    require(len(x) == len(mask))
    for i in range(len(x)):
        if mask[i]:
            x[i] = value


@kernel
def set_each_masked(x: Floats, mask: Mask, values: Floats) -> None:
    """`x[mask] = values`"""
    require(len(x) == len(mask) and len(values) == mask.sum())
    new, count = values.copy(), 0
    for i in range(len(x)):
        if mask[i]:
            x[i] = new[count]
            count += 1


@kernel
def taken(x: Floats, places: Numbers) -> Floats:
    """`x[places]`"""
    out = np.empty(len(places), x.dtype)
    for i in range(len(places)):
        require(-len(x) <= places[i] < len(x))
        out[i] = x[places[i]]
    return out


@kernel
def taken_in_pairs(x: Floats, places: tuple[Numbers, Numbers]) -> Floats:
    """`x[rows, columns]`"""
    rows, columns = places
    require(len(rows) == len(columns))
    out = np.empty(len(rows), x.dtype)
    for i in range(len(rows)):
        require(0 <= rows[i] < x.shape[0] and 0 <= columns[i] < x.shape[1])
        out[i] = x[rows[i], columns[i]]
    return out


@step
def smallest(first: float | Values, second: float | None = None, third: float | None = None) -> float:
    """`min`, which keeps the first value unless another is seen to be smaller."""
    if second is None:
        return like_numpy.min(first)  # type: ignore[arg-type]
    least = second if second < first else first  # type: ignore[operator]
    return least if third is None or not third < least else third  # type: ignore[return-value, operator]


@step
def largest(first: float | Values, second: float | None = None, third: float | None = None) -> float:
    """`max`, likewise."""
    if second is None:
        return like_numpy.max(first)  # type: ignore[arg-type]
    most = second if second > first else first  # type: ignore[operator]
    return most if third is None or not third > most else third  # type: ignore[return-value, operator]


@kernel
def rounded(number: float, ndigits: int | None = None) -> float:
    """`round`. Near a tie, Python's floats and NumPy's go different ways."""
    if ndigits is None:
        require(abs(number) < EXACT)
        return int(np.rint(number))
    scaled = number * 10.0**ndigits
    require(abs(scaled) < 1e9 and abs(scaled - np.floor(scaled) - 0.5) > 1e-6)
    return float(like_numpy.round(number, ndigits))


@kernel
def sorted_list(iterable: Values) -> list[float]:
    """`sorted(iterable)`"""
    return list(like_numpy.sort(iterable))


@step
def sort_in_place(values: Floats) -> None:
    """`values.sort()`"""
    ordered = like_numpy.sort(values)
    for i in range(len(ordered)):
        values[i] = ordered[i]


@step
def next_turn(turns: int) -> int:
    """Count a turn of a `while` loop."""
    require(turns < MOST_TURNS)
    return turns + 1


@kernel
def resample(column: Floats, sample: int, indices: Indices, number: int) -> Floats:
    """A new array, which the statistic may change, from `column[S, n]` and `indices[R, m]`."""
    out = np.empty(indices.shape[1], column.dtype)
    for i in range(len(out)):
        out[i] = column[np.uint64(sample), np.uint32(indices[np.uint64(number), i])]
    return out


@step
def store(out: Floats, row: int, result: Values | float) -> None:
    """Write what a statistic returned to its row."""
    terms = as_terms(result)
    require(len(terms) == out.shape[1])
    for term in range(len(terms)):
        out[row, term] = terms[term]
