"""The tests that a function fails, as findings: one for each kind of fault, however many cells show it."""

from collections.abc import Iterator, Sequence

import numpy as np

from covsim.contracts import Floats
from covsim.report.blocks import Table
from covsim.results.scores import Scores
from covsim.validate.audit.batches import ORDINARY, Batch
from covsim.validate.audit.comparison import FAR, SLACK, Comparison, critical, mean_and_error
from covsim.validate.audit.findings import WORDS, Finding, sized
from covsim.validate.audit.misses import SINGLE_SLACK, WILD, Miss
from covsim.validate.audit.setup import Setup
from covsim.validate.audit.witness import Witness

CANDIDATES = 10
ONLY_THERE = {  # for a fault that no ordinary batch shows
    "ties": "on tied data",
    "scale": "where the data are tiny or huge",
    "shift": "where the data lie far from 0, or under it",
    "reflection": "when the data change sign",
    "row order": "when the rows are sorted",
    "levels": "at an unusual level",
}


def _of(miss: Miss, values: Floats) -> Floats:
    quantity, level, term = miss.place
    return values[..., quantity, level, :, term]


def _what(miss: Miss) -> str:
    comparison, (quantity, level, term) = miss.comparison, miss.place
    name = comparison.quantities[quantity]
    what, size = WORDS[name], sized(abs(miss.size), miss.error)
    if abs(miss.size) > 0.95 * FAR and miss.kind != "wild":
        size = f"{FAR:g} or more"
    if miss.kind == "wild":
        return f"in {size}% of the samples, its {what} or another outcome is {WILD:g} standard error or more off"
    if miss.kind == "single":
        count = np.count_nonzero(_of(miss, comparison.distances)[0] > SINGLE_SLACK)
        how = f"is off by {size} standard errors in {count} of {len(comparison.batch.samples)} samples"
    elif miss.kind == "scatter":
        right = np.nanmean(_of(miss, comparison.rivals)[0])
        how = f"strays by {size} standard errors, where resampling explains {right:.2g}"
    elif name == "p":
        how = f"is too {'small' if miss.size > 0 else 'large'}, by {size} in the z that it stands for"
    else:
        how = f"lies {size} standard errors too {'high' if miss.size > 0 else 'low'}"
    where = comparison.batch.name(level, term)
    if miss.pooled > 1:
        where = f"over {miss.pooled} cells, and most for {where}"
    return f"{where}: the {what} {how}"


def _witness(setup: Setup, miss: Miss) -> Witness:
    """The sample that shows it best. One call on each says little, so the likely ones are tried again."""
    comparison, (quantity, level, term) = miss.comparison, miss.place
    if miss.kind == "off":
        strength = np.sign(miss.size) * _of(miss, comparison.gap)
    else:
        strength = _of(miss, comparison.distances).min(axis=0)
    order = np.argsort(-strength)[: np.count_nonzero(~np.isnan(strength))]
    likely = order[: 1 if miss.kind != "off" or comparison.is_exact else len(order) // 2]
    likely = likely[:: max(len(likely) // CANDIDATES, 1)]
    witnesses = [Witness(setup, comparison.batch, int(at), level, term, quantity, comparison) for at in likely]
    return witnesses[0] if len(witnesses) == 1 else max(witnesses, key=lambda witness: witness.clarity)


def findings_of(setup: Setup, misses: Sequence[Miss], cells: int) -> Iterator[Finding]:
    """A fault on ordinary data is one finding. Only without one is each special kind of data told apart."""
    is_general = any(
        miss.comparison.batch.check == ORDINARY or miss.pooled > 1 or miss.kind == "wild" for miss in misses
    )
    groups: dict[str, list[Miss]] = {}
    for miss in misses:
        groups.setdefault(ORDINARY if is_general else miss.comparison.batch.check, []).append(miss)
    for check, some in groups.items():
        plain = [miss for miss in some if miss.comparison.batch.check == ORDINARY] or some
        clearest = max(plain, key=lambda miss: abs(miss.size) - 5 * miss.error)
        count = len({(id(miss.comparison), *miss.place[1:]) for miss in some})
        text = _what(clearest)
        if not is_general:
            text = f"it is wrong {ONLY_THERE[check]}; {text}"
        elif count > 1 and clearest.pooled == 1:
            text += f"; {count} of {cells} cells are off"
        if is_general and all(miss.kind in ("scatter", "wild") for miss in some):
            check = "scatter"
        yield _witness(setup, clearest).shown_in(Finding(check, True, text, clearest.size, clearest.error))


def rule_note(comparisons: Sequence[Comparison]) -> Iterator[Finding]:
    """Where it differs from covsim's own quantiles, though within what a rule for them can cause."""
    found = []
    for one in (one for one in comparisons if len(one.variants) > 1 and not one.rounding_breaks_ties):
        for quantity, level, term in one.places:
            size, error = mean_and_error(one.gap[quantity, level, :, term])
            if not one.drift and abs(size) > SLACK + critical(1000, len(one.batch.samples)) * error:
                found.append((abs(size), error, one.batch.name(level, term)))
    if found:
        size, error, where = max(found)
        text = (
            "its rule for quantiles lies within a rank and a half of covsim's, "
            f"which moves it by up to {sized(size, error)} standard errors, for {where}"
        )
        yield Finding("convention", False, text, size, error)


def table_of(setup: Setup, batches: Sequence[Batch], comparisons: Sequence[Comparison]) -> Table:
    """A row for each of the battery's cells."""
    by_batch = {comparison.batch: comparison for comparison in comparisons}
    rows = []
    for batch in batches:
        for level, (cell, piece) in enumerate(zip(batch.cells, batch.pieces, strict=True)):
            scores = Scores(piece, cell)
            shares = {"failed %": scores.failed}
            if "low" in setup.quantities or "high" in setup.quantities:
                shares = {
                    "covers %": scores.covered,
                    "too low %": scores.too_low,
                    "too high %": scores.too_high,
                } | shares
            elif "p" in piece:
                shares = {"rejects %": scores.rejected} | shares
            for term in range(len(cell.terms)):
                row = {"cell": batch.name(level, term), "samples": str(len(batch.samples))}
                row |= {name: f"{100 * share[:, term].mean():.1f}" for name, share in shares.items()}
                for quantity, name in enumerate(setup.quantities if comparisons else ()):
                    gaps = by_batch[batch].gap[quantity, level, :, term] if batch in by_batch else np.array([])
                    row[WORDS[name]] = sized(*mean_and_error(gaps)) if np.isfinite(gaps).sum() >= 10 else ""
                rows.append(row)
    columns = {name: [row.get(name, "") for row in rows] for name in rows[0]}
    caption = "The function in each cell."
    if comparisons:
        caption += " The last columns are its values less covsim's, in standard errors, with Monte Carlo errors."
    return Table("cells", caption, columns, frozenset(list(columns)[1:]))
