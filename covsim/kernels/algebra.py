"""The small symmetric systems behind every Newton and least-squares step."""

import numpy as np

from covsim.contracts import Floats, Mask, Numbers
from covsim.kernels.compiler import kernel, summing_kernel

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


@kernel
def pin(triangles: Floats, back: Floats, owners: Numbers) -> tuple[Floats, Mask]:
    """For singular matrices: [R, P] what to add to each diagonal to make it regular, and which terms are estimable.

    Cholesky's method passes over each column that the earlier ones explain. That column less its explanation is a
    direction about which the data say nothing, and a term, `back[owner]` times the solution, must not move along it.
    """
    count, size = len(triangles), back.shape[1]
    pins, is_estimable = np.zeros((count, size)), np.ones((count, size), dtype=np.bool_)
    lower, direction = np.empty((size, size)), np.empty(size)
    for r in range(count):
        terms, scale, at = back[owners[r]], 0.0, 0
        for i in range(size):
            scale = max(scale, triangles[r, i * (i + 3) // 2])
        for i in range(size):
            for j in range(i + 1):
                total, at = triangles[r, at], at + 1
                for k in range(j):
                    total -= lower[i, k] * lower[j, k]
                if j < i:
                    lower[i, j] = total / lower[j, j]
                elif total > 10 * SINGULAR * scale:
                    lower[i, i] = np.sqrt(total)
                else:
                    lower[i, i], pins[r, i] = np.inf, scale  # later columns then take no part of this one
            if pins[r, i] == 0:
                continue
            direction[i], length = 1.0, 1.0
            for j in range(i - 1, -1, -1):
                total = 0.0
                for k in range(j + 1, i + 1):
                    total -= lower[k, j] * direction[k]
                direction[j] = total / lower[j, j]
                length += direction[j] ** 2
            for term in range(size):
                moved = reach = 0.0
                for j in range(size):
                    reach += terms[term, j] ** 2
                for j in range(i + 1):
                    moved += terms[term, j] * direction[j]
                is_estimable[r, term] &= moved**2 <= 1e-12 * reach * length
    return pins, is_estimable


@kernel
def inverses(matrices: Floats) -> Floats:
    """[R, P, P]; NaN where one is singular. It overwrites `matrices`."""
    out, size = np.zeros(matrices.shape), matrices.shape[1]
    for r in range(len(out)):
        if not factor(matrices[r], size):
            out[r] = np.nan
            continue
        for i in range(size):
            out[r, i, i] = 1
            substitute(matrices[r], out[r, i], size)
    return out


@summing_kernel
def _product_sum(slopes: Floats, i: int, j: int, weights: Floats, count: int) -> float:
    total = 0.0
    for row in range(count):
        total += slopes[i, row] * slopes[j, row] * weights[row]
    return total


@summing_kernel
def cross_products(slopes: Floats, places: Numbers, weights: Floats) -> Floats:
    """[R, P, P] J'WJ, for each `slopes[places[r]]`, shaped [P, n], and `weights[r]`."""
    _, size, n = slopes.shape
    out = np.empty((len(places), size, size))
    for r, place in enumerate(places):
        own, counts = slopes[place], weights[r]
        for i in range(size):
            for j in range(i + 1):
                out[r, i, j] = out[r, j, i] = _product_sum(own, i, j, counts, n)
    return out


@kernel
def quadratic_forms(slopes: Floats, places: Numbers, matrices: Floats) -> Floats:
    """[R, n] the diagonal of JMJ', for each `slopes[places[r]]` and symmetric `matrices[r]`."""
    _, size, n = slopes.shape
    out = np.zeros((len(places), n))
    for r, place in enumerate(places):
        own, forms = slopes[place], out[r]
        for i in range(size):
            for j in range(i + 1):
                entry = matrices[r, i, j] * (1 + (j < i))
                for row in range(n):
                    forms[row] += entry * own[i, row] * own[j, row]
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
            triangle[at], at = _product_sum(slopes, i, j, curvatures, count), at + 1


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
