"""Columns of numbers as text. Each has one number of decimals, and no mark for thousands, so it suits CSV too."""

import math
import statistics
from collections.abc import Iterable, Sequence

from covsim.wording import with_error

MOST_DECIMALS = 8
EXTRA_DECIMALS = 3  # that the finest number may add to those which the usual one needs
LARGEST = 1e9  # from which a number gets an exponent


def _decimals_for(size: float, digits: int = 1) -> int:
    """That show so many digits of it."""
    return digits - 1 - math.floor(math.log10(size * 1.05))


def _shared(needs: Iterable[int]) -> int:
    needs = [max(need, 0) for need in needs] or [0]
    return min(max(needs), statistics.median_high(needs) + EXTRA_DECIMALS)


def _fixed(value: float, decimals: int) -> str:
    return "" if math.isnan(value) else f"{round(value, decimals) + 0.0:.{decimals}f}"  # adding 0.0 turns -0.0 into 0.0


def _is_out_of_scale(value: float, decimals: int) -> bool:
    return math.isfinite(value) and (abs(value) >= LARGEST or (decimals > MOST_DECIMALS and 0 < abs(value) < 1e-4))


def plain(values: Sequence[float], digits: int = 4, scales: Sequence[float] | None = None) -> list[str]:
    """To that many digits of each value, or of its scale; with fewer if the rest are all zeros."""
    sizes = [abs(size) for size in (values if scales is None else scales) if 0 < abs(size) < math.inf]
    decimals = _shared(_decimals_for(size, digits) for size in sizes)
    finite = [round(value, decimals) for value in values if math.isfinite(value)]
    while decimals and scales is None and all(round(value, decimals - 1) == value for value in finite):
        decimals -= 1
    return [f"{x:.{digits}g}" if _is_out_of_scale(x, decimals) else _fixed(x, decimals) for x in values]


def with_errors(values: Sequence[float], errors: Sequence[float], scales: Sequence[float] | None = None) -> list[str]:
    """As in "1.52 (0.03)". A value without an error has none in brackets, and is as precise as `plain` has it."""
    pairs = [
        (value, error if 1e-12 * abs(value) < error < math.inf else 0)
        for value, error in zip(values, errors, strict=True)
    ]
    needs = [_decimals_for(error) for value, error in pairs if error and math.isfinite(value)]
    if not needs:
        return plain(values) if scales is None else plain(values, 3, scales)
    sizes = (
        abs(size) for size, (_, error) in zip(values if scales is None else scales, pairs, strict=True) if not error
    )
    decimals = _shared([*needs, *(_decimals_for(size, 3) for size in sizes if 1e-12 < size < math.inf)])

    def text(value: float, error: float) -> str:
        would_vanish = 0 < max(abs(value) / 10, error) < 10.0**-decimals / 2
        if would_vanish or _is_out_of_scale(value, decimals):
            return with_error(value, error) if error else f"{value:.3g}"
        return _fixed(value, decimals) + (f" ({_fixed(error, decimals)})" if error and math.isfinite(value) else "")

    return [text(*pair) for pair in pairs]


def percentages(shares: Sequence[float], errors: Sequence[float] | None = None) -> list[str]:
    """To one decimal; or to two if they are exact, or their usual error would not show in one."""
    known = [] if errors is None else [100 * error for error in errors if 0 < error < math.inf]
    decimals = 1 if errors is None or (known and statistics.median(known) >= 0.05) else 2
    texts = [f"{100 * x:.3g}" if _is_out_of_scale(100 * x, 0) else _fixed(100 * x, decimals) for x in shares]
    if not known or errors is None:
        return texts
    with_them = zip(texts, errors, strict=True)
    return [
        f"{text} ({_fixed(100 * error, decimals)})" if text and math.isfinite(error) else text
        for text, error in with_them
    ]
