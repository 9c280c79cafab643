"""A visual predictive check: observed percentiles over time, beside those that the fitted model simulates."""

from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from covsim.contracts import Floats

MOST_BINS = 20


class PredictiveCheck(NamedTuple):
    """The observations; then, at `places` in time, [3, places] percentiles and their simulated 95% bands."""

    x: Floats
    y: Floats
    places: Floats
    observed: Floats
    low: Floats
    high: Floats


@runtime_checkable
class HasPredictiveCheck(Protocol):
    """A fit that can be checked so."""

    def predictive_check(self) -> PredictiveCheck | None:
        """For its first sample."""


def against_simulations(times: Floats, y: Floats, simulated: Floats, rows_each: float) -> PredictiveCheck:
    """From `simulated[R, rows]`. Times that differ between subjects are binned, as many bins as a subject has rows."""
    edges = np.unique(times)
    if len(edges) > MOST_BINS:
        count = min(max(round(rows_each), 2), MOST_BINS)
        edges = np.quantile(times, np.arange(count) / count, method="higher")
    numbers = np.searchsorted(edges, times, "right")
    bins = [numbers == number for number in np.unique(numbers)]
    every = np.vstack([y, simulated])
    percentiles = np.stack([np.percentile(every[:, rows], [5, 50, 95], axis=1) for rows in bins], axis=2)
    low, high = np.percentile(percentiles[:, 1:], [2.5, 97.5], axis=1)
    places = np.array([np.median(times[rows]) for rows in bins])
    return PredictiveCheck(times, y, places, percentiles[:, 0], low, high)
