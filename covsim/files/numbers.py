"""From a column of cells to numbers, in whichever convention the whole column keeps."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from covsim.contracts import Floats, Mask
from covsim.files.sheet import Cells

MISSING = ["", "na", "n/a", "nan", "null", "none", "#n/a", "<na>", "."]
_WORDS = {"true": 1.0, "false": 0.0, "inf": np.inf, "+inf": np.inf, "-inf": -np.inf}
_SPACES = " \u00a0\u202f'\u2019"
_CURRENCY = r"[A-Z]{0,3}\p{Sc}"  # as in $, US$ and R$
_AMOUNT = rf"^([+-]?){_CURRENCY}[{_SPACES}]*|[{_SPACES}]*{_CURRENCY}$"


def _pattern(point: str, groups: str) -> str:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{groups}]\d{{3}})+|[1-9]\d{{0,2}}(?:[{_SPACES}]\d{{3}})+)"
    return rf"^[+-]?(?:{whole}(?:[{point}]\d*)?|[{point}]\d+)(?:[eE][+-]?\d+)?$"


_OTHER = {".": ",", ",": "."}
_PATTERNS = {point: _pattern(point, other) for point, other in _OTHER.items()}


class Unreadable(Exception):
    """The cell at `place` is no number, or could be two."""

    def __init__(self, place: int, why: str) -> None:
        self.place = place
        self.why = why


class NumberFormat(NamedTuple):
    """All that may tell a decimal mark from a thousands mark."""

    stated: str | None  # the decimal mark that the user gave
    separator: str
    others: Iterable[Sequence[str]]  # some cells of the other columns, which may settle a doubt


def _mask(flags: pa.ChunkedArray) -> Mask:
    return flags.to_numpy()


def _as_floats(text: pa.ChunkedArray, where: pa.ChunkedArray) -> Floats:
    """NaN outside `where`."""
    return np.array(pc.cast(pc.if_else(where, text, None), pa.float64()).to_numpy())


class _Column:
    """Cells without their padding, and without a currency sign that all of them share."""

    def __init__(self, cells: Cells) -> None:
        self.text = pc.replace_substring(pc.utf8_trim_whitespace(cells.text), "\N{MINUS SIGN}", "-")
        lower = pc.utf8_lower(self.text)
        self.is_missing = _mask(pc.is_in(lower, pa.array(MISSING)))
        self.word = pc.fill_null(pc.index_in(lower, pa.array(list(_WORDS))), -1).to_numpy()
        self.is_stored = np.zeros(len(self.text), bool) if cells.is_number is None else cells.is_number
        self.is_written = ~(self.is_missing | self.is_stored | (self.word >= 0))
        written = self.text.filter(self.is_written)
        if len(written) and pc.match_substring_regex(written[:1], _AMOUNT)[0].as_py():
            signs = pc.unique(pc.extract_regex(written, rf"(?P<sign>{_CURRENCY})").combine_chunks().field("sign"))
            if len(signs) == 1:
                self.text = pc.replace_substring_regex(self.text, _AMOUNT, r"\1")

    def are_unreadable(self, point: str) -> Mask:
        return self.is_written & ~_mask(pc.match_substring_regex(self.text, _PATTERNS[point]))

    def values(self, point: str) -> Floats:
        digits = self.text
        for mark in _OTHER[point] + _SPACES:
            digits = pc.replace_substring(digits, mark, "")
        digits = pc.if_else(self.is_stored, self.text, pc.replace_substring(digits, ",", "."))
        values = _as_floats(digits, pa.array((self.is_written | self.is_stored) & ~self.is_missing))
        values[self.word >= 0] = np.array(list(_WORDS.values()))[self.word[self.word >= 0]]
        return values


def _cells(texts: Sequence[str]) -> Cells:
    return Cells(pa.chunked_array([texts], pa.string()))


def looks_numeric(cells: Cells) -> bool:
    """Whether most of the first cells are numbers, or amounts such as "5%": then the rest are mistakes, not labels."""
    column = _Column(Cells(pc.replace_substring_regex(cells.text[:1000], rf"%|{_CURRENCY}", "")))
    numbers = ~column.is_missing & ~(column.are_unreadable(".") & column.are_unreadable(","))
    return bool(2 * numbers.sum() >= max(int((~column.is_missing).sum()), 1))


def _shown_by(cells: Cells) -> set[str]:
    """The decimal mark of a column that is all numbers with that mark, and not with the other."""
    column = _Column(cells)
    possible = {point for point in ".," if not column.are_unreadable(point).any()}
    return possible if len(possible) == 1 else set()


def _plain(text: pa.ChunkedArray) -> Floats | None:
    """The usual case, at pyarrow's speed: bare numbers with a point, and perhaps gaps."""
    with suppress(pa.ArrowInvalid):
        return pc.cast(text, pa.float64()).to_numpy()
    with suppress(pa.ArrowInvalid):
        return _as_floats(text, pc.invert(pc.is_in(text, pa.array(["", "NA"]))))
    return None


def as_numbers(cells: Cells, convention: NumberFormat) -> Floats:
    """NaN for a missing value. Raises `Unreadable` for a cell that is no number, or could be two."""
    if convention.stated != "," and (values := _plain(cells.text)) is not None:
        if convention.separator == "," or _shown_by(Cells(cells.text[:100])) == {"."}:
            return values
        if not pc.any(pc.match_substring(cells.text, ".")).as_py():
            return values
    column = _Column(cells)
    unreadable = {point: column.are_unreadable(point) for point in convention.stated or ".,"}
    whole = {point: column.values(point) for point, mask in unreadable.items() if not mask.any()}
    if not whole:
        place = int(min(unreadable.values(), key=np.count_nonzero).argmax())
        mixed = not all(column.are_unreadable(point)[place] for point in ".,")
        raise Unreadable(place, "has another decimal mark than the rest of the column" if mixed else "is not a number")
    first, last = next(iter(whole.values())), next(reversed(whole.values()))
    differs = np.nan_to_num(first) != np.nan_to_num(last)
    return whole[_settle_doubt(column, differs, convention)] if differs.any() else first


def _settle_doubt(column: _Column, differs: Mask, convention: NumberFormat) -> str:
    """Every mark is followed by three digits, so it may separate decimals or thousands."""
    points_only = not pc.any(pc.match_substring(column.text.filter(differs), ",")).as_py()
    # Three decimals throughout are decimals. Beside small whole numbers, "1.280" may well be thousands.
    throughout = differs.sum() == (~column.is_missing).sum()
    shown = {point for other in convention.others for point in _shown_by(_cells(other))}
    nothing_speaks_against = throughout and convention.separator != ";" and "," not in shown
    if points_only and (convention.separator == "," or nothing_speaks_against):
        return "."
    # Another column settles it only if it agrees with the separator: "3.1" beside semicolons may be a date.
    disagreeing = {",": ",", ";": "."}.get(convention.separator)
    if len(shown) == 1 and not (points_only and throughout) and shown != {disagreeing}:
        return shown.pop()
    raise Unreadable(
        int(differs.argmax()), "could hold decimals or thousands; say which with decimal=point or decimal=comma"
    )
