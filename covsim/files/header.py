"""Finding the header among a file's first rows, and a column in the header."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from covsim.errors import InputError, unknown

HEAD = 100  # rows in which the header is looked for

Score = tuple[int, int]  # how many of the wanted names a row has, and how many names in all


def folded(name: object) -> str:
    """A column's name without the case, spacing and ways of typing an accent that people vary."""
    text = unicodedata.normalize("NFC", str(name).replace("\ufeff", ""))
    return re.sub(r"[\s_]+", " ", text).strip().casefold()


def is_same_name(name: str, wanted: str, is_guess: bool = False) -> bool:
    """Where covsim only guesses at a role, a symbol keeps its case: `b` is a coefficient, and `B` counts resamples."""
    if is_guess and len(wanted) == 1:
        return name.strip() == wanted
    return folded(name) == folded(wanted)


def _score(row: Sequence[str], folded_wanted: Sequence[str]) -> Score:
    """A title may repeat a column's name, but the header has more of them, or more cells."""
    names = [folded(cell) for cell in row if cell.strip()]
    return sum(name in names for name in folded_wanted), len(names)


def header_row(rows: Sequence[Sequence[str]], wanted: Sequence[str]) -> tuple[int, Score]:
    """The place of the likeliest header, and its score."""
    folded_wanted = [folded(name) for name in wanted]
    scores = [_score(row, folded_wanted) for row in rows]
    if not any(found for found, _ in scores):
        # With no name to go by, a row of words beats a wider row of numbers.
        scores = [(0, sum(bool(re.search(r"[^\W\deE_]", cell)) for cell in row)) for row in rows]
    best = max(scores, default=(0, 0))
    return (scores.index(best) if scores else 0), best


def names_in(row: Sequence[str]) -> list[str]:
    """The header's names, up to the last that is not empty."""
    names = [cell.strip() for cell in row]
    return names[: max(place for place, name in enumerate(names) if name) + 1]


def place_of(name: str, header: Sequence[str], path: Path, is_optional: bool = False) -> int | None:
    """The column of that name; None for an optional one that is not there."""
    places = [at for at, other in enumerate(header) if other == name]
    places = places or [at for at, other in enumerate(header) if is_same_name(other, name, is_optional)]
    if len(places) > 1:
        raise InputError(f"{path} has {len(places)} columns called {name!r}. Rename all but one.")
    if not places and not is_optional:
        raise unknown(f"column in {path}:", name, filter(None, header))
    return places[0] if places else None
