"""Judging the samples for which a function gave no interval."""

import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from covsim.bootstrap.evidence import LazyEvidence
from covsim.contracts import Mask
from covsim.schemes import Case
from covsim.validate.audit.comparison import Comparison
from covsim.validate.audit.findings import Finding

STATED = re.compile(r"raised (ValueError|RuntimeError|\w*Degenerate\w*)")
PARTICULARS = re.compile(r"(?<![\w.])-?\d|[(\[]")  # a number or a bracket, from which on two messages may differ


def _troubles_the_reference(comparison: Comparison) -> Mask:
    """[R] whether some convention gives a point, an infinity or nothing, or has to leave replicates out."""
    proper = [
        (np.diff(arm.limits, axis=0)[0] > arm.column("rounding")) & np.isfinite(arm.limits).all(axis=0)
        for arm in comparison.arms
    ]
    return ~np.all(proper, axis=0) | (comparison.reference.column("undefined") > 0)


def _has_constant_jackknife(comparison: Comparison) -> Mask:
    """[R] as a constant sample has, or a median that sits among ties."""
    cell, k = comparison.matchup.cell, comparison.yours.k
    evidence = LazyEvidence(cell.statistic.bind(cell.source.samples(range(len(comparison.unit)))), Case())
    return ~(np.ptp(evidence.jackknife[:, k], axis=1) > evidence.rounding[:, k])


def refusals(comparisons: list[Comparison]) -> Iterator[Finding]:
    """Giving no interval is a fault, unless the data are degenerate."""
    groups: dict[tuple[bool, str], list[tuple[Comparison, int]]] = defaultdict(list)
    for comparison in comparisons:
        reasons = comparison.yours.messages("failure")
        warned = comparison.yours.messages("warning")
        if not len(refused := np.flatnonzero(np.isnan(comparison.yours.limits[0]))):
            continue
        trouble = _troubles_the_reference(comparison)
        constant = _has_constant_jackknife(comparison)
        for at in refused.tolist():
            stated = STATED.match(reasons[at]) or warned[at]
            is_fault = not (trouble[at] or (stated and constant[at]))
            if is_fault or not np.isnan(comparison.reference.limits[0, at]):
                groups[is_fault, PARTICULARS.split(reasons[at])[0]].append((comparison, at))
    total = sum(len(comparison.unit) for comparison in comparisons)
    if sum(np.count_nonzero(~np.isnan(comparison.gaps[0][0])) for comparison in comparisons) < total / 10:
        some = next(comparison for comparison in comparisons if np.isnan(comparison.gaps[0][0]).any())
        example = some.matchup.example(int(np.isnan(some.gaps[0][0]).argmax()), some.yours, some.reference)
        text = "fewer than a tenth of the samples gave limits that could be compared"
        yield Finding("failures", True, text, example=example)
    for (is_fault, _), cases in sorted(groups.items(), key=lambda item: (not item[0][0], -len(item[1])))[:6]:
        (first, at), size = cases[0], 100 * len(cases) / total
        what = "gives no interval for" if is_fault else "refuses degenerate data in"
        text = f"it {what} {len(cases):,} of {total:,} samples, the first from {first.matchup.name}: "
        text += first.yours.messages("failure")[at]
        error = float(np.sqrt(size * (100 - size) / total))
        example = first.matchup.example(at, first.yours, first.reference)
        yield Finding("failures" if is_fault else "degenerate data", is_fault, text, size, error, example)
