"""What can go wrong, and how it is put to the user."""

import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

# Warning filters, standard output and the global generators belong to the process. Two threads that each
# saved and restored them would leave them changed.
PROCESS_STATE = threading.RLock()


class InputError(ValueError):
    """A study, option or file that covsim refuses. The command exits with 2."""


class RunError(RuntimeError):
    """A run that could not go on. The command exits with 1."""


class Unsuitable(Exception):
    """A combination of components that makes no sense. It is skipped, with this reason."""


def _letters(name: str) -> str:
    return name.lower().replace("-", "_").replace(" ", "_")


def unknown(what: str, value: object, choices: Iterable[str], fix: str = "") -> InputError:
    """The error for a name that is not among `choices`."""
    valid = sorted(choices)
    parts = [f"Unknown {what} {value!r}."]
    if same := [name for name in valid if _letters(name) == _letters(str(value)) and name != value]:
        return InputError(f"{parts[0]} Did you mean {same[0]!r}?")
    near = get_close_matches(str(value).lower(), valid, n=3, cutoff=0.6)
    if near:
        parts.append(f"Did you mean {' or '.join(map(repr, near))}?")
    if valid:
        parts.append(f"Choose from: {', '.join(valid[:40])}{', ...' if len(valid) > 40 else ''}.")
    return InputError(" ".join([*parts, fix]).strip())


def describe(error: BaseException) -> str:
    """One short line for an exception or a warning."""
    return " ".join(f"{type(error).__name__}: {error}".split())[:300]


@contextmanager
def own_warning_filters() -> Iterator[None]:
    """`warnings.catch_warnings`, for one thread at a time."""
    with PROCESS_STATE, warnings.catch_warnings():
        yield
