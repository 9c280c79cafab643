"""Other libraries' intervals as covsim methods. Each imports its library only when it is called."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
lazy from arch.bootstrap import IIDBootstrap
lazy from resample.bootstrap import confidence_interval
lazy from scipy import stats
lazy from statsmodels.stats.proportion import proportion_confint
lazy from statsmodels.stats.weightstats import DescrStatsW

Statistic = Callable[..., Any]
Sample = Any  # an array, or a DataFrame; pandas is imported only by those who have one
Pair = Iterable[ArrayLike]  # the lower and the upper limits


def _columns(sample: Sample) -> list[ArrayLike]:
    return [sample[name].to_numpy() for name in sample] if hasattr(sample, "columns") else [sample]


def _on_columns(statistic: Statistic, sample: Sample) -> Statistic:
    """The libraries pass one array for each column; a user's statistic may want them as one DataFrame."""
    takes_columns = not hasattr(sample, "columns") or getattr(statistic, "takes_columns", False)

    def on_columns(*columns: object) -> object:
        if takes_columns:
            result = statistic(*columns)
        else:
            result = statistic(type(sample)(dict(zip(sample.columns, columns, strict=True))))
        return np.array([value for _, value in result.items()]) if hasattr(result, "items") else result

    # As it is where it can be, so that a library sees its `axis`. None of them takes named terms.
    return statistic if takes_columns and not hasattr(statistic(*_columns(sample)), "items") else on_columns


def scipy(
    sample: Sample, statistic: Statistic, level: float, B: int, rng: np.random.Generator, method: str = "BCa"
) -> Pair:
    """`scipy.stats.bootstrap`; `method` is percentile, basic or BCa."""
    columns = _columns(sample)
    options = {"confidence_level": level, "n_resamples": B, "method": method, "paired": len(columns) > 1}
    return stats.bootstrap(columns, _on_columns(statistic, sample), rng=rng, **options).confidence_interval


def arch(
    sample: Sample, statistic: Statistic, level: float, B: int, rng: np.random.Generator, method: str = "bca"
) -> Pair:
    """arch's `IIDBootstrap.conf_int`; `method` is norm, basic, percentile, bc or bca."""
    bootstrap = IIDBootstrap(*_columns(sample), seed=rng)
    function = _on_columns(statistic, sample)
    return bootstrap.conf_int(lambda *columns: np.atleast_1d(function(*columns)), B, method, level)


def resample(
    sample: Sample, statistic: Statistic, level: float, B: int, rng: np.random.Generator, method: str = "bca"
) -> Pair:
    """`resample.bootstrap.confidence_interval`; `method` is percentile or bca."""
    function = _on_columns(statistic, sample)
    columns, start = _columns(sample), rng.bit_generator.state

    def limits(of_one_term: Statistic) -> tuple[float, float]:
        rng.bit_generator.state = start  # every term sees the same resamples
        return confidence_interval(of_one_term, *columns, cl=level, ci_method=method, size=B, random_state=rng)

    # The library takes statistics of one number.
    if not (shape := np.shape(function(*columns))):
        return limits(function)
    return np.transpose([limits(lambda *data, k=k: function(*data)[k]) for k in range(shape[0])])


def statsmodels_mean(sample: Sample, level: float, method: str = "t") -> Pair:
    """statsmodels' interval for a mean; `method` is t or z."""
    return getattr(DescrStatsW(sample), f"{method}confint_mean")(1 - level)


def statsmodels_proportion(sample: Sample, level: float, method: str = "wilson") -> Pair:
    """statsmodels' `proportion_confint`, with any of its methods."""
    return proportion_confint(int(sample.sum()), len(sample), 1 - level, method)
