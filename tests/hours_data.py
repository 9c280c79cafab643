"""R's air-conditioning data with fixed resamples, and SciPy's limits on the same replicates."""

from types import SimpleNamespace

import numpy as np
from helpers import evidence_of
from scipy import stats

from covsim import statistics
from covsim.bootstrap.loop import Request

MEAN = statistics.Mean()

# R 4.2.2, boot 1.3-28: boot.ci and abc.ci on these data and resamples, with L from empinf(type="jack").
HOURS = np.array([3.11, 5.23, 7.37, 18.41, 43.53, 85.67, 91.71, 98.83, 100.97, 130.13, 230.29, 487.31])
_b, _i = np.arange(999)[:, None], np.arange(12)
RESAMPLES = HOURS[(12 * ((_b * _b * 0.6180339887 + (_i + 1) ** 2 * 0.7548776662 * (_b + 1)) % 1)).astype(int)]


def hours():
    evidence = evidence_of(MEAN, HOURS, replicates=RESAMPLES.mean(axis=1))
    evidence._computed[Request("se", errors="hc3")] = stats.sem(RESAMPLES, axis=1)[None, None]
    return evidence


def scipy_limits(data, function, evidence, method, level=0.95, **options):
    before = SimpleNamespace(bootstrap_distribution=evidence.replicates[0, 0])
    result = stats.bootstrap(
        data, function, n_resamples=0, bootstrap_result=before, method=method, confidence_level=level, **options
    )
    return result.confidence_interval


def two_groups(rng):
    a, b, order = rng.lognormal(size=9), 3 * rng.lognormal(size=23), rng.permutation(32)
    data = {"x": np.concatenate([a, b])[order], "arm": np.repeat(["a", "b"], [9, 23])[order]}
    return a, b, evidence_of(statistics.MeanDifference(), data, group="arm")
