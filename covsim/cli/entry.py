"""How the command starts and ends: errors become one message and an exit status."""

import atexit
import gc
import os
import signal
import sys

from covsim.errors import InputError, RunError
from covsim.wording import printable
lazy from covsim.cli.commands import app


class Interrupted(Exception):
    """Ctrl-C, with what to tell the user."""


def _interrupt(*_: object) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # a second Ctrl-C must not cut short the saving
    raise KeyboardInterrupt


def _leave(message: object, status: int) -> None:
    print(printable(message), file=sys.stderr)
    sys.exit(status)


def main() -> None:
    """Run the command that `sys.argv` names."""
    # Imports make a million objects that all stay; sweeping them, now and at exit, would cost half a second.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)

    # A cluster's queue ends a job with SIGTERM; that too should save what is done.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="covsim")
    except InputError as error:
        _leave(f"Error: {error}", 2)
    except RunError as error:
        _leave(f"Error: {error}", 1)
    except MemoryError:
        _leave("Error: out of memory. What was stored before is safe.", 1)
    except (Interrupted, KeyboardInterrupt) as error:
        _leave(f"Interrupted. {error}".strip(), 130)
    except BrokenPipeError:  # as when piped to `head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
