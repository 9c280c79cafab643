"""From a column of cells to numbers, in whichever convention the whole column keeps."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

MISSING = {"", "na", "n/a", "nan", "null", "none", "#n/a", "<na>", "."}
_WORDS = {"true": 1.0, "false": 0.0, "inf": np.inf, "+inf": np.inf, "-inf": -np.inf}
_SPACES = " \u00a0\u202f'\u2019"


def _pattern(point: str, groups: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{groups}]\d{{3}})+|[1-9]\d{{0,2}}(?:[{_SPACES}]\d{{3}})+)"
    return re.compile(rf"[+-]?(?:{whole}(?:[{point}]\d*)?|[{point}]\d+)(?:[eE][+-]?\d+)?", re.ASCII)


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_DIGITS_ONLY = {point: str.maketrans({point: ".", **dict.fromkeys(other + _SPACES)}) for point, other in (".,", ",.")}
_PLAIN = re.compile(r"[0-9.eE+\-\n]*")


class Unreadable(Exception):
    def __init__(self, place: int, why: str) -> None:
        self.place, self.why = place, why


class Convention(NamedTuple):
    stated: str | None  # the decimal mark that the user gave
    separator: str
    others: Iterable[Sequence[Any]]  # the other columns, which may settle a doubt


def is_missing(cell: Any) -> bool:
    return cell.strip().casefold() in MISSING if isinstance(cell, str) else cell is None or cell != cell


def _number(cell: Any, point: str) -> float | None:
    if not isinstance(cell, str):
        return np.nan if cell is None else float(cell) if hasattr(cell, "__float__") else None
    text = cell.strip().replace("\N{MINUS SIGN}", "-")
    if _PATTERNS[point].fullmatch(text):
        return float(text.translate(_DIGITS_ONLY[point]))
    return np.nan if text.casefold() in MISSING else _WORDS.get(text.casefold())


def looks_numeric(cells: Sequence[Any]) -> bool:
    """Whether most of the first cells are numbers, or amounts such as "5%": then the rest are mistakes, not labels."""
    given = [cell.strip("%$€£ ") if isinstance(cell, str) else cell for cell in cells[:1000] if not is_missing(cell)]
    return 2 * sum(any(_number(cell, point) is not None for point in ".,") for cell in given) >= max(len(given), 1)


def _shown_by(cells: Sequence[Any]) -> set[str]:
    """The decimal mark of a column that is all numbers with that mark, and not with the other."""
    possible = {point for point in ".," if all(_number(cell, point) is not None for cell in cells)}
    return possible if len(possible) == 1 else set()


def as_numbers(cells: Sequence[Any], convention: Convention) -> NDArray[np.float64]:
    """NaN for a missing value. Raises `Unreadable` for a cell that is no number, or could be two."""
    with suppress(TypeError, ValueError):  # the usual case, at NumPy's speed
        if convention.stated != "," and _PLAIN.fullmatch("\n".join(cells)):
            values = np.array(cells, dtype=float)
            if convention.separator == "," or _shown_by(cells[:100]) == {"."} or not any("." in c for c in cells):
                return values
    readings = {point: [_number(cell, point) for cell in cells] for point in convention.stated or ".,"}
    whole = {point: np.array(values, dtype=float) for point, values in readings.items() if None not in values}
    if not whole:
        place = min(readings.values(), key=lambda reading: reading.count(None)).index(None)
        mixed = any(_number(cells[place], point) is not None for point in ".,")
        raise Unreadable(place, "has another decimal mark than the rest of the column" if mixed else "is not a number")
    first, last = next(iter(whole.values())), next(reversed(whole.values()))
    differing = np.flatnonzero(np.nan_to_num(first) != np.nan_to_num(last)).tolist()
    if not differing:
        return first
    # Every mark is followed by three digits, so it may separate decimals or thousands.
    marked = [str(cells[place]) for place in differing]
    points_only = not any("," in cell for cell in marked)
    # Three decimals throughout are decimals. Beside small whole numbers, "1.280" may well be thousands.
    throughout = len(marked) == sum(not is_missing(cell) for cell in cells)
    shown = {point for column in convention.others for point in _shown_by(column)}
    if points_only and (
        convention.separator == "," or (throughout and convention.separator != ";" and "," not in shown)
    ):
        return whole["."]
    # Another column settles it only if it agrees with the separator: "3.1" beside semicolons may be a date.
    if (
        len(shown) == 1
        and not (points_only and throughout)
        and shown != {{",": ",", ";": "."}.get(convention.separator)}
    ):
        return whole[shown.pop()]
    raise Unreadable(
        int(differing[0]), "could hold decimals or thousands; say which with decimal=point or decimal=comma"
    )
