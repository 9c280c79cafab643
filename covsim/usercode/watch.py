"""Knowing which call of user code is under way, so that a crash can be named and a hang cut short.

Each call is written to a memory-mapped file, its trail, which outlives the process that wrote it.
"""

import mmap
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path

from covsim.errors import RunError
from covsim.usercode import watcher
from covsim.usercode.watcher import CALL, CALLER, Call


class TimedOut(BaseException):
    """Not an `Exception`, so that the user's own `except Exception` does not swallow it."""


class Crashed(RunError):
    """User code ended its process, or ran out of memory."""

    def __init__(self, call: Call, how: str) -> None:
        super().__init__(call, how)
        self.call = call
        self.how = how

    def __str__(self) -> str:
        return f"The {self.call.function} {self.how} {self.call.place}."


def _time_out(*_: object) -> None:
    raise TimedOut


class Watch:
    """The trail and the clock of one thread. Nothing is started or written until user code is called."""

    def __init__(self, timeout: float | None, path: Path | None = None, is_read: bool = True) -> None:
        self.timeout = timeout
        self.cell = ""
        self.first = 0  # the number of the first experiment that a population is drawing
        self._is_read = is_read
        self._path = path
        self._trail: mmap.mmap | bytearray | None = None
        self._function = ""
        self._experiment = 0
        self._hung: set[Call] = set()
        self._has_alarm = False
        self._exits = ExitStack()

    @property
    def folder(self) -> Path:
        """Where the trails are. The driver's first use of it starts the watcher."""
        if self._path is None:
            folder = tempfile.mkdtemp(prefix="covsim-")
            self._exits.callback(shutil.rmtree, folder, ignore_errors=True)
            words = [sys.executable, "-I", "-S", watcher.__file__, folder, str(self.timeout or 0)]
            process = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True)
            self._exits.enter_context(process)
            self._exits.callback(process.kill)
            self._path = Path(folder, watcher.OWN_TRAIL)
        return self._path.parent

    def _open(self) -> mmap.mmap | bytearray:
        size = CALL.size + CALLER.size
        if not (self._is_read and self.folder.is_dir()):  # as for a worker on another machine
            return bytearray(size)
        assert self._path
        self._path.write_bytes(bytes(size))
        with self._path.open("r+b") as file:
            trail = self._exits.enter_context(mmap.mmap(file.fileno(), size))
        if self.timeout:
            self._hung = {trace.call for trace in map(watcher.read, self.folder.glob("*.hung")) if trace}
            self._has_alarm = hasattr(signal, "SIGALRM") and threading.current_thread() is threading.main_thread()
        if self._has_alarm:
            self._exits.callback(signal.signal, signal.SIGALRM, signal.signal(signal.SIGALRM, _time_out))
        return trail

    @property
    def call(self) -> Call:
        """The latest call."""
        return Call(self._function, self.cell, self._experiment)

    def announce(self, function: str) -> None:
        """Name the function that the next calls go to."""
        if self._trail is None:
            self._trail = self._open()
        self._function = function.encode()[:200].decode(errors="ignore")
        CALLER.pack_into(self._trail, CALL.size, os.getpid(), self.cell.encode(), self._function.encode())

    def begin(self, experiment: int) -> None:
        """Start the clock of a call. One that had to be killed before is not made again."""
        self._experiment = experiment
        if self._hung and self.call in self._hung:
            raise TimedOut
        self.begin_again()

    def begin_again(self) -> None:
        """Start the clock of a further call in the same experiment."""
        assert self._trail is not None
        CALL.pack_into(self._trail, 0, time.time(), self._experiment)
        if self._has_alarm:
            signal.setitimer(signal.ITIMER_REAL, self.timeout or 0)

    def end(self) -> None:
        """Stop the clock."""
        assert self._trail is not None
        if self._has_alarm:
            signal.setitimer(signal.ITIMER_REAL, 0)
        CALL.pack_into(self._trail, 0, 0.0, 0)


_current: ContextVar[Watch | None] = ContextVar("watch", default=None)


def current() -> Watch | None:
    """The watch of this thread, if it has one."""
    return _current.get()


@contextmanager
def _using(watch: Watch) -> Iterator[Watch]:
    token = _current.set(watch)
    try:
        with watch._exits:
            yield watch
    finally:
        _current.reset(token)


@contextmanager
def watching(timeout: float | None) -> Iterator[Watch]:
    """Watch the user code that runs within this block, unless it is already watched with this timeout."""
    watch = current()
    if watch is not None and timeout in (None, watch.timeout):
        yield watch
    else:
        with _using(Watch(timeout)) as watch:
            yield watch


@contextmanager
def working_on(cell: str, first: int = 0) -> Iterator[None]:
    """Say whose calls these are: a cell's, or those of a population that draws from experiment `first` on."""
    watch = current()
    if watch is None:
        yield
        return
    before = watch.cell, watch.first
    watch.cell = cell[:32]
    watch.first = first
    try:
        yield
    finally:
        watch.cell, watch.first = before


def on_trail[T](function: Callable[..., T], trail: Path, timeout: float | None, *arguments: object) -> T:
    """In a worker: `function(*arguments)`, with its calls of user code written to `trail`."""
    with _using(Watch(timeout, trail)):
        return function(*arguments)
