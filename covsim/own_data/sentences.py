"""The recommended interval in words: a sentence for a paper, and why it is that one."""

import math
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from covsim.contracts import TermBounds
from covsim.own_data.recommending import ASKED, order_for
from covsim.own_data.results import Intervals, widths_of
from covsim.populations.tables import OwnTable
from covsim.report.numbers import plain
from covsim.report.verdicts import CONSERVATIVE, HOLDS, UNCLEAR
from covsim.study.cell import PlannedCell
from covsim.wording import listed, with_error

MOST = 8  # terms that get words of their own
FEW_CLUSTERS = 30
ALLOW_FOR_FEW = ("expanded", "studentized", "predictive")
STATISTICS = {  # by kind, where its name would not do in a paper
    "sd": "standard deviation",
    "quantile": "{q:g} quantile",
    "trimmed_mean": "{cut:.0%} trimmed mean",
    "mean_over_sd": "mean over the standard deviation",
    "mean_difference": "difference in the mean",
    "correlation": "Pearson correlation",
    "spearman": "Spearman correlation",
    "gini": "Gini index",
    "auc": "area under the ROC curve",
    "f1": "F1 score",
    "oe_ratio": "observed over expected ratio",
}
METHODS = {  # likewise
    "t": "t interval",
    "z": "normal-theory interval",
    "wilson": "Wilson score interval",
    "clopper_pearson": "Clopper-Pearson interval",
    "order_statistic": "distribution-free interval from order statistics",
    "fisher_z": "Fisher's z transformation",
    "poisson_exact": "exact Poisson interval",
    "normal": "normal interval with a bootstrap standard error",
    "expanded": "expanded percentile bootstrap",
    "bc": "bias-corrected bootstrap",
    "bca": "bias-corrected and accelerated bootstrap",
}


def columns_of(cell: PlannedCell) -> list[str]:
    """Those of the data that a cell's statistic reads, under the user's own names."""
    read = cell.statistic.estimand.columns or cell.source.samples(range(1)).measured
    renamed = getattr(cell.source.population, "column", None)
    return [renamed.get(name, name) if isinstance(renamed, Mapping) else name for name in read]


def _subject(intervals: Intervals, cell: PlannedCell, term: str) -> str:
    statistic, design = cell.statistic, cell.source.population.design
    name = cell.labels.statistic if statistic.is_user_code else statistic.kind.replace("_", " ")
    if statistic.kind in STATISTICS:
        name = STATISTICS[statistic.kind].format_map(vars(statistic))
    columns = columns_of(cell)
    if len(cell.terms) > 1:
        return f"The estimate of {term} ({name}, {getattr(statistic, 'formula', None) or listed(columns[:6])})"
    text = f"The {name}" + (f" of {listed(columns[:6])}" if intervals.has_names else "")
    return f"{text} by {design.group} ({term})" if statistic.uses_groups and term != "value" else text


def _how(cell: PlannedCell, n: int) -> str:
    method, labels = cell.method, cell.labels
    name = f"{labels.method} {'bootstrap' if method.uses_replicates else 'interval'}"
    size = f"n = {n:,}" + (f" in {clusters:,} clusters" if (clusters := _clusters(cell)) else "")
    if method.kind == "t" and cell.statistic.uses_groups:
        return f"Welch's t interval; {size}"
    how = name if method.is_user_code else METHODS.get(method.kind, name)
    if labels.B:
        scheme = "" if labels.scheme in ("case", None) else f"{labels.scheme} "
        how += f", {labels.B:,} {scheme}resamples"
    return f"{how}; {size}"


def _possible_range(cell: PlannedCell) -> TermBounds:
    """Of the statistic. The data's own least and greatest value say nothing of it, unless the user set them."""
    table = cell.source.population
    assert isinstance(table, OwnTable)
    ends = {
        "low": -math.inf if table.low is None else table.low,
        "high": math.inf if table.high is None else table.high,
    }
    return cell.statistic.bounds(table.model_copy(update=ends))


def _clusters(cell: PlannedCell) -> int:
    """0 if the data have none."""
    sample = cell.source.samples(range(1))
    return len(np.unique(sample.columns[sample.design.cluster])) if sample.design.cluster else 0


