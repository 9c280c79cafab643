"""A table's columns of labels, in which two spellings must not pass for two groups, nor two groups for one."""

import re
import unicodedata

import numpy as np
from numpy.typing import NDArray

from covsim.contracts import Column
from covsim.wording import first_few


def numbered(labels: NDArray[np.str_]) -> Column:
    """Labels that are plain numbers become numbers, as they would be in a DataFrame. "007" and "1.10" stay text."""
    distinct, where = np.unique(labels, return_inverse=True)
    plain = r"(-?(0|[1-9]\d*)(\.0|\.\d*[1-9])?)?"
    if all(re.fullmatch(plain, label) and len(re.sub(r"\D", "", label)) <= 15 for label in distinct.tolist()):
        return np.where(distinct == "", "nan", distinct).astype(float)[where]
    return labels


def with_one_form(labels: NDArray[np.str_]) -> NDArray[np.str_]:
    """An accent can be typed as one character or as two, which look the same."""
    if not labels.size or np.ascontiguousarray(labels).view(np.uint32).max() < 128:
        return labels
    distinct, where = np.unique(labels, return_inverse=True)
    return np.array([unicodedata.normalize("NFC", label) for label in distinct.tolist()])[where]


def check_labels(name: str, labels: Column) -> None:
    """Raise `ValueError` for labels that have lost digits, or that are one word typed in two ways."""
    distinct = np.unique(labels).tolist()
    if labels.dtype.kind != "U":
        distinct = [f"{label:.3e}" for label in distinct if abs(label) > 2**53]
    for label in distinct:
        if re.fullmatch(r"\d(\.\d+)?[eE]\+(1[1-9]|[2-9]\d)", label):
            raise ValueError(
                f"column {name!r} has labels such as {label} that have lost their last digits, so that different "
                "ones may have become one. Save or read them as text"
            )
    spellings: dict[str, str] = {}
    for label in distinct:
        word = " ".join(label.split())
        # Genotypes and codes, such as Aa and xQz, differ in case on purpose.
        is_word = bool(re.search(r"[^\W\d_]{3}", word)) and not re.search(r"[a-z][A-Z]|[A-Z]{2}[a-z]", word)
        other = spellings.setdefault(word.casefold() if is_word else word, label)
        if other != label:
            listed = first_few([repr(one) for one in distinct], 8)
            raise ValueError(
                f"column {name!r} has the labels {listed}, of which {other!r} and {label!r} differ only in case or "
                "spacing. Spell them alike, or if they are two, more differently"
            )
