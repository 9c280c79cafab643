"""Putting a name to what an audit found."""

import numpy as np
from scipy import special

from covsim.validate.audit import battery, references
from covsim.validate.audit.comparison import Comparison, cells_of
from covsim.validate.audit.findings import Finding
from covsim.validate.audit.setup import Bench
from covsim.validate.subject import REFERENCE, SUBJECT

PATTERNS = {
    frozenset(
        {battery.TINY, "scale"}
    ): "it depends on the data's units, as rounded limits or an absolute tolerance would",
    frozenset({battery.OFFSET, "shift"}): "it depends on where the data lie, as clipped limits or lost digits would",
    frozenset(
        {battery.TIED, "degenerate data", "missing value"}
    ): "it mishandles ties or undefined values, as a NaN turned into a replicate would",
    frozenset({"repeatability"}): "it makes a generator of its own instead of using `rng`",
}


def likely_causes(bench: Bench, faults: list[Finding], comparisons: list[Comparison]) -> list[str]:
    places = {f.text.split(",")[0] if f.check in ("limits", "tails") else f.check for f in faults}
    places = places - {"failures", "scatter"} or places  # these two come with many causes
    for pattern, words in PATTERNS.items():
        if places <= pattern:
            return [words]
    if "failures" in places and any("reversed" in f.text for f in faults if f.check == "failures"):
        return ["it returns the upper limit first"]
    causes = ["some rows count for more than others, as when the last is never drawn"] * ("row order" in places)
    suspects = references.suspects(bench.like, bench.statistic, bench.grid.axes.level)
    cells = cells_of(bench.yours, bench.run({REFERENCE: bench.like, **suspects}))
    cells = [
        cell
        for cell in cells
        if cell.labels["population"] != battery.TIED and cell.arms[REFERENCE] and cell.arms[SUBJECT]
    ]
    usable = [REFERENCE, *(name for name in suspects if all(cell.arms[name] for cell in cells))]
    distances = np.sum([Comparison(cell, SUBJECT, usable).distances() for cell in cells], axis=0)
    best = int(np.argmin(distances))
    if best and distances[best] < 0.12 * distances[0]:
        words = usable[best]
        return [words if words.startswith(("its ", "resamples hold")) else f"it {words}", *causes]
    ratios = np.array(
        [np.nanmedian(np.diff(c.yours.limits, axis=0) / np.diff(c.reference.limits, axis=0)) for c in comparisons]
    )
    ratio, level = float(np.nanmedian(ratios)), max(bench.grid.axes.level)
    if not causes and abs(ratio - 1) > 0.03 and np.mean(np.abs(ratios - ratio) < 0.3 * abs(ratio - 1)) > 0.7:
        acts_as = 2 * special.ndtr(ratio * special.ndtri((1 + level) / 2)) - 1
        size = "; resamples of the wrong size would do that" * bench.like.uses_replicates
        causes.append(
            f"it is {ratio:.2f} times as wide as it should be, and behaves like a "
            f"{acts_as:.1%} interval when asked for {level:.0%}{size}"
        )
    return causes
