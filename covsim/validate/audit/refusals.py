"""Judging the samples for which a function gave no interval."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from covsim.bootstrap.evidence import Evidence
from covsim.bootstrap.loop import Bootstrap
from covsim.schemes import Case
from covsim.validate.audit.comparison import Comparison
from covsim.validate.audit.findings import Finding

STATED = re.compile(r"raised (ValueError|RuntimeError|\w*Degenerate\w*)")


def _troubles_the_reference(comparison: Comparison) -> Any:
    """[R] whether some convention gives a point, an infinity or nothing, or has to leave replicates out."""
    undefined = comparison.reference.column("undefined")
    proper = [
        (np.diff(arm.limits, axis=0)[0] > arm.column("rounding")) & np.isfinite(arm.limits).all(axis=0)
        for arm in comparison.arms
    ]
    return ~np.all(proper, axis=0) | (False if undefined is None else undefined > 0)


def _has_constant_jackknife(comparison: Comparison) -> Any:
    """[R] as a constant sample has, or a median that sits among ties."""
    source, k = comparison.cell.source, comparison.yours.k
    fit = next(iter(source.jobs.values())).statistic.bind(source.samples(range(len(comparison.unit))))
    evidence = Evidence(fit, Bootstrap(fit, Case()))
    return ~(np.ptp(evidence.jackknife[:, k], axis=1) > evidence.rounding[:, k])


def refusals(comparisons: list[Comparison]) -> Iterator[Finding]:
    """Giving no interval is a fault, unless the data are degenerate."""
    groups: dict[tuple[bool, str], list[tuple[Comparison, int]]] = defaultdict(list)
    for comparison in comparisons:
        reasons, warned = comparison.yours.column("failure"), comparison.yours.column("warning")
        if not len(refused := np.flatnonzero(np.isnan(comparison.yours.limits[0]))):
            continue
        trouble, constant = _troubles_the_reference(comparison), _has_constant_jackknife(comparison)
        for at in refused.tolist():
            stated = STATED.match(reasons[at]) or (warned is not None and warned[at])
            is_fault = not (trouble[at] or (stated and constant[at]))
            if is_fault or not np.isnan(comparison.reference.limits[0, at]):
                groups[is_fault, re.split(r"(?<![\w.])-?\d|[(\[]", reasons[at])[0]].append((comparison, at))
    total = sum(len(comparison.unit) for comparison in comparisons)
    if sum(np.count_nonzero(~np.isnan(comparison.gaps[0][0])) for comparison in comparisons) < total / 10:
        some = next(comparison for comparison in comparisons if np.isnan(comparison.gaps[0][0]).any())
        example = some.cell.example(int(np.isnan(some.gaps[0][0]).argmax()), some.yours, some.reference)
        text = "fewer than a tenth of the samples gave limits that could be compared"
        yield Finding("failures", True, text, example=example)
    for (is_fault, _), cases in sorted(groups.items(), key=lambda item: (not item[0][0], -len(item[1])))[:6]:
        (first, at), size = cases[0], 100 * len(cases) / total
        what = "gives no interval for" if is_fault else "refuses degenerate data in"
        text = f"it {what} {len(cases):,} of {total:,} samples, the first from {first.cell.name}: "
        text += first.yours.column("failure")[at]
        error, example = (
            float(np.sqrt(size * (100 - size) / total)),
            first.cell.example(at, first.yours, first.reference),
        )
        yield Finding("failures" if is_fault else "degenerate data", is_fault, text, size, error, example)
