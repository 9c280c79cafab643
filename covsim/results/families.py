"""Families of terms, such as `score[1]` to `score[203]`, summarised as one."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from covsim.contracts import Floats
from covsim.results.measures import Mean, Scores, wilson
from covsim.results.store import Store
from covsim.results.stored import Stored
from covsim.results.tables import MEASURES
from covsim.study.study import Series

MANY_TERMS = 20  # more than this are summarised rather than listed
BINS = 10
POOLED = ("coverage", "too_low", "too_high", "illegal", "degenerate", "width", "failed")


def families_of(terms: Sequence[str]) -> dict[str, list[int]]:
    """The numbers of the terms under each name before "["; a crowd of unrelated terms is one family."""
    if len(terms) <= MANY_TERMS:
        return {term: [k] for k, term in enumerate(terms)}
    families = defaultdict(list)
    for k, term in enumerate(terms):
        families[term.partition("[")[0]].append(k)
    single = [members[0] for members in families.values() if len(members) == 1]
    named = {
        f"{name} ({len(members)} terms)" if len(members) > 1 else terms[members[0]]: members
        for name, members in families.items()
        if len(members) > 1 or len(single) <= MANY_TERMS
    }
    if len(single) > MANY_TERMS:
        named[f"{'others' if named else 'all'} ({len(single)} terms)"] = single
    return named if len(named) <= 2 * MANY_TERMS else {f"all ({len(terms)} terms)": list(range(len(terms)))}


def pool(series: Series, store: Store, families: Mapping[Any, Any]) -> pd.DataFrame:
    """Means over each family. One experiment's terms are not independent, so errors are across experiments."""
    means, count = {name: Mean() for name in POOLED}, 0
    with np.errstate(all="ignore"):
        for piece in store.blocks(series.key, series.experiments):
            scores, count = Scores(piece, series), count + len(piece.low)
            width = scores.width
            values = (scores.covered, scores.too_low, scores.too_high, scores.illegal, width <= piece.rounding, width)
            for mean, value in zip(means.values(), (*values, scores.failed), strict=True):
                known, parts = ~np.isnan(value), [list(members) for members in families.values()]
                pooled = [np.nansum(value[:, part], axis=1) / known[:, part].sum(axis=1) for part in parts]
                mean.add(np.column_stack(pooled), None)
        columns = {name + end: x for name, mean in means.items() for end, x in (("", mean.value), ("_mcse", mean.mcse))}
    table = pd.DataFrame(columns, index=list(families)).drop(columns="failed_mcse")
    # As many independent trials as would give this error; without a measure of it, one for each experiment.
    effective = table.coverage * (1 - table.coverage) / table.coverage_mcse**2
    effective = effective.where((table.coverage_mcse > 1e-12) & (count >= 10), count)
    low, high = wilson(table.coverage, effective)
    return table.assign(
        failed=table.failed * count, experiments=count, coverage_low=low, coverage_high=high, effective=effective
    )


def trait_of(series: Series, family: str, trait: str) -> Floats:
    """For each term of a family, its truth or another of the series' traits."""
    values = series.truth if trait == "truth" else series.traits.get(trait, [None] * len(series.terms))
    return np.array(values, float)[families_of(series.terms)[family]]


def binned(series: Series, store: Store, family: str, trait: str) -> pd.DataFrame:
    """A family pooled in up to ten bins of a trait, since one term alone has too few experiments."""
    members, values = np.array(families_of(series.terms)[family]), trait_of(series, family, trait)
    parts = np.array_split(np.argsort(values, kind="stable"), min(BINS, len(values)))
    pooled = pool(series, store, {at: members[part] for at, part in enumerate(parts)})
    spans = [np.quantile(values[part], [0, 0.5, 1]) for part in parts]
    return pooled.join(pd.DataFrame(spans, columns=["least", "middle", "most"])).assign(level=series.labels["level"])


def overview(stored: Stored) -> pd.DataFrame:
    """The summary with large families pooled. `cell` is a row's first cell, and `members` counts its terms."""
    summary = stored.summary.assign(
        cell=np.arange(len(stored.summary)), members=1, effective=stored.summary.experiments * 1.0
    )
    if all(len(series.terms) <= MANY_TERMS for series in stored.manifest.series):
        return summary
    parts, first = [], 0
    own = [name for name in (*MEASURES, "effective") if name in summary and name != "experiments"]
    for series in stored.manifest.series:
        families = families_of(series.terms)
        rows = summary.iloc[[first + members[0] for members in families.values()]].set_axis(list(families))
        rows = rows.astype({"failed": float})
        if large := {name: members for name, members in families.items() if len(members) > 1}:
            pooled = pool(series, stored.store, large)
            rows.loc[list(large), own] = pooled.reindex(columns=own)
        parts.append(rows.assign(term=list(families), members=[len(members) for members in families.values()]))
        first += len(series.terms)
    return pd.concat(parts, ignore_index=True)
