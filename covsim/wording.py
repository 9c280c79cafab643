"""Numbers and labels as people read them."""

import math
import re
from typing import Any

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: Any) -> str:
    """Without the control characters through which a label could command a terminal."""
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", str(text))


def duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= size * (2 if unit == "days" else 1):
            return f"{seconds / size:.{1 if seconds < 10 * size else 0}f} {unit}"
    return f"{max(seconds, 1):.0f} s"


def number(value: float, digits: int = 4) -> str:
    if math.isnan(value):
        return ""
    return f"{value:,.0f}" if 10**digits <= abs(value) < 1e9 else f"{value + 0.0:.{digits}g}"


def with_error(value: float, error: float, scale: float = 1.0) -> str:
    """As in "93.2 (0.3)": the error to one digit, or two if the first is 1, and the value to match."""
    value, error = value * scale, error * scale
    if not (math.isfinite(value) and math.isfinite(error)) or error <= 1e-9 * abs(value):
        return f"{value:.2f}".removesuffix(".00") if scale == 100 and math.isfinite(value) else number(value)
    place = math.floor(math.log10(error / 1.95))
    size = math.floor(math.log10(max(abs(value), error)))
    if -5 < size < 9:
        return " (".join(f"{round(x, -place) + 0.0:.{max(-place, 0)}f}" for x in (value, error)) + ")"
    return f"{with_error(value / 10**size, error / 10**size)}e{size}"
