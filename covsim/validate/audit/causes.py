"""Putting a name to what an audit found: that of a faulty method which passes the same tests as a right one would."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from covsim.contracts.outcomes import LIMITS
from covsim.errors import Unsuitable
from covsim.validate.audit.comparison import Comparison, mean_and_error
from covsim.validate.audit.conventions import with_each_tie_rule
from covsim.validate.audit.misses import misses
from covsim.validate.audit.references import Reference
from covsim.validate.audit.setup import Setup
from covsim.validate.audit.suspects import suspects, with_a_number

Against = Callable[[Reference], list[Comparison]]
MOST_DECIMALS = 12


def known_faults(setup: Setup, right: Reference, some: Comparison) -> Iterator[Reference]:
    """Those that apply to samples like the batch's."""
    batch = some.batch
    for suspect in suspects(right, batch, setup):
        try:
            suspect.method.check(some.runs.setting(suspect, batch))
        except Unsuitable:
            continue
        yield suspect


def _rounding(comparisons: Sequence[Comparison]) -> Iterator[str]:
    """If none of its outcomes has more than so many decimals."""
    values = np.concatenate([one.batch.numbers(name).ravel() for one in comparisons for name in one.quantities])
    values = values[np.isfinite(values) & (np.abs(values) < 100)]
    for decimals in range(MOST_DECIMALS + 1):
        if np.allclose(values, values.round(decimals), rtol=1e-14, atol=0):
            yield f"rounds_to_{decimals}"
            return


def _stretching(comparisons: Sequence[Comparison]) -> Iterator[str]:
    """By the usual ratio of its widths, or its errors, to the reference's, at the lowest level."""
    ratios = []
    for one in (one for one in comparisons if not one.batch.has_ties or one.is_exact):
        level, run = int(np.argmin(one.batch.levels)), one.outcomes[0]
        centres = np.array([run["estimate"] * (name in LIMITS) for name in one.quantities])
        yours, right = (
            np.abs(values - centres).sum(axis=0)[level] for values in (one.yours, one.variants[0].mean(axis=0))
        )
        ratios += (yours / right).ravel().tolist()
    ratio = np.nanmedian(ratios or [np.nan])
    if comparisons[0].quantities != ["p"] and 0.01 < ratio < 1e4 and abs(ratio - 1) > 0.01:
        what = "se" if comparisons[0].quantities == ["se"] else "width"
        yield from dict.fromkeys(f"{what}_times_{round(ratio, decimals):g}" for decimals in (2, 3))


def fits(comparisons: Sequence[Comparison]) -> bool:
    """Whether the function fails no test against this reference, which has outcomes wherever it mostly has."""
    if any(True for _ in misses(comparisons)):
        return False
    return bool(
        sum(np.isfinite(one.gap).sum() for one in comparisons)
        >= sum((~np.isnan(one.yours)).sum() for one in comparisons) / 2
    )


def distance(comparisons: Sequence[Comparison]) -> float:
    """The sum over the cells of the squared mean gaps, and of the mean squared ones."""
    total = 0.0
    for one in comparisons:
        for quantity, level, term in one.places:
            gaps = one.gap[quantity, level, :, term]
            total += mean_and_error(gaps)[0] ** 2 + mean_and_error(gaps**2)[0]
    return total


def fitted_fault(setup: Setup, conventions: Sequence[Reference], against: Against) -> Reference | None:
    """The nearest of the known faults that fit; failing those, rounding or a stretch."""
    own = against(conventions[0])

    def fitting(candidates: Iterator[Reference]) -> list[tuple[float, Reference]]:
        each = ((variant, against(variant)) for one in candidates for variant in with_each_tie_rule(one))
        return [(distance(comparisons), variant) for variant, comparisons in each if fits(comparisons)]

    def numbered(names: Iterator[str]) -> Iterator[Reference]:
        return filter(None, (with_a_number(right, name) for name in names for right in conventions[:3]))

    if sum(np.isnan(one.yours).sum() for one in own) > sum(one.yours.size for one in own) / 2:
        return None
    found = fitting(numbered(_rounding(own))) or fitting(known_faults(setup, conventions[0], own[0]))
    for name in _stretching(own):  # the fewest decimals that fit
        found = found or fitting(filter(None, [with_a_number(conventions[0], name)]))
    return min(found, key=lambda pair: pair[0])[1] if found else None
