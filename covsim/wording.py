"""Numbers, labels and lists as people read them."""

import math
import os
import re
from collections.abc import Sequence

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: object) -> str:
    """Without the control characters through which a label could command a terminal."""
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", str(text))


def listed(items: Sequence[str], joint: str = "and") -> str:
    """As in "a, b and c"."""
    if len(items) < 2:
        return "".join(items)
    return f"{', '.join(items[:-1])} {joint} {items[-1]}"


def first_few(items: Sequence[object], most: int) -> str:
    """As in "a, b, ...", with the dots only if there are more."""
    shown = ", ".join(map(str, items[:most]))
    return f"{shown}, ..." if len(items) > most else shown


def shortened(items: Sequence[str], most: int) -> list[str]:
    """At most that many, of which the last may say how many more there are."""
    if len(items) <= most:
        return list(items)
    return [*items[: most - 1], f"{len(items) - most + 1:,} more"]


def counted(count: int, noun: str) -> str:
    """As in "1 row" and "2,000 rows"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def label_text(label: object) -> str:
    """A group's label as people write it: 1, not 1.0."""
    if not isinstance(label, float):
        return str(label)
    short = f"{label:.15g}"
    return short if float(short) == label else repr(float(label))


def relative(path: str | os.PathLike[str]) -> str:
    """A path as short as it can be and still work from the current folder."""
    whole = os.path.abspath(path)
    return os.path.relpath(whole) if whole.startswith(os.getcwd() + os.sep) else whole


def duration(seconds: float) -> str:
    """As in "40 s" and "2.5 h"."""
    for unit, size, least in (("days", 86400, 2), ("h", 3600, 1), ("min", 60, 1)):
        amount = seconds / size
        if amount >= least:
            return f"{amount:.1f} {unit}" if amount < 10 else f"{amount:.0f} {unit}"
    return f"{max(seconds, 1):.0f} s"


def number(value: float, digits: int = 4) -> str:
    """To that many significant digits, or whole if it has more before the point. NaN is empty."""
    if math.isnan(value):
        return ""
    if 10**digits <= abs(value) < 1e9:
        return f"{value:,.0f}"
    return f"{value + 0.0:.{digits}g}"  # adding 0.0 turns -0.0 into 0.0


def with_error(value: float, error: float, scale: float = 1.0) -> str:
    """As in "93.2 (0.3)": the error to one digit, or two if the first is 1, and the value to match."""
    value, error = float(value * scale), float(error * scale)
    if not math.isfinite(value):
        return number(value)
    if not math.isfinite(error) or error <= 1e-9 * abs(value):
        return f"{value:.2f}".removesuffix(".00") if scale == 100 else number(value)
    exponent = math.floor(math.log10(max(abs(value), error)))
    if not -5 < exponent < 9:
        return f"{with_error(value / 10**exponent, error / 10**exponent)}e{exponent}"
    digits = -math.floor(math.log10(error / 1.95))
    value_text, error_text = (f"{round(x, digits) + 0.0:.{max(digits, 0)}f}" for x in (value, error))
    return f"{value_text} ({error_text})"
