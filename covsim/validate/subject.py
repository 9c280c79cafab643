"""The function under test and covsim's own method, as entries of a study."""

from covsim.errors import InputError
from covsim.study import entries
from covsim.study.config import anchored_here
from covsim.study.entries import Entry

SUBJECT = "yours"
REFERENCE = "reference"


def entry_of(method: object) -> tuple[str, Entry]:
    """The name and the entry of one method, given in any way that a study accepts."""
    chosen = entries.select("method", anchored_here(method, "method"), {})
    if len(chosen) != 1:
        raise InputError(f"Give one method, not {len(chosen)}.")
    ((name, entry),) = chosen.items()
    return name, entries.with_target("method", name, entry)
