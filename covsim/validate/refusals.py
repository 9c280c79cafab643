"""Judging the samples for which a function gave no interval."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from covsim.validate.cells import Comparison
from covsim.validate.verdict import Finding

STATED = re.compile(r"raised (ValueError|RuntimeError|\w*Degenerate\w*)")


def refusals(comparisons: list[Comparison]) -> Iterator[Finding]:
    """Giving no interval is a fault, unless the data are degenerate."""
    faults: dict[str, Any] = {}
    counts: Counter[tuple[bool, str]] = Counter()
    for c in comparisons:
        reference, reasons, warned = c.reference, c.yours.column("failure"), c.yours.column("warning")
        undefined = reference.column("undefined")
        trouble = np.any([~(arm.limits[1] - arm.limits[0] > arm.column("rounding")) for arm in c.arms], axis=0)
        trouble |= ~np.isfinite(reference.limits).all(axis=0) | (False if undefined is None else undefined > 0)
        for at in np.flatnonzero(np.isnan(c.yours.limits[0])) if reasons is not None else ():
            stated = bool(STATED.match(reasons[at]) or (warned is not None and warned[at]))
            sample = c.cell.source.samples(range(at, at + 1)) if stated and not trouble[at] else None
            tied = sample is not None and any(len(np.unique(sample.columns[x])) < sample.n for x in sample.measured)
            is_fault = not (trouble[at] or tied)
            if is_fault or not np.isnan(reference.limits[0, at]):
                reason = re.sub(r"(?<![\w.])-?\d[\d.e+-]*", "#", reasons[at])
                counts[is_fault, reason] += 1
                faults.setdefault(f"{is_fault}{reason}", (c, at))
    total = sum(len(c.unit) for c in comparisons)
    for (is_fault, reason), count in sorted(counts.items(), key=lambda item: (not item[0][0], -item[1]))[:6]:
        c, at = faults[f"{is_fault}{reason}"]
        what = "gives no interval for" if is_fault else "refuses degenerate data in"
        text = (
            f"it {what} {count:,} of {total:,} samples, the first from {c.cell.name}: {c.yours.column('failure')[at]}"
        )
        size = 100 * count / total
        error = float(np.sqrt(size * (100 - size) / total))
        yield Finding(
            "failures" if is_fault else "degenerate data",
            is_fault,
            text,
            size,
            error,
            c.cell.example(at, c.yours, c.reference),
        )
