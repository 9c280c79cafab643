"""The summary and the experiments as DataFrames."""

from collections import Counter
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from covsim.results.manifest import Manifest
from covsim.results.measures import measure
from covsim.results.store import Store
from covsim.study.study import Series

CELL = ["population", "statistic", "term", "n", "scheme", "B", "method", "level"]
FIRST = (
    "truth experiments failed coverage coverage_mcse too_low too_high width width_mcse width_median illegal degenerate"
)
REST = (
    "too_low_mcse too_high_mcse width_median_mcse illegal_mcse degenerate_mcse rejection rejection_mcse "
    "coverage_low coverage_high coverage_if_ok coverage_if_ok_mcse coverage_unbiased coverage_unbiased_mcse "
    "interval_score interval_score_mcse bias bias_mcse mse mse_mcse empirical_se empirical_se_mcse "
    "bootstrap_se bootstrap_se_mcse bootstrap_bias bootstrap_bias_mcse undefined_replicates truth_mcse"
)
MEASURES = f"{FIRST} {REST}".split()
OUTCOMES = ("estimate", "low", "high", "failure", "warning")
_TAKEN = {*CELL, *MEASURES, "scenario", "exact", "experiment", *OUTCOMES}


def swept_columns(manifest: Manifest) -> dict[str, str]:
    """The column of each swept parameter: `sigma`, or `population.sigma` where that could be confused."""
    full = list(dict.fromkeys(name for series in manifest.series for name in series.swept))
    short = Counter(name.partition(".")[2] for name in full)
    return {name: own if short[own := name.partition(".")[2]] == 1 and own not in _TAKEN else name for name in full}


def cells(manifest: Manifest) -> tuple[pd.DataFrame, pd.DataFrame]:
    """One row for each cell: the columns that go before the measures, and those that go after."""
    rows = [(series, k, term) for series in manifest.series for k, term in enumerate(series.terms)]
    before = pd.DataFrame([{**series.labels, "term": term} for series, _, term in rows], columns=CELL)
    after: dict[str, Any] = {}
    if any(series.labels["scenario"] is not None for series in manifest.series):
        after["scenario"] = [series.labels["scenario"] for series, _, _ in rows]
    for name, column in swept_columns(manifest).items():
        values = [series.swept.get(name) for series, _, _ in rows]
        after[column] = [str(value) if isinstance(value, list | dict) else value for value in values]
    for name in dict.fromkeys(name for series in manifest.series for name in series.traits):
        after[name] = [series.traits[name][k] if name in series.traits else None for series, k, _ in rows]
    if any(series.has_simulated_truth for series in manifest.series):
        after["truth_simulated"] = [series.has_simulated_truth for series, _, _ in rows]
    if manifest.config.get("exact"):
        after["exact"] = [series.chances is not None for series, _, _ in rows]
    return before.astype({"n": "Int64" if before.n.isna().any() else int, "B": "Int64"}), pd.DataFrame(
        after, before.index
    )


def summarise(manifest: Manifest, store: Store) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The summary, and the failures and warnings grouped by series and message."""
    table = np.full((sum(len(series.terms) for series in manifest.series), len(MEASURES)), np.nan)
    place, row, incidents = {name: at for at, name in enumerate(MEASURES)}, 0, []
    for series in manifest.series:
        columns: dict[str, Any] = {"experiments": 0, "failed": 0}
        count = store.count(series.key, series.experiments)
        # Some of an enumeration's outcomes are no estimate of all of them.
        if count and (series.chances is None or count == series.experiments):
            with np.errstate(all="ignore"):
                blocks = partial(store.blocks, series.key, series.experiments)
                columns, found = measure(series, blocks, count, manifest.config.get("null_value"))
            incidents += [{**series.labels, **incident, "cell": row} for incident in found]
        for name, values in (columns | {"truth": series.truth, "truth_mcse": series.truth_mcse}).items():
            table[row : row + len(series.terms), place[name]] = values
        row += len(series.terms)
    measures = pd.DataFrame(table, columns=MEASURES).astype({"experiments": int})
    if np.allclose(measures.failed, measures.failed.round(), rtol=1e-12, atol=0):
        measures["failed"] = measures.failed.round().astype(int)
    if manifest.config.get("null_value") is None:
        measures = measures.drop(columns=["rejection", "rejection_mcse"])
    before, after = cells(manifest)
    names = ["kind", "message", "count", "first", "cell", "scenario", *(name for name in CELL if name != "term")]
    return pd.concat([before, measures, after], axis=1), pd.DataFrame(incidents, columns=names).astype({"B": "Int64"})


def experiments_of(series: Series, store: Store) -> dict[str, Any]:
    """[R, K] arrays for one series, by column name."""
    blocks = list(store.blocks(series.key, series.experiments))
    shape = (0, len(series.terms))
    numbers = np.concatenate([np.arange(block.start, block.stop) for block in blocks] or [np.arange(0)])
    columns = {"experiment": np.repeat(numbers[:, None], shape[1], axis=1)}
    for name in OUTCOMES:
        parts = [np.full(b.low.shape, None) if getattr(b, name) is None else getattr(b, name) for b in blocks]
        columns[name] = np.concatenate(parts or [np.empty(shape)])
    if blocks and blocks[0].truth is not None:
        columns["truth"] = np.concatenate([block.truth for block in blocks])
    return columns


def all_experiments(manifest: Manifest, store: Store) -> pd.DataFrame:
    """One row for each cell and experiment, cell by cell."""
    parts = [experiments_of(series, store) for series in manifest.series]
    lengths = [len(part["low"]) for part in parts for _ in range(part["low"].shape[1])]
    labels = pd.concat(cells(manifest), axis=1)
    frame = labels.take(np.repeat(np.arange(len(labels)), lengths)).reset_index(drop=True)
    frame = frame.assign(
        **{name: np.concatenate([part[name].T.ravel() for part in parts]) for name in ("experiment", *OUTCOMES)}
    )
    if any("truth" in part for part in parts):
        pairs = zip(manifest.series, parts, strict=True)
        truths = [part.get("truth", np.broadcast_to(series.truth, part["low"].shape)) for series, part in pairs]
        frame["truth"] = np.concatenate([truth.T.ravel() for truth in truths])
    if manifest.config.get("exact"):
        pairs = zip(manifest.series, parts, strict=True)
        chances = [p["low"] * np.nan if s.weights is None else s.weights[p["experiment"]] for s, p in pairs]
        frame["chance"] = np.concatenate([chance.T.ravel() for chance in chances])
    return frame
