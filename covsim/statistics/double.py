"""The double bootstrap of a smooth statistic, as outer resamples times inner counts."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from covsim import kernels
from covsim.contracts import Floats, Inner, Numbers
from covsim.resamples import Uniform

LARGEST_COUNTS = 2**23  # entries of the inner counts that one experiment may hold
STEP = 64  # inner resamples between two looks at which outer ones are settled

Tally = Callable[[Numbers, slice], Floats]


class Experiment(NamedTuple):
    """One sample's statistic, as a function of its features' means."""

    features: list[Floats]  # each [1, n]
    value: Callable[[list[Floats]], Floats]
    estimate: float
    rounding: float


def shares_by_matrix_product(experiment_at: Callable[[int], Experiment], resamples: Uniform, inner: Inner) -> Floats:
    """[E, 1, B]. Within an experiment, the outer resamples, in drawn order, share the inner counts."""
    n, outer = resamples.samples.n, resamples.indices()
    words = resamples.streams.child("inner").words
    shares = np.empty((len(outer), 1, outer.shape[1]))
    for e in range(len(outer)):
        experiment = experiment_at(resamples.tile.experiments.start + e)
        drawn = np.ascontiguousarray(kernels.draws.indices(words[e : e + 1], n, n, 0, inner.resamples))
        weights = kernels.reductions.counts(drawn, n)[0] / n
        gathered = [kernels.reductions.gather(feature, outer[e : e + 1])[0] for feature in experiment.features]
        shares[e, 0] = settle_tails(partial(_tally, experiment, gathered, weights, inner), outer.shape[1], inner)
    return shares


def _tally(
    experiment: Experiment, gathered: list[Floats], weights: Floats, inner: Inner, rows: Numbers, columns: slice
) -> Floats:
    """[2, rows] how many of these inner replicates count as below, and as above, the estimate."""
    values = experiment.value([feature[rows] @ weights[columns].T for feature in gathered])
    estimate = np.full(len(rows), experiment.estimate)
    rounding = np.full(len(rows), experiment.rounding)
    below, tied, above = kernels.reductions.tally(values, estimate, rounding)
    return np.array([below + inner.tie_weight * tied, above + (1 - inner.tie_weight) * tied])


def settle_tails(tally: Tally, outer: int, inner: Inner) -> Floats:
    """Shares whose `inner.tail` smallest and largest are exactly those of the full computation.

    Counts only grow. Once a resample has more inner replicates on each side than the tail's worst
    has in all, it can never join the tail, so its remaining ones need not be computed.
    """
    rows = np.arange(outer)
    counts = tally(rows, slice(0, STEP))
    likely = np.unique(np.argsort(counts, axis=1, kind="stable")[:, : inner.tail * 5 // 4])
    counts[:, likely] += tally(likely, slice(STEP, None))
    finished = np.sort(counts[:, likely] / counts[:, likely].sum(axis=0), axis=1)
    cut = np.nan_to_num(finished[:, min(inner.tail, len(likely)) - 1, None], nan=np.inf) * inner.resamples
    rows, start = np.delete(rows, likely), STEP
    while start < inner.resamples:
        rows = rows[(counts[:, rows] < cut).any(axis=0)]
        stop = start + max(STEP, start // 2)
        counts[:, rows] += tally(rows, slice(start, stop))
        start = stop
    return counts[0] / counts.sum(axis=0)