def _figures(row: pd.Series, limits: list[float], cell: PlannedCell) -> tuple[str, str]:
    """The estimate, and the limits within the statistic's range; to three digits of the interval's width."""
    k = list(cell.terms).index(row.term)
    least, most = (np.broadcast_to(side, len(cell.terms))[k] for side in _possible_range(cell))
    low, high = float(np.fmax(limits[0], least)), float(np.fmin(limits[1], most))
    width = (high if row.side != "lower" else row.estimate) - (low if row.side != "upper" else row.estimate)
    estimate, lower, upper = plain(
        [row.estimate, low, high], 3 if 0 < width < math.inf else 4, [width] if 0 < width < math.inf else None
    )
    level = f"{100 * row.level:g}%"
    if row.side != "two":
        return estimate, f"{level} {row.side} confidence limit {lower if row.side == 'lower' else upper}"
    is_cut = (low, high) != tuple(limits)
    return estimate, f"{level} CI {lower} to {upper}{', cut off at the possible range' if is_cut else ''}"


def sentence(intervals: Intervals, place: int) -> str:
    """For a paper, from that row of the table."""
    row, cell = intervals.table.iloc[place], intervals.cells[place]
    estimate, limits = _figures(row, [row.low, row.high], cell)
    return f"{_subject(intervals, cell, row.term)} was {estimate} ({limits}; {_how(cell, intervals.n)})."


def _caution(intervals: Intervals, place: int, rivals: pd.DataFrame) -> str:
    """Where even the best of these is known to fall short."""
    cell = intervals.cells[place]
    clusters = _clusters(cell)
    if 0 < clusters < FEW_CLUSTERS and cell.method.uses_replicates and cell.method.kind not in ALLOW_FOR_FEW:
        return f"With only {clusters} clusters it is likely to cover too little; a t interval of their means is safer."
    order = [kind for kind in order_for(cell, bool(clusters)) if kind in set(rivals.method)]
    first = rivals[rivals.method.isin(order[:1])]
    if len(first) and first.method.iloc[0] != cell.labels.method and np.isinf(widths_of(first)).all():
        return f"But {order[0]}, the usual choice, has an infinite limit here: the data may be too few for this level."
    return ""


def _why(intervals: Intervals, place: int, rivals: pd.DataFrame) -> str:
    row, cell = intervals.table.iloc[place], intervals.cells[place]
    if "verdict" not in rivals or pd.isna(row.verdict):
        can_calibrate = not (cell.statistic.cluster_column or (cell.scheme and cell.scheme.for_dependent_rows))
        hint = "; calibrate=true tries them on your data" if can_calibrate else ""
        return f"By covsim's published studies, it is the best of these{hint}." if rivals.method.nunique() > 1 else ""
    covered = f"{with_error(row.coverage, row.coverage_mcse, 100)}%"
    if row.verdict == HOLDS:
        count = rivals.method[rivals.verdict == HOLDS].nunique()
        among = f" Of the {count} that hold, it is the first choice by covsim's published studies." if count > 1 else ""
        return f"It holds its level in the calibration, covering {covered}.{among}"
    if row.verdict == CONSERVATIVE:
        return f"In the calibration none is near its level, and this one errs on the safe side, covering {covered}."
    none = "is shown to hold" if (rivals.verdict == UNCLEAR).any() else "holds"
    return f"No method {none} its level in the calibration. This one is as near as any, covering {covered}."


def _adjusted(intervals: Intervals, rivals: pd.DataFrame) -> str:
    if "low_adjusted" not in rivals or rivals.verdict[rivals.recommended].isin([HOLDS, CONSERVATIVE]).any():
        return ""
    for place, row in rivals[rivals.low_adjusted.notna()].iterrows():
        limits = _figures(row, [row.low_adjusted, row.high_adjusted], intervals.cells[place])[1]
        return f"With each tail adjusted by the calibration, {row.method} gives a {limits}."
    return "The calibration is too coarse to adjust any method's tails."


def advice(intervals: Intervals) -> Iterator[tuple[str, str]]:
    """For each of the first terms: which interval to report and why, and its sentence."""
    table = intervals.table
    has_limits = table.recommended & table.low.notna()
    groups = table.groupby(ASKED, sort=False).ngroup()
    for place in table.index[has_limits][:MOST]:
        row, rivals = table.iloc[place], table[groups == groups[place]]
        varying = [
            str(row[name]) for name in ("statistic", "term") if table[name].nunique() > 1 and row[name] != "value"
        ]
        name = row.method + (
            f" with the scheme {row.scheme}" if rivals.scheme.nunique() > 1 and pd.notna(row.scheme) else ""
        )
        first = f"Report {name}{' for ' if varying else ''}{', '.join(varying)}."
        reasons = [_why(intervals, place, rivals), _caution(intervals, place, rivals), _adjusted(intervals, rivals)]
        yield " ".join([first, *filter(None, reasons)]), sentence(intervals, place)
    if has_limits.sum() > MOST:
        yield f"The table marks the interval to report for {has_limits.sum() - MOST:,} more.", ""
