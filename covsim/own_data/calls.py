"""`covsim.interval` and `covsim.analyse`: one experiment, on the user's own sample."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Literal

import pandas as pd
from numpy.typing import ArrayLike

from covsim.api.keywords import (
    Axis,
    Components,
    DecimalMark,
    Engine,
    Names,
    Number,
    PathLike,
    Sides,
    Totals,
    Whole,
    keywords_as_overrides,
)
from covsim.own_data.analysis import Analysis
from covsim.own_data.intervals import analysis_of

OwnData = PathLike | ArrayLike | Mapping[str, ArrayLike]


@keywords_as_overrides
def interval(
    data: OwnData,
    *,
    statistic: Components | None = None,
    method: Components | None = None,
    scheme: Components | None = None,
    B: Axis | None = None,
    level: Axis | None = None,
    side: Sides | None = None,
    column: Names | Mapping[str, str] | None = None,
    group: str | None = None,
    cluster: str | None = None,
    strata: str | None = None,
    trials: str | None = None,
    missing: Literal["refuse", "drop"] | None = None,
    low: float | None = None,
    high: float | None = None,
    calibrate: bool | None = None,
    experiments: Number | None = None,
    screen: bool | None = None,
    reruns: Whole | None = None,
    seed: Whole | None = None,
    out: PathLike | None = None,
    workers: Whole | None = None,
    engine: Engine | None = None,
    timeout: float | None = None,
    compile: bool | None = None,
    progress: bool | None = None,
    encoding: str | None = None,
    decimal: DecimalMark | None = None,
    sheet: str | None = None,
    totals: Totals | None = None,
    overrides: Iterable[str] = (),
) -> pd.DataFrame:
    """Intervals for your own data.

    Parameters
    ----------
    data
        An array, a DataFrame, or the path of a text, Excel, Parquet, Stata or SAS file.
    statistic
        A name, a `covsim.statistics` object or a function, or several. The default is "mean".
    method
        By default, those that suit the statistic and are cheap.
    scheme
        By default it follows from the statistic, and from `cluster` or `strata`.
    B
        By default 1999, or more where the limits lie so far out that they need it.
    level
        By default 0.95, or what is usual for the statistic.
    side
        "two", which is the default; "lower" for [low, inf); or "upper" for (-inf, high].
    column
        The data's column; or several, in the order of the statistic's roles or as a mapping from them.
    group, cluster, strata
        The columns of labels that say how the rows belong together.
    trials
        The column of trials, for a model of events out of trials.
    missing
        Whether a row with a missing value is refused, which is the default, or dropped.
    low, high
        The values' range, where it is wider than the data show.
    calibrate
        Also measure each method's coverage, with the data as the population.
    experiments
        For `calibrate`. The default is 2000.
    screen
        Also give the limits without the replicates that lie far from the rest.
    reruns
        Also give the spread of the limits over so many further bootstraps.
    out
        The folder for the table and a page of figures. Without it, nothing is written.
    seed, workers, engine, timeout, compile, progress, overrides
        As for `run`.
    encoding, decimal, sheet, totals
        How to read a file that leaves them open.

    Returns
    -------
    pandas.DataFrame
        A row for each term, method and level. Anything else that you should know comes as a warning.

    Examples
    --------
    >>> import covsim
    >>> table = covsim.interval([4.1, 5.2, 6.3, 4.8, 5.9, 5.5], method="t")
    >>> table[["estimate", "low", "high"]].round(2)
       estimate   low  high
    0       5.3  4.47  6.13
    """
    analysis = analysis_of(data, overrides)
    for note in analysis.notes:
        warnings.warn(note, stacklevel=3)
    return analysis.table


@keywords_as_overrides
def analyse(
    data: OwnData,
    *,
    statistic: Components | None = None,
    method: Components | None = None,
    scheme: Components | None = None,
    B: Axis | None = None,
    level: Axis | None = None,
    side: Sides | None = None,
    column: Names | Mapping[str, str] | None = None,
    group: str | None = None,
    cluster: str | None = None,
    strata: str | None = None,
    trials: str | None = None,
    missing: Literal["refuse", "drop"] | None = None,
    low: float | None = None,
    high: float | None = None,
    calibrate: bool | None = None,
    experiments: Number | None = None,
    screen: bool | None = None,
    reruns: Whole | None = None,
    seed: Whole | None = None,
    out: PathLike | None = None,
    workers: Whole | None = None,
    engine: Engine | None = None,
    timeout: float | None = None,
    compile: bool | None = None,
    progress: bool | None = None,
    encoding: str | None = None,
    decimal: DecimalMark | None = None,
    sheet: str | None = None,
    totals: Totals | None = None,
    overrides: Iterable[str] = (),
) -> Analysis:
    """As `interval`, but it also keeps each replicate and its resample.

    Parameters
    ----------
    data, statistic, method, scheme, B, level, side, column, group, cluster, strata, trials, missing, low, high
        As for `interval`.
    calibrate, experiments, screen, reruns, seed, out, workers, engine, timeout, compile, progress, overrides
        As for `interval`.
    encoding, decimal, sheet, totals
        As for `interval`.

    Returns
    -------
    Analysis
        Its `table` is what `interval` returns.

    Examples
    --------
    >>> import covsim
    >>> analysis = covsim.analyse([4.1, 5.2, 6.3, 4.8, 5.9, 5.5], method="percentile", B=999)
    >>> analysis.replicates().shape
    (999, 1)
    """
    return analysis_of(data, overrides)
