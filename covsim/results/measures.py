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
from covsim.contracts.outcomes import LIMITS
from covsim.results.reducers import Average, Middle, Reducer, RootOfAverage, Share, StandardDeviation
from covsim.results.scores import DECISION, Scores

Values = Callable[[Scores], Column]
Place = Literal["main", "main, if seen", "further", "estimates", "further estimates", "own"]

AGAINST_TRUTH = (*LIMITS, "truth")
ERROR = ("estimate", "truth")
BOOTSTRAP = ("bootstrap_se", "bootstrap_bias")


@dataclass(frozen=True)
class Measure:
    """A summary of outcomes against the truth. `measure` explains the fields."""

    name: str
    description: str
    values: Values
    reducer: type[Reducer]
    inputs: frozenset[str]
    table: Place = "own"
    as_percent: bool = False
    is_brief: bool = False
    is_compared: bool = True
    in_units: bool = False
    in_baseline: bool = False
    value: Values | None = None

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
    value: Values | None = None,
) -> Callable[[Values], Values]:
    """Make a function a measure, under its own name.

    Parameters
    ----------
    reducer
        What turns its values into one number.
    inputs
        The outcomes that it reads; "truth"; "null_value"; or another measure, as in "summary.bias". It exists wherever
        they do.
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
    value
        For one that follows from other measures: what gives it. The function then returns each experiment's influence
        on it, whose average has its error.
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
            value=value,
        )
        return values

    return register


@measure(Share, AGAINST_TRUTH, table="main", in_baseline=True)
def coverage(scores: Scores) -> Column:
    """The share of experiments whose interval holds the truth. One that fails counts as a miss."""
    return scores.covered


@measure(Share, AGAINST_TRUTH, table="main", brief=True, compared=False, in_baseline=True)
def too_low(scores: Scores) -> Column:
    """The share whose interval lies wholly under the truth."""
    return scores.too_low


@measure(Share, AGAINST_TRUTH, table="main", brief=True, compared=False, in_baseline=True)
def too_high(scores: Scores) -> Column:
    """The share whose interval lies wholly over the truth."""
    return scores.too_high


@measure(Average, LIMITS, table="main", in_units=True)
def width(scores: Scores) -> Column:
    """The mean width of the intervals that did not fail; for one side, the limit's distance from the estimate."""
    return scores.width


@measure(Share, LIMITS, table="main, if seen", compared=False)
def illegal(scores: Scores) -> Column:
    """The share with a limit outside the statistic's range."""
    least, greatest = np.array(scores.cell.bounds, dtype=float)  # NaN, for no bound, is never passed
    is_under, is_over = scores["low"] < least - scores["rounding"], scores["high"] > greatest + scores["rounding"]
    return {"two": is_under | is_over, "lower": is_under, "upper": is_over}[scores.cell.labels.side]


@measure(Share, LIMITS, table="main, if seen", compared=False)
def degenerate(scores: Scores) -> Column:
    """The share whose interval is a point."""
    return scores.width <= scores["rounding"]


@measure(Share, (DECISION,), table="main", in_baseline=True)
def rejection(scores: Scores) -> Column:
    """The share with a p of at most 1 - level, or else whose interval excludes the null value; no failure does."""
    return scores.rejected


@measure(Average, AGAINST_TRUTH, in_units=True)
def interval_score(scores: Scores) -> Column:
    """The mean of the width plus, for a miss, its distance over the nominal tail. Less is better."""
    # Gneiting and Raftery (2007), equation (43). It is a sum over the two limits, so one side takes its own part.
    labels = scores.cell.labels
    distance = np.where(scores.too_low, scores.truth - scores["high"], 0)
    distance = np.where(scores.too_high, scores["low"] - scores.truth, distance)
    if labels.side == "two":
        return scores.width + distance * (2 / (1 - labels.level))
    reach = scores.truth - scores["low"] if labels.side == "lower" else scores["high"] - scores.truth
    return reach + distance / (1 - labels.level)


@measure(Middle, LIMITS)
def width_median(scores: Scores) -> Column:
    """The median width, which is finite even where some intervals are not."""
    return scores.width


@measure(Share, AGAINST_TRUTH, compared=False)
def coverage_if_ok(scores: Scores) -> Column:
    """Coverage among the experiments that did not fail."""
    return np.where(scores.failed, np.nan, scores.covered) if scores.failed.any() else scores.covered


@measure(Share, (DECISION,), compared=False)
def rejection_if_ok(scores: Scores) -> Column:
    """Rejection among the experiments that did not fail."""
    return np.where(scores.failed, np.nan, scores.rejected)


@measure(Share, (*LIMITS, "summary.bias"), compared=False)
def coverage_unbiased(scores: Scores) -> Column:
    """The share whose interval holds the mean estimate: what coverage would be without the bias."""
    holds = scores.holds(scores.truth + scores["summary.bias"])
    is_unknown = np.isnan(scores["summary.bias"])
    return np.where(is_unknown, np.nan, holds) if is_unknown.any() else holds


@measure(Average, ("estimate",), table="further estimates", compared=False)
def mean_estimate(scores: Scores) -> Column:
    """The mean of the estimates that are defined."""
    return scores.estimate


@measure(Middle, ("estimate",), table="further estimates")
def median_estimate(scores: Scores) -> Column:
    """Their median."""
    return scores.estimate


@measure(Average, ERROR, table="estimates")
def bias(scores: Scores) -> Column:
    """The mean of the estimate less the truth."""
    return scores.error


@measure(Average, ERROR, table="further estimates", as_percent=True, compared=False)
def relative_bias(scores: Scores) -> Column:
    """The mean of the estimate's error over the truth; there is none where that is 0."""
    return scores.error / np.where(scores.truth == 0, np.nan, scores.truth)


@measure(Average, ERROR, table="further estimates")
def mse(scores: Scores) -> Column:
    """The mean squared error of the estimate."""
    return scores.error**2


@measure(StandardDeviation, ("estimate", "summary.bias"), table="estimates")
def empirical_se(scores: Scores) -> Column:
    """The standard deviation of the estimate's error."""
    return (scores.error - scores["summary.bias"]) ** 2


@measure(RootOfAverage, ERROR, table="estimates")
def rmse(scores: Scores) -> Column:
    """The root of the mean squared error."""
    return scores.error**2


@measure(RootOfAverage, ("se",), table="estimates")
def model_se(scores: Scores) -> Column:
    """The root of the mean of the squared standard errors that the method gave."""
    return scores["se"] ** 2


def _se_ratio(scores: Scores) -> Column:
    return scores["summary.model_se"] / scores["summary.empirical_se"]


@measure(
    Average,
    ("summary.model_se", "summary.empirical_se"),
    table="estimates",
    as_percent=True,
    compared=False,
    value=lambda scores: _se_ratio(scores) - 1,
)
def model_se_error(scores: Scores) -> Column:
    """The model se over the empirical se, less 1."""
    # The delta method on the two mean squares together, so it needs neither normality nor their independence.
    claimed = (scores["se"] / scores["summary.model_se"]) ** 2
    seen = ((scores.error - scores["summary.bias"]) / scores["summary.empirical_se"]) ** 2
    return _se_ratio(scores) / 2 * (claimed - seen)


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


def mean_of(outcome: str, name: str) -> Measure:
    """The measure that a method's own number has, under that `name`."""
    description = "The mean of what the method gave under this name, where it gave it and did not fail."
    return Measure(name, description, lambda scores: scores[outcome], Average, frozenset([outcome]))
