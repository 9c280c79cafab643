"""How many calls of each statistic a job expects; and starting the job again if compiled code proves wrong."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

Calls = Mapping[str, float]  # by the statistic's title. One that is not listed is never compiled

_calls: ContextVar[Calls | None] = ContextVar("calls", default=None)
_distrusted: ContextVar[set[str] | None] = ContextVar("distrusted", default=None)


class Miscompiled(Exception):
    """The compiled statistic of this title gave another value than the plain call."""

    def __init__(self, title: str) -> None:
        super().__init__(title)
        self.title = title


def expected() -> Calls:
    """In the block of `expecting` that is under way."""
    return _calls.get() or {}


def distrusted() -> set[str]:
    """The titles for which the present job has started again."""
    return set(_distrusted.get() or ())


@contextmanager
def expecting(calls: Calls, but: Collection[str] = ()) -> Iterator[None]:
    """Within this block, these statistics are compiled if so many calls repay it."""
    token = _calls.set({title: calls[title] for title in calls.keys() - {*but, *distrusted()}})
    try:
        yield
    finally:
        _calls.reset(token)


def on_worker[T](function: Callable[..., T], calls: Calls, *arguments: object) -> T:
    """`function(*arguments)`, expecting that worker's share of the calls."""
    with expecting(calls):
        return function(*arguments)


def never_miscompiled[T](job: Callable[[], T]) -> T:
    """Do the job, and again from the top whenever a statistic is `Miscompiled` in it, or in a job within it."""
    titles = _distrusted.get()
    titles = set() if titles is None else titles
    token = _distrusted.set(titles)
    try:
        while True:
            before = len(titles)
            try:
                result = job()
            except Miscompiled as error:
                titles.add(error.title)
            if len(titles) == before:
                return result
    finally:
        _distrusted.reset(token)
