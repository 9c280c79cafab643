"""Putting a name to what an audit found."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from covsim.validate.audit import battery, references
from covsim.validate.audit.comparison import Comparison, matchups_of
from covsim.validate.audit.findings import Finding
from covsim.validate.audit.setup import Setup
from covsim.validate.subject import REFERENCE, SUBJECT

PATTERNS = [  # where the faults may all lie, and what that suggests
    ({battery.TINY, "scale"}, "it depends on the data's units, as rounded limits or an absolute tolerance would"),
    ({battery.OFFSET, "shift"}, "it depends on where the data lie, as clipped limits or lost digits would"),
    (
        {battery.TIED, "degenerate data", "missing value"},
        "it mishandles ties or undefined values, as a NaN turned into a replicate would",
    ),
    ({"repeatability"}, "it makes a generator of its own instead of using `rng`"),
]


def likely_causes(setup: Setup, faults: list[Finding], comparisons: list[Comparison]) -> list[str]:
    """From where the faults lie; or else from the known fault that gives the same limits."""
    places = {f.text.split(",")[0] if f.check in ("limits", "tails") else f.check for f in faults}
    places = places - {"failures", "scatter"} or places  # these two come with many causes
    for pattern, words in PATTERNS:
        if places <= pattern:
            return [words]
    if "failures" in places and any("reversed" in f.text for f in faults if f.check == "failures"):
        return ["it returns the upper limit first"]
    causes = ["some rows count for more than others, as when the last is never drawn"] if "row order" in places else []
    if known := _known_fault(setup):
        return [known, *causes]
    return causes or list(_wrong_width(setup, comparisons))


def _known_fault(setup: Setup) -> str | None:
    """One whose limits are far nearer to the function's than the right ones are."""
    suspects = references.suspects(setup.like, setup.statistic, setup.grid.axes.level)
    matchups = matchups_of(setup.yours, setup.run({REFERENCE: setup.like, **suspects}))
    matchups = [one for one in matchups if one.population != battery.TIED and one.arms[REFERENCE] and one.arms[SUBJECT]]
    usable = [REFERENCE, *(name for name in suspects if all(one.arms[name] for one in matchups))]
    distances = np.sum([Comparison(one, SUBJECT, usable).distances() for one in matchups], axis=0)
    best = int(np.argmin(distances))
    if not best or distances[best] >= 0.12 * distances[0]:
        return None
    words = usable[best]
    return words if words.startswith(("its ", "resamples hold")) else f"it {words}"


def _wrong_width(setup: Setup, comparisons: list[Comparison]) -> Iterator[str]:
    """If it is too wide, or too narrow, by about the same factor in most cells."""
    widths = ([np.diff(arm.limits, axis=0) for arm in (one.yours, one.reference)] for one in comparisons)
    ratios = np.array([np.nanmedian(yours / right) for yours, right in widths])
    ratio, level = float(np.nanmedian(ratios)), max(setup.grid.axes.level)
    if abs(ratio - 1) > 0.03 and np.mean(np.abs(ratios - ratio) < 0.3 * abs(ratio - 1)) > 0.7:
        acts_as = 2 * special.ndtr(ratio * special.ndtri((1 + level) / 2)) - 1
        text = (
            f"it is {ratio:.2f} times as wide as it should be, and behaves like a "
            f"{acts_as:.1%} interval when asked for {level:.0%}"
        )
        yield f"{text}; resamples of the wrong size would do that" if setup.like.uses_replicates else text
