"""The measures. Each is one small function here; the summary, `compare`, baselines and the report go through them all.

A function gets the `Scores` of some experiments and returns an [E, K] value for each, or NaN for one that does not
count. Its docstring is what the report says of it.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from covsim.contracts import Column
from covsim.results.reducers import Average, Middle, Reducer, RootOfAverage, Share, StandardDeviation
from covsim.results.scores import Scores

Values = Callable[[Scores], Column]
Place = Literal["main", "main, if seen", "further", "estimates"]

LIMITS = ("low", "high")
BOOTSTRAP = ("bootstrap_se", "bootstrap_bias")


@dataclass(frozen=True)
class Measure:
    """A summary of outcomes against the truth. `measure` explains the fields."""

    name: str
    description: str
    values: Values
    reducer: type[Reducer]
    inputs: frozenset[str]
    table: Place
    as_percent: bool
    is_brief: bool
    is_compared: bool
    in_units: bool
    in_baseline: bool

    @property
    def heading(self) -> str:
        """Of its column in a report's table."""
        words = self.name.replace("_", " ")
        return f"{words} %" if self.as_percent else words


MEASURES: dict[str, Measure] = {}


def measure(
    reducer: type[Reducer],
    inputs: tuple[str, ...],
    *,
    table: Place = "further",
    as_percent: bool = False,
    brief: bool = False,
    compared: bool = True,
    in_units: bool = False,
    in_baseline: bool = False,
) -> Callable[[Values], Values]:
    """Make a function a measure, under its own name.

    Parameters
    ----------
    reducer
        What turns its values into one number.
    inputs
        The outcomes that it reads; "null_value"; or another measure, as in "summary.bias". It exists wherever they do.
    table
        Where the report shows it. "If seen" means if it is over 0 in some cell.
    as_percent
        Whether the report shows it so, as it does any `Share`.
    brief
        Whether the terminal leaves out its error.
    compared
        Whether `compare` gives its paired differences, if it is a mean or a share.
    in_units
        Whether it has the statistic's units, so that a difference within the data's rounding is none.
    in_baseline
        Whether `check` guards it, if it is a share.
    """

    def register(values: Values) -> Values:
        MEASURES[values.__name__] = Measure(
            name=values.__name__,
            description=" ".join((inspect.getdoc(values) or "").split()),
            values=values,
            reducer=reducer,
            inputs=frozenset(inputs),
            table=table,
            as_percent=as_percent or reducer is Share,
            is_brief=brief,
            is_compared=compared and reducer.is_mean,
            in_units=in_units,
            in_baseline=in_baseline and reducer is Share,
        )
        return values

    return register


@measure(Share, LIMITS, table="main", in_baseline=True)
def coverage(scores: Scores) -> Column:
    """The share of experiments whose interval holds the truth. One that fails counts as a miss."""
    return scores.covered


@measure(Share, LIMITS, table="main", brief=True, compared=False, in_baseline=True)
def too_low(scores: Scores) -> Column:
    """The share whose interval lies wholly under the truth."""
    return scores.too_low


@measure(Share, LIMITS, table="main", brief=True, compared=False, in_baseline=True)
def too_high(scores: Scores) -> Column:
    """The share whose interval lies wholly over the truth."""
    return scores.too_high


@measure(Average, LIMITS, table="main", in_units=True)
def width(scores: Scores) -> Column:
    """The mean width of the intervals that did not fail."""
    return scores.width


@measure(Share, LIMITS, table="main, if seen", compared=False)
def illegal(scores: Scores) -> Column:
    """The share with a limit outside the statistic's range."""
    least, greatest = np.array(scores.cell.bounds, dtype=float)  # NaN, for no bound, is never passed
    return (scores["low"] < least - scores["rounding"]) | (scores["high"] > greatest + scores["rounding"])


@measure(Share, LIMITS, table="main, if seen", compared=False)
def degenerate(scores: Scores) -> Column:
    """The share whose interval is a point."""
    return scores.width <= scores["rounding"]


@measure(Share, (*LIMITS, "null_value"), table="main", compared=False)
def rejection(scores: Scores) -> Column:
    """The share whose interval excludes the null value."""
    under, over = scores.misses(scores["null_value"])
    return under | over


@measure(Average, LIMITS, in_units=True)
def interval_score(scores: Scores) -> Column:
    """The mean of the width plus, for a miss, its distance times 2 / (1 - level). Less is better."""
    # Gneiting and Raftery (2007), equation (43).
    distance = np.where(scores.too_low, scores.truth - scores["high"], 0)
    distance = np.where(scores.too_high, scores["low"] - scores.truth, distance)
    return scores.width + distance * (2 / (1 - scores.cell.labels.level))


@measure(Middle, LIMITS)
def width_median(scores: Scores) -> Column:
    """The median width, which is finite even where some intervals are not."""
    return scores.width


@measure(Share, LIMITS, compared=False)
def coverage_if_ok(scores: Scores) -> Column:
    """Coverage among the experiments that did not fail."""
    return np.where(scores.failed, np.nan, scores.covered) if scores.failed.any() else scores.covered


@measure(Share, (*LIMITS, "summary.bias"), compared=False)
def coverage_unbiased(scores: Scores) -> Column:
    """The share whose interval holds the mean estimate: what coverage would be without the bias."""
    holds = scores.holds(scores.truth + scores["summary.bias"])
    is_unknown = np.isnan(scores["summary.bias"])
    return np.where(is_unknown, np.nan, holds) if is_unknown.any() else holds


@measure(Average, ("estimate",), table="estimates", compared=False)
def bias(scores: Scores) -> Column:
    """The mean of the estimate less the truth."""
    return scores.error


@measure(Average, ("estimate",), table="estimates", compared=False)
def mse(scores: Scores) -> Column:
    """The mean squared error of the estimate."""
    return scores.error**2


@measure(StandardDeviation, ("estimate", "summary.bias"), table="estimates")
def empirical_se(scores: Scores) -> Column:
    """The standard deviation of the estimate's error."""
    return (scores.error - scores["summary.bias"]) ** 2


def _where_bootstrap_stands(scores: Scores, values: Column) -> Column:
    """Without an estimate and replicates there is nothing to count; but an infinite variance counts."""
    is_undefined = np.isnan(scores.error + scores["bootstrap_bias"]) & ~np.isinf(scores["bootstrap_se"])
    return np.where(is_undefined, np.nan, values)


@measure(RootOfAverage, BOOTSTRAP, table="estimates")
def bootstrap_se(scores: Scores) -> Column:
    """The root of the mean variance of the replicates."""
    return _where_bootstrap_stands(scores, scores["bootstrap_se"] ** 2)


@measure(Average, BOOTSTRAP, table="estimates", compared=False)
def bootstrap_bias(scores: Scores) -> Column:
    """The mean of the replicates' mean less the estimate."""
    return _where_bootstrap_stands(scores, scores["bootstrap_bias"])


@measure(Average, BOOTSTRAP, table="main, if seen", as_percent=True, compared=False)
def undefined_replicates(scores: Scores) -> Column:
    """The share of the replicates that were undefined, and so left out."""
    if "undefined" not in scores.names:
        return np.zeros(scores.piece.shape)
    return np.nan_to_num(scores["undefined"]) / (scores.cell.labels.B or 1)
