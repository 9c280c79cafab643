"""Least squares for many resamples abreast, each in a lane of a table. They write `out[E, P, B]`, of whole tables."""

from typing import NamedTuple

import numpy as np

from covsim.contracts import Floats
from covsim.kernels.algebra import SINGULAR
from covsim.kernels.compiler import kernel, step
from covsim.kernels.draws import into_lanes
from covsim.kernels.generator import Words
from covsim.kernels.tables import Counts, fill

STEPS, MODEL, HC3 = range(3)  # what `weighted` writes
EXACT_FIT = 1e-18  # the share of the squares that rounding may leave
LEAST_ROOM = 1e-10  # of one less the leverage
u32 = np.uint32


@step
def _add_times(totals: Floats, row: int, factor: float, values: Floats, other: int) -> None:
    for lane in range(totals.shape[1]):
        totals[row, lane] += factor * values[other, lane]


@step
def _write(out: Floats, e: int, b: int, values: Floats, as_roots: bool) -> None:
    for p in range(len(values)):
        for lane in range(values.shape[1]):
            out[e, p, b + lane] = np.sqrt(values[p, lane]) if as_roots else values[p, lane]


class Pooled(NamedTuple):
    """Errors around a fit: each of `units` draws a value from the `pool`, uniformly, and its rows scale that."""

    words: Words
    first: int  # the number of the first resample in its stream
    pool: Floats  # [E, values]
    units: int
    lanes: int


@step
def _draw(errors: Pooled, e: int, b: int, table: Floats) -> None:
    into_lanes(table, errors.pool[e], errors.words, e, errors.units, errors.first + b)


@step
def _project(table: Floats, loadings: Floats, steps: Floats) -> None:
    """`loadings[units, P]`' times the table."""
    steps[:] = 0
    whole = len(table) // 4 * 4
    for p in range(len(steps)):
        for u in range(0, whole, 4):  # four at a time, which spares most of the stores
            a, b, c, d = loadings[u, p], loadings[u + 1, p], loadings[u + 2, p], loadings[u + 3, p]
            for lane in range(steps.shape[1]):
                pair = a * table[u, lane] + b * table[u + 1, lane]
                steps[p, lane] += pair + (c * table[u + 2, lane] + d * table[u + 3, lane])
        for u in range(whole, len(table)):
            _add_times(steps, p, loadings[u, p], table, u)


@kernel
def projections(errors: Pooled, loadings: Floats, out: Floats) -> None:
    """Of the drawn values on `loadings[E, units, P]`: with a fixed design, that is all that a refit takes."""
    table, steps = np.empty((errors.units, errors.lanes)), np.empty((out.shape[1], errors.lanes))
    for e in range(len(out)):
        for b in range(0, out.shape[2], errors.lanes):
            _draw(errors, e, b, table)
            _project(table, loadings[e], steps)
            _write(out, e, b, steps, False)


@kernel
def errors_of_refits(errors: Pooled, loadings: Floats, own: Floats, fitted: Floats, out: Floats) -> None:
    """Root sums over the units of their squared scores (Roodman, MacKinnon, Nielsen and Webb 2019).

    A unit's scores are `own[E, units, K]` times its value, less `fitted[E, units, K, P]` times the `projections`.
    """
    table, steps = np.empty((errors.units, errors.lanes)), np.empty((loadings.shape[2], errors.lanes))
    score, squares = np.zeros((1, errors.lanes)), np.empty((out.shape[1], errors.lanes))
    final = len(steps) - 1
    for e in range(len(out)):
        for b in range(0, out.shape[2], errors.lanes):
            _draw(errors, e, b, table)
            _project(table, loadings[e], steps)
            squares[:] = 0
            for unit in range(len(table)):
                for k in range(len(squares)):
                    # The first and the last projection need no pass of their own.
                    mine, first, last = own[e, unit, k], fitted[e, unit, k, 0], fitted[e, unit, k, final] * (final > 0)
                    if final > 1:
                        score[:] = 0
                    for p in range(1, final):
                        _add_times(score, 0, fitted[e, unit, k, p], steps, p)
                    for lane in range(errors.lanes):
                        explained = first * steps[0, lane] + score[0, lane] + last * steps[final, lane]
                        squares[k, lane] += (mine * table[unit, lane] - explained) ** 2
            _write(out, e, b, squares, True)


