"""Comparing two runs as independent samples.

Every test is exact, so the false-alarm rate holds however the code draws its random numbers, and however skewed its
outcomes are.
"""

from collections.abc import Iterator

import numpy as np
from scipy import special, stats

from covsim.contracts import Floats
from covsim.validate.baselines.lines import Line, percentile_in, rank_of
from covsim.wording import number

SAME = 1e-7  # relative differences under this are rounding, in the file or between machines


def _count_p(before: int, of_before: int, now: int, of_now: int) -> float:
    """Fisher's exact test, with the smaller tail doubled."""
    shape = (of_before + of_now, before + now, of_now)
    return 2 * min(stats.hypergeom.cdf(now, *shape), stats.hypergeom.sf(now - 1, *shape))


def _percentile_p(was: float, rank: int, of_before: int, ordered: Floats) -> float:
    """How many new values precede the old one of that rank is beta-binomial; ties count for no change."""
    least, most = sorted([was * (1 - SAME), was * (1 + SAME)])
    under, up_to = np.searchsorted(ordered, least), np.searchsorted(ordered, most, "right")
    chances = stats.betabinom.pmf(np.arange(len(ordered) + 1), len(ordered), rank, of_before - rank + 1)
    return 2 * min(chances[under:].sum(), chances[: up_to + 1].sum())


def is_same(name: str, before: Line, now: Line) -> bool:
    """Whether that value is, but for rounding."""
    was, value = before.values[name], now.values.get(name, np.nan)
    return bool(np.isclose(was, value, rtol=SAME, atol=0 if percentile_in(name) else 1e-12, equal_nan=True))


def p_values(before: Line, now: Line) -> Iterator[tuple[str, float]]:
    """For each value that the baseline has. Between exact cells it is 1 or 0."""
    old, new = before.experiments, now.experiments
    for name, was in before.values.items():
        value = now.values.get(name, np.nan)
        percentile = percentile_in(name)
        if not old or not new or name not in now.values or (not percentile and np.isnan(was + value)):
            yield name, float(is_same(name, before, now))
        elif not percentile:
            yield name, _count_p(round(was * old), old, round(value * new), new)
        elif len(ordered := now.ordered[percentile[0]]) and not np.isnan(was):
            among = old - round(before.values["failed"] * old) if percentile[0] == "width" else old
            yield name, _percentile_p(was, rank_of(percentile[1], among), among, ordered)


def change(name: str, before: Line, now: Line) -> str:
    """In that value, in words."""
    was, value = before.values[name], now.values.get(name, np.nan)
    percentile = percentile_in(name)
    if name not in now.values:
        return f"{name.replace('_', ' ')} is gone"
    if percentile:
        return (
            f"the {percentile[0]}'s {100 * percentile[1]:.0f}th percentile went from {number(was)} to {number(value)}"
        )
    return f"{name.replace('_', ' ')} went from {was:.2%} to {value:.2%}"


def sensitivity(pairs: list[tuple[Line, Line]], alpha: float) -> str:
    """The changes that would be caught four times in five, in the cell where they are hardest to see."""
    z = special.ndtri(1 - alpha / 2) + special.ndtri(0.8)
    drops, stretches = [], []
    if pairs and all(np.isnan(old.values["coverage"]) for old, _ in pairs):
        return _sensitivity_without_intervals(pairs, z)
    pairs = [(old, new) for old, new in pairs if not np.isnan(old.values["coverage"])]
    for old, new in pairs:
        if old.experiments and new.experiments:
            scale = z * np.sqrt(1 / old.experiments + 1 / new.experiments)
            widths = new.ordered["width"]
            drops.append(_visible_drop(old.values["coverage"], scale))
            if scale < 1 and len(widths) and 0 < (median := widths[len(widths) // 2]) < np.inf:
                stretches.append(widths[min(int(len(widths) * (1 + scale) / 2), len(widths) - 1)] / median - 1)
    if not drops:
        return ""
    width = f", or of {100 * max(stretches):.2g}% in width," if stretches and np.isfinite(max(stretches)) else ""
    return f"In any cell, a change of {100 * max(drops):.1f} points in coverage{width} would be seen 4 times in 5."


def _sensitivity_without_intervals(pairs: list[tuple[Line, Line]], z: float) -> str:
    scales = [
        z * np.sqrt(1 / old.experiments + 1 / new.experiments)
        for old, new in pairs
        if old.experiments and new.experiments
    ]
    if not scales:
        return ""
    shift = 100 * _visible_drop(0.5, max(scales))
    return f"In any cell, a shift of {shift:.1f}% of the experiments would be seen 4 times in 5."


def _visible_drop(share: float, scale: float) -> float:
    """The d that is `scale` binomial standard deviations, where the variance is that halfway through the drop."""
    drop = 0.5
    for _ in range(20):
        middle = np.clip(max(share, 1 - share) - drop / 2, 0.5, 1)
        drop = min(scale * np.sqrt(middle * (1 - middle)), 1)
    return drop
