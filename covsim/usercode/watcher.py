"""A small process that reads the trails which user code leaves, and speaks when that code no longer can.

It runs as a script, and imports the standard library alone, so that it starts in a few milliseconds.
"""

import os
import shutil
import signal
import struct
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

CALL = struct.Struct("dq")  # when the call began, or 0 between calls; its experiment
CALLER = struct.Struct("q32s200s")  # the process; the key of the cell; the function
OWN_TRAIL = "driver.trail"
GRACE = 2.0  # seconds past the timeout, after which code that cannot be interrupted is killed
PATIENCE = 10.0  # seconds of one call, after which the user is told of it


class Call(NamedTuple):
    """One call of user code. `cell` is empty while a study is being prepared."""

    function: str
    cell: str
    experiment: int

    @property
    def place(self) -> str:
        """When it was made, in words."""
        return f"in experiment {self.experiment}" if self.cell else "while the study was being prepared"


class Trace(NamedTuple):
    """A call that had not returned when its trail was read."""

    call: Call
    began: float
    process: int


def read(path: Path) -> Trace | None:
    """The call that a trail shows, if it shows one."""
    try:
        content = path.read_bytes()
        began, experiment = CALL.unpack_from(content)
        process, cell, function = CALLER.unpack_from(content, CALL.size)
    except OSError, struct.error:
        return None
    call = Call(function.rstrip(b"\0").decode(errors="ignore"), cell.rstrip(b"\0").decode(), experiment)
    return Trace(call, began, process) if began else None


def _look(path: Path, timeout: float, told: set[str]) -> None:
    trace = read(path)
    if trace is None:
        return
    call, seconds = trace.call, time.time() - trace.began
    if timeout and path.name != OWN_TRAIL:
        if seconds > timeout + GRACE:
            with suppress(OSError):
                path.replace(path.with_name(f"{path.stem}-{trace.process}.hung"))
                os.kill(trace.process, getattr(signal, "SIGKILL", signal.SIGTERM))
    elif seconds > PATIENCE + timeout and call.function not in told:
        told.add(call.function)
        advice = "It cannot be interrupted." if timeout else "If it hangs, timeout=SECONDS makes that a failure."
        print(f"The {call.function} has not returned for {seconds:.0f} s, {call.place}. {advice}", file=sys.stderr)


def main(folder: Path, timeout: float) -> None:
    """Watch until standard input closes. A driver that ends in good order kills this process first."""
    driver_ended, told = threading.Event(), set[str]()

    def wait_for_driver() -> None:
        sys.stdin.read()
        driver_ended.set()

    threading.Thread(target=wait_for_driver, daemon=True).start()
    while not driver_ended.wait(0.25):
        for path in folder.glob("*.trail"):
            _look(path, timeout, told)
    if trace := read(folder / OWN_TRAIL):
        print(f"Error: the process ended within the {trace.call.function}, {trace.call.place}.", file=sys.stderr)
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]))
