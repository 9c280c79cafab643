"""Least squares of few terms, refitted for many resamples abreast. `RegressionFit`'s general way is its oracle."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from covsim import kernels
from covsim.contracts import Floats, Resamples
from covsim.resamples import RESPONSE, FromPool
from covsim.statistics.counting import by_counts, in_whole_tables, is_drawn_as_counted, lanes_for, start_of_block

if TYPE_CHECKING:
    from covsim.statistics.linear_fits import OlsFit

MOST_TERMS = 5  # with more, matrix products are quicker
MOST_ROWS = 2000  # likewise, for counted rows


def suits(fit: OlsFit, resamples: Resamples) -> bool:
    """Whether `replicates` serves these resamples. Counted rows may lack a level, which takes the general way."""
    if fit.z.shape[2] > MOST_TERMS:
        return False
    if isinstance(resamples, FromPool):
        return resamples.column == RESPONSE
    return is_drawn_as_counted(resamples) and fit.samples.n <= MOST_ROWS and not fit.has_levels


def replicates(fit: OlsFit, resamples: Resamples) -> Floats:
    """[E, K, B]"""
    rows = resamples.tile.experiments
    if isinstance(resamples, FromPool):
        loadings = _loadings(fit, resamples) @ fit.back[rows].swapaxes(1, 2)
        steps = _of_pool(kernels.least_squares.projections, fit, resamples, loadings)
    else:
        steps = _of_counts(fit, resamples, kernels.least_squares.STEPS)
    return fit.estimate[rows, :, None] + steps


def suits_errors(fit: OlsFit, resamples: Resamples, kind: str) -> bool:
    """Whether `standard_errors` serves them too: their errors must be summed over the very units that were drawn."""
    if not suits(fit, resamples):
        return False
    if not isinstance(resamples, FromPool):
        return kind != "cluster"
    units = fit.clusters[resamples.tile.experiments] if kind == "cluster" else np.arange(fit.samples.n)
    return bool((resamples.units == units).all())


def standard_errors(fit: OlsFit, resamples: Resamples, kind: str) -> Floats:
    """[E, K, B]"""
    if not isinstance(resamples, FromPool):
        return _of_counts(fit, resamples, kernels.least_squares.HC3 if kind == "hc3" else kernels.least_squares.MODEL)
    rows = resamples.tile.experiments
    z, influence = fit.z[rows], fit.influence_on(kind)[rows]
    own = _by_unit(influence * resamples.scale[..., None], resamples)
    fitted = _by_unit(influence[..., None] * z[:, :, None], resamples)
    return _of_pool(kernels.least_squares.errors_of_refits, fit, resamples, _loadings(fit, resamples), own, fitted)


def _by_unit(values: Floats, resamples: FromPool) -> Floats:
    """[E, units, ...] sums of [E, n, ...]."""
    order = np.argsort(resamples.units, kind="stable")
    firsts = np.flatnonzero(np.diff(resamples.units[order], prepend=-1))
    ordered = values.take(order, axis=1)
    return ordered if len(firsts) == len(order) else np.add.reduceat(ordered, firsts, axis=1)


def _loadings(fit: OlsFit, resamples: FromPool) -> Floats:
    """[E, units, P] how far each unit's value moves the solution."""
    return _by_unit(fit.z[resamples.tile.experiments] * resamples.scale[..., None], resamples) / fit.samples.n


def _of_pool(kernel: Callable[..., None], fit: OlsFit, resamples: FromPool, loadings: Floats, *more: Floats) -> Floats:
    units = loadings.shape[1]
    first = start_of_block(resamples, units)
    errors = kernels.least_squares.Pooled(
        resamples.streams.words, first, np.ascontiguousarray(resamples.pool), units, lanes_for(units, units)
    )
    write = partial(kernel, errors, *map(np.ascontiguousarray, (loadings, *more)))
    return in_whole_tables(write, resamples, fit.z.shape[2], first, errors.lanes)


def _of_counts(fit: OlsFit, resamples: Resamples, what: int) -> Floats:
    rows = resamples.tile.experiments
    arrays = (np.ascontiguousarray(array[rows]) for array in (fit.z, fit.residuals, fit.back))
    return by_counts(kernels.least_squares.weighted, resamples, *arrays, what, terms=fit.z.shape[2])
