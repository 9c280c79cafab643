"""Paired differences between methods that saw the same samples."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from covsim.contracts import Floats
from covsim.errors import InputError, unknown
from covsim.results.manifest import Manifest
from covsim.results.measures import Mean, Scores, weights_of
from covsim.results.store import Store
from covsim.results.tables import CELL
from covsim.runner.piece import Piece
from covsim.study.study import Series

COMPARED = ("coverage", "width", "interval_score")
SAME_SAMPLES = ("scenario", "population", "statistic", "n", "level")


def holm(p: Floats) -> Floats:
    """Holm's step-down adjustment; a NaN is no test."""
    tested = np.flatnonzero(~np.isnan(p))
    order = tested[np.argsort(p[tested], kind="stable")]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)), 1)
    return adjusted


def _overlaps(store: Store, one: Series, other: Series, most: int | None) -> Iterator[tuple[Piece, Piece]]:
    stop = min(one.experiments, other.experiments, one.experiments if one.chances or not most else most)
    ones, others = store.blocks(one.key, stop), store.blocks(other.key, stop)
    a, b = next(ones, None), next(others, None)
    while a and b:
        start, end = max(a.start, b.start), min(a.stop, b.stop)
        if start < end:
            yield a.cut(start, end), b.cut(start, end)
        a, b = (next(ones, None), b) if a.stop <= b.stop else (a, next(others, None))


def _values(piece: Piece, series: Series) -> list[Floats]:
    scores = Scores(piece, series)
    width = scores.width
    return [scores.covered.astype(float), width, scores.interval_score(width)]


def paired(store: Store, one: Series, baseline: Series, most: int | None = None) -> dict[str, Any]:
    """[K] differences, their errors and two-sided p-values. Widths count where neither method failed."""
    means, count = [Mean() for _ in COMPARED], 0
    gained = lost = np.zeros(len(one.terms))
    with np.errstate(all="ignore"):
        for a, b in _overlaps(store, one, baseline, most):
            differences = [x - y for x, y in zip(_values(a, one), _values(b, baseline), strict=True)]
            for difference in differences[1:]:  # one of rounding alone would be found "significant"
                difference[np.abs(difference) <= 2 * a.rounding] = 0
            for mean, difference in zip(means, differences, strict=True):
                mean.add(difference, weights_of(a, one))
            gained, lost = gained + (differences[0] > 0).sum(axis=0), lost + (differences[0] < 0).sum(axis=0)
            count += len(a.low)
        columns: dict[str, Any] = {"experiments": count}
        for name, mean in zip(COMPARED, means, strict=True):
            p = np.where(mean.value == 0, 1, 2 * special.stdtr(mean.weight - 1, -np.abs(mean.value / mean.mcse)))
            if name == "coverage":  # McNemar's exact test, since the methods may disagree only rarely
                p = np.minimum(2 * special.bdtr(np.minimum(gained, lost), (gained + lost).astype(int), 0.5), 1)
            p = p * np.nan if mean.exact or not count else p
            columns |= {f"{name}_difference": mean.value, f"{name}_difference_mcse": mean.mcse, f"{name}_p": p}
    return columns


def pairs_with(one: Series, other: Series) -> bool:
    """Enumerated outcomes and drawn samples are not the same experiments."""
    return (one.chances is None) == (other.chances is None)


def _fits(one: Series, baseline: Series, same_method: bool) -> bool:
    """Scheme and B must match where both have them."""
    pairs = [(one.labels[name], baseline.labels[name]) for name in ("scheme", "B")]
    matched = all(a is None or b is None or a == b for a, b in pairs)
    return matched and not same_method and pairs_with(one, baseline)


def compare(manifest: Manifest, store: Store, baseline: str) -> pd.DataFrame:
    methods = {series.labels["method"] for series in manifest.series}
    if baseline not in methods:
        raise unknown("baseline method", baseline, methods)
    baselines = defaultdict(list)
    for series in manifest.series:
        if series.labels["method"] == baseline:
            baselines[tuple(series.labels[name] for name in SAME_SAMPLES)].append(series)
    rows = []
    for series in manifest.series:
        for other in baselines[tuple(series.labels[name] for name in SAME_SAMPLES)]:
            if _fits(series, other, series.labels["method"] == baseline):
                columns = {k: np.broadcast_to(v, len(series.terms)) for k, v in paired(store, series, other).items()}
                against = {
                    "baseline": baseline,
                    "baseline_scheme": other.labels["scheme"],
                    "baseline_B": other.labels["B"],
                }
                for k, term in enumerate(series.terms):
                    rows.append({**series.labels, "term": term, **against, **{n: v[k] for n, v in columns.items()}})
    if not rows:
        raise InputError(f"No other method shares its samples with {baseline}, so there is nothing to compare.")
    table = pd.DataFrame(rows).astype({"B": "Int64", "baseline_B": "Int64"})
    adjusted = holm(table[[f"{name}_p" for name in COMPARED]].to_numpy(float).ravel()).reshape(len(table), -1)
    table[[f"{name}_p_holm" for name in COMPARED]] = adjusted
    last = ["scenario"] if table.scenario.notna().any() else []
    return table[[*CELL, *(name for name in table if name not in (*CELL, "scenario")), *last]]
