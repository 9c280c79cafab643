"""Families of terms, such as `score[1]` to `score[203]`, summarised as one."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from covsim.contracts import Floats, Numbers
from covsim.contracts.terms import stem_of
from covsim.results.inference import wilson
from covsim.results.measures import MEASURES
from covsim.results.reducers import Average
from covsim.results.scores import Scores
from covsim.results.stored import Stored
from covsim.study.cell import Cell

MANY_TERMS = 20  # more than this are summarised rather than listed
BINS = 10


def pooled_terms(terms: Sequence[str]) -> dict[str, list[int]]:
    """The places of the terms that a report shows as one row, under that row's name.

    Where there are many, those with the same stem go together; and so does a crowd of unrelated ones.
    """
    if len(terms) <= MANY_TERMS:
        return {term: [k] for k, term in enumerate(terms)}
    by_stem = defaultdict(list)
    for k, term in enumerate(terms):
        by_stem[stem_of(term)].append(k)
    single = [members[0] for members in by_stem.values() if len(members) == 1]
    rows = {}
    for stem, members in by_stem.items():
        if len(members) > 1:
            rows[f"{stem} ({len(members)} terms)"] = members
        elif len(single) <= MANY_TERMS:
            rows[terms[members[0]]] = members
    if len(single) > MANY_TERMS:
        rows[f"{'others' if rows else 'all'} ({len(single)} terms)"] = single
    return rows if len(rows) <= 2 * MANY_TERMS else {f"all ({len(terms)} terms)": list(range(len(terms)))}


def _over_terms(values: Floats, parts: Sequence[Numbers]) -> Floats:
    """[E, parts] each experiment's mean over the terms of each part."""
    known = ~np.isnan(values)
    return np.column_stack([np.nansum(values[:, part], axis=1) / known[:, part].sum(axis=1) for part in parts])


def pool(stored: Stored, cell: Cell, parts: Sequence[Numbers]) -> pd.DataFrame:
    """The main table's means, with bias and mse, over each part of the terms.

    One experiment's terms are not independent, so errors are across experiments.
    """
    measures = [one for one in MEASURES.values() if one.reducer.is_mean and one.table.startswith("main")]
    measures += [MEASURES["bias"], MEASURES["mse"]]
    averages: dict[str, Average] = {"coverage": Average()}
    failed, count = Average(), 0
    columns: dict[str, Floats] = {}
    with np.errstate(all="ignore"):
        for piece in stored.store.blocks(cell.key, cell.experiments):
            scores = Scores(piece, cell)
            count += piece.shape[0]
            failed.add(_over_terms(scores.failed.astype(float), parts))
            for one in (one for one in measures if one.inputs <= scores.names):
                averages.setdefault(one.name, Average()).add(_over_terms(one.values(scores), parts))
        for name, average in averages.items():
            columns[name], columns[f"{name}_mcse"] = average.result()
        table = pd.DataFrame(columns, index=range(len(parts))).assign(failed=failed.mean * count, experiments=count)
    # As many independent trials as would give this error; without a measure of it, one for each experiment.
    effective = table.coverage * (1 - table.coverage) / table.coverage_mcse**2
    effective = effective.where((table.coverage_mcse > 1e-12) & (count >= 10), count)
    low, high = wilson(table.coverage, effective)
    return table.assign(coverage_low=low, coverage_high=high, effective=effective)


def trait_of(cell: Cell, family: str, trait: str) -> Floats:
    """For each term of a family, its truth or another of the cell's traits."""
    values = cell.truth if trait == "truth" else cell.traits.get(trait, [None] * len(cell.terms))
    return np.array(values, float)[pooled_terms(cell.terms)[family]]


def binned(stored: Stored, cell: Cell, family: str, trait: str) -> pd.DataFrame:
    """A family pooled in up to ten bins of a trait, since one term alone has too few experiments."""
    members = np.array(pooled_terms(cell.terms)[family])
    values = trait_of(cell, family, trait)
    bins = np.array_split(np.argsort(values, kind="stable"), min(BINS, len(values)))
    pooled = pool(stored, cell, [members[places] for places in bins])
    spans = [np.quantile(values[places], [0, 0.5, 1]) for places in bins]
    return pooled.join(pd.DataFrame(spans, columns=["least", "middle", "most"])).assign(level=cell.labels.level)


def overview(stored: Stored) -> pd.DataFrame:
    """The summary with large families pooled. `row` is a row's first in the summary, and `members` counts its terms."""
    summary = stored.measured
    summary = summary.assign(row=np.arange(len(summary)), members=1, effective=summary.experiments.astype(float))
    if all(len(cell.terms) <= MANY_TERMS for cell in stored.manifest.cells):
        return summary
    of_one_term = ["truth", *summary.loc[:, "failed":"truth_mcse"].columns, "effective"]
    parts, first = [], 0
    for cell in stored.manifest.cells:
        families = pooled_terms(cell.terms)
        rows = summary.iloc[[first + members[0] for members in families.values()]].set_axis(list(families))
        rows = rows.astype({"failed": float})
        if large := {name: np.array(members) for name, members in families.items() if len(members) > 1}:
            pooled = pool(stored, cell, list(large.values())).set_axis(list(large))
            rows.loc[list(large), of_one_term] = pooled.reindex(columns=of_one_term)
        parts.append(rows.assign(term=list(families), members=[len(members) for members in families.values()]))
        first += len(cell.terms)
    return pd.concat(parts, ignore_index=True)
