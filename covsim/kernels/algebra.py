"""The small symmetric systems behind every Newton and least-squares step."""

import numpy as np
from numpy.typing import NDArray

from covsim.kernels.compiler import kernel, summing_kernel

Floats = NDArray[np.float64]

SINGULAR = 1e-10  # a pivot this small, against its diagonal entry, leaves too few digits to trust


@kernel
def factor(matrix: Floats, size: int) -> bool:
    """Overwrite the lower triangle with its Cholesky factor. False if it is singular or not positive."""
    for i in range(size):
        for j in range(i + 1):
            total = matrix[i, j]
            for k in range(j):
                total -= matrix[i, k] * matrix[j, k]
            if j < i:
                matrix[i, j] = total / matrix[j, j]
            elif total > SINGULAR * matrix[i, i] and total > 0:
                matrix[i, i] = np.sqrt(total)
            else:
                return False
    return True


@kernel
def substitute(lower: Floats, vector: Floats, size: int) -> None:
    """Overwrite `vector` with the solution, given the `factor`."""
    for i in range(size):
        total = vector[i]
        for k in range(i):
            total -= lower[i, k] * vector[k]
        vector[i] = total / lower[i, i]
    for i in range(size - 1, -1, -1):
        total = vector[i]
        for k in range(i + 1, size):
            total -= lower[k, i] * vector[k]
        vector[i] = total / lower[i, i]


@kernel
def solve(triangles: Floats, vectors: Floats, least: float) -> Floats:
    """[R, P] solutions, from each matrix's lower triangle row by row.

    NaN where one is singular, or has a diagonal entry of `least` or under.
    """
    count, size = vectors.shape
    out, matrix, vector = np.empty((count, size)), np.empty((size, size)), np.empty(size)
    for r in range(count):
        at, usable = 0, True
        for i in range(size):
            vector[i] = vectors[r, i]
            for j in range(i + 1):
                matrix[i, j], at = triangles[r, at], at + 1
            usable &= matrix[i, i] > least
        usable = usable and factor(matrix, size)
        if usable:
            substitute(matrix, vector, size)
        for i in range(size):
            out[r, i] = vector[i] if usable else np.nan
    return out


@summing_kernel
def accumulate(
    slopes: Floats, scores: Floats, curvatures: Floats, count: int, gradient: Floats, triangle: Floats
) -> None:
    """Write J's and J'CJ, for the first `count` columns of `slopes[P, n]`."""
    at = 0
    for i in range(len(gradient)):
        total = 0.0
        for row in range(count):
            total += slopes[i, row] * scores[row]
        gradient[i] = total
        for j in range(i + 1):
            total = 0.0
            for row in range(count):
                total += slopes[i, row] * slopes[j, row] * curvatures[row]
            triangle[at], at = total, at + 1


@summing_kernel
def least_squares(slopes: Floats, residuals: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """Half the weighted sum of squares, its gradient and Gauss-Newton's curvature; `slopes` is [P, R, n]."""
    size, count, n = slopes.shape
    value, gradient, triangle = np.empty(count), np.empty((count, size)), np.empty((count, size * (size + 1) // 2))
    scores, own = np.empty(n), np.empty((size, n))
    for r in range(count):
        total = 0.0
        for row in range(n):
            scores[row] = -weights[r, row] * residuals[r, row]
            total -= scores[row] * residuals[r, row]
        for i in range(size):
            for row in range(n):
                own[i, row] = slopes[i, r, row]
        value[r] = total / 2
        accumulate(own, scores, weights[r], n, gradient[r], triangle[r])
    return value, gradient, triangle