@step
def _invert(matrix: Floats, size: int, pivot: Floats) -> None:
    """Each lane of [size x size, lanes], by Gauss and Jordan; NaN where `algebra.solve` would find it singular."""
    lanes = matrix.shape[1]
    for k in range(size):
        for lane in range(lanes):
            diagonal = matrix[k * size + k, lane]
            pivot[k, lane] = SINGULAR * diagonal if diagonal > SINGULAR else np.inf
    for k in range(size):
        for lane in range(lanes):
            diagonal = matrix[k * size + k, lane]
            pivot[k, lane] = 1 / diagonal if diagonal > pivot[k, lane] else np.nan
            matrix[k * size + k, lane] = 1.0
        for j in range(size):
            for lane in range(lanes):
                matrix[k * size + j, lane] *= pivot[k, lane]
        for i in range(size):
            if i != k:
                for lane in range(lanes):
                    pivot[k, lane] = matrix[i * size + k, lane]
                    matrix[i * size + k, lane] = 0.0
                for j in range(size):
                    for lane in range(lanes):
                        matrix[i * size + j, lane] -= pivot[k, lane] * matrix[k * size + j, lane]


@kernel
def weighted(counts: Counts, z: Floats, residuals: Floats, back: Floats, what: int, out: Floats) -> None:
    """Refits to counted rows of the design `z[E, n, P]`: the terms' `STEPS` from the fit, or their standard errors."""
    table, lanes, size = counts.table, counts.table.shape[1], z.shape[2]
    inverse, to_terms = np.empty((size * size, lanes)), np.empty((size * size, lanes))
    sums, steps, results = np.empty((size, lanes)), np.empty((size, lanes)), np.empty((size, lanes))
    work = np.empty((4, lanes))  # a row's residual; its leverage or influence; sums of squares after and before
    for e in range(len(out)):
        for b in range(0, out.shape[2], lanes):
            fill(counts, e, b)
            inverse[:] = sums[:] = steps[:] = results[:] = 0
            for row in range(len(table)):
                for p in range(size):
                    _add_times(sums, p, z[e, row, p] * residuals[e, row], table, row)
                    for q in range(p + 1):
                        _add_times(inverse, p * size + q, z[e, row, p] * z[e, row, q], table, row)
            for p in range(size):
                for q in range(p):
                    for lane in range(lanes):
                        inverse[q * size + p, lane] = inverse[p * size + q, lane]
            _invert(inverse, size, to_terms)
            for p in range(size):
                for q in range(size):
                    for lane in range(lanes):
                        steps[p, lane] += inverse[p * size + q, lane] * sums[q, lane]
            if what == STEPS:
                _project(steps, back[e].T, results)
            else:
                to_terms[:] = 0
                for k in range(size):
                    for p in range(size):
                        for q in range(size):
                            _add_times(to_terms, k * size + q, back[e, k, p], inverse, p * size + q)
                _variances(counts, z[e], residuals[e], back[e], steps, inverse, to_terms, what, work, results)
            _write(out, e, b, results, what != STEPS)


@step
def _variances(
    counts: Counts,
    z: Floats,
    residuals: Floats,
    back: Floats,
    steps: Floats,
    inverse: Floats,
    to_terms: Floats,
    what: int,
    work: Floats,
    results: Floats,
) -> None:
    """Add them to `results`. `to_terms` is `back` times the `inverse`."""
    table, lanes, size = counts.table, counts.table.shape[1], z.shape[1]
    work[2:] = 0
    for row in range(len(table)):
        work[0] = residuals[row]
        for p in range(size):
            _add_times(work, 0, -z[row, p], steps, p)
        _add_times(work, 3, residuals[row] ** 2, table, row)
        for lane in range(lanes):
            work[2, lane] += table[row, lane] * work[0, lane] * work[0, lane]
        if what == MODEL:
            continue
        work[1] = 1
        for p in range(size):
            for q in range(p + 1):
                _add_times(work, 1, -z[row, p] * z[row, q] * (1 + (q < p)), inverse, p * size + q)
        for lane in range(lanes):
            room = work[1, lane] if work[1, lane] > LEAST_ROOM else np.nan
            # Only a row that was drawn can leave the error undefined.
            work[0, lane] = table[row, lane] * (work[0, lane] / room) ** 2 if table[row, lane] else 0.0
        for k in range(size):
            work[1] = 0
            for q in range(size):
                _add_times(work, 1, z[row, q], to_terms, k * size + q)
            for lane in range(lanes):
                results[k, lane] += work[0, lane] * work[1, lane] * work[1, lane]
    if what == MODEL:
        for k in range(size):
            for q in range(size):
                _add_times(results, k, back[k, q], to_terms, k * size + q)
            for lane in range(lanes):
                results[k, lane] *= work[2, lane] / (counts.size - size)
    for k in range(size):  # a resample that is fitted exactly has no error, and not one of rounding
        for lane in range(lanes):
            results[k, lane] *= work[2, lane] > EXACT_FIT * work[3, lane]
