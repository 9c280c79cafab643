"""One call of user code for each experiment, with its exceptions, warnings, prints and random state contained."""

import os
import random
import re
import sys
import threading
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import Any

import numpy as np

from covsim.contracts import Incidents
from covsim.errors import PROCESS_STATE, RunError, describe
from covsim.usercode.watch import Crashed, TimedOut, Watch, current

RAISED = "raised "  # starts the reason of every failure that is an exception in user code
TIMED_OUT = "timed out"  # likewise, for a call that `timeout` cut short


UNREADABLE = "What it returned cannot be read: "  # stands in for a traceback, which would show only covsim's own code


class Unreadable(Exception):
    """User code returned something of the wrong kind."""


def kind_of_failure(reason: str) -> str:
    """Its words up to the first number, bracket or quotation mark, from which on two of one kind may differ."""
    return re.split(r"""(?<![\w.])-?\d|[(\[{"]|(?<!\w)'""", reason)[0].strip()


def never_works(function: str, experiments: int, traceback: str) -> RunError:
    """The error for user code that failed whenever it was tried."""
    verb = "failed" if traceback.startswith(UNREADABLE) else "raised"
    return RunError(f"The {function} {verb} in all of its first {experiments} experiments.\n{traceback}")


class _Exited(BaseException):
    """Stands in for `os._exit`, which would end the caller's program as if all were well."""


class _GlobalGenerators:
    """Where Python's and NumPy's global generators stood before user code ran."""

    def __init__(self) -> None:
        self.python = random.getstate()
        self.numpy = np.random.get_state(legacy=False)
        self.are_used = False

    def look(self) -> bool:
        states = (np.random.get_state(legacy=False), self.numpy)
        now, before = ([np.asarray(part).tobytes() for part in (*s["state"].values(), s["gauss"])] for s in states)
        self.are_used = self.are_used or now != before or random.getstate() != self.python
        return self.are_used


@contextmanager
def _contained() -> Iterator[tuple[list[warnings.WarningMessage], _GlobalGenerators]]:
    """Record warnings, keep prints off the table's stream, and give the caller's state back."""
    generators = _GlobalGenerators()
    defaults = np.errstate(divide="warn", over="warn", invalid="warn", under="ignore")
    try:
        with warnings.catch_warnings(record=True) as caught, redirect_stdout(sys.stderr), defaults:
            warnings.simplefilter("always")
            yield caught, generators
    except BaseException:
        generators.look()
        raise
    finally:
        if generators.are_used:
            random.setstate(generators.python)
            np.random.set_state(generators.numpy)


def _note_failure(incidents: Incidents, place: int, error: BaseException, reason: str) -> None:
    incidents.failures.setdefault(place, reason)
    incidents.traceback = incidents.traceback or "".join(traceback.format_exception(error))


@contextmanager
def seeded_globals(seed: int) -> Iterator[None]:
    """Seed Python's and NumPy's global generators for this block alone."""
    with PROCESS_STATE:
        python, numpy = random.getstate(), np.random.get_state(legacy=False)
        np.random.seed(seed)
        random.seed(seed)
        try:
            yield
        finally:
            random.setstate(python)
            np.random.set_state(numpy)


@contextmanager
def _without_exit() -> Iterator[None]:
    real, caller = os._exit, (os.getpid(), threading.get_ident())

    def exit_or_raise(status: int) -> None:
        if (os.getpid(), threading.get_ident()) == caller:  # other threads, and forked children, may still exit
            raise _Exited(status)
        real(status)

    os._exit = exit_or_raise  # type: ignore[assignment]
    try:
        yield
    finally:
        os._exit = real


def _attempt(call: Callable[[int], Any], place: int, experiment: int, watch: Watch, incidents: Incidents) -> Any:
    try:
        try:
            watch.begin(experiment)
            return call(place)
        finally:
            watch.end()
    except TimedOut as error:
        _note_failure(incidents, place, error, f"{TIMED_OUT} after {watch.timeout:g} s")
    except MemoryError:
        raise Crashed(watch.call, "ran out of memory") from None
    except _Exited as status:
        raise Crashed(watch.call, f"called os._exit({status})") from None
    except Unreadable as error:
        incidents.failures.setdefault(place, RAISED + describe(TypeError(error)))
        incidents.traceback = incidents.traceback or f"{UNREADABLE}{error}."
    except (Exception, SystemExit) as error:
        _note_failure(incidents, place, error, RAISED + describe(error))
    return None


def call_each(
    call: Callable[[int], Any], seeds: Sequence[int], function: str, experiments: Sequence[int] | None = None
) -> tuple[list[Any], Incidents]:
    """`call(e)` for each place e in a batch, or None where it raised or timed out.

    `function` and `experiments` are the names that a crash is reported by. Code that draws from a global
    generator gets it seeded for each experiment. Seeding costs more than many intervals do, so it starts,
    from the top, only once the code is seen to need it.
    """
    watch = current() or Watch(None, is_read=False)
    with PROCESS_STATE, _without_exit(), _contained() as (caught, generators):
        watch.announce(function)
        experiments = experiments or range(watch.first, watch.first + len(seeds))
        for seeded in (False, True):
            results, incidents = list[Any](), Incidents()
            for place, seed in enumerate(seeds):
                if seeded:
                    np.random.seed(seed)
                    random.seed(seed)
                results.append(_attempt(call, place, experiments[place], watch, incidents))
                if caught:
                    incidents.warnings[place] = describe(caught[0].message)  # type: ignore[arg-type]
                    caught.clear()
                if not seeded and place in (0, len(seeds) - 1) and generators.look():
                    break
            else:
                break
    return results, incidents
