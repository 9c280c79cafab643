"""How the command starts and ends: errors become one message and an exit status."""

import atexit
import gc
import os
import re
import signal
import sys

from covsim.errors import InputError, RunError
from covsim.wording import printable
lazy from covsim.cli.commands import app

OWN_OPTIONS = ("-h", "--help", "--version", "-m", "--multirun")


class Interrupted(Exception):
    """Ctrl-C, with what to tell the user."""


def _interrupt(*_: object) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # a second Ctrl-C must not cut short the saving
    raise KeyboardInterrupt


def _leave(message: object, status: int) -> None:
    print(printable(message), file=sys.stderr)
    sys.exit(status)


def as_overrides(words: list[str]) -> list[str]:
    """With `--n 25` and `--n=25`, as other programs take them, turned into `n=25`."""
    turned: list[str] = []
    rest = iter(words)
    for word in rest:
        option = re.fullmatch(r"--?([A-Za-z][\w.-]*)(=.*)?", word, re.DOTALL)
        if not option or word in OWN_OPTIONS:
            turned.append(word)
            continue
        key = option[1].replace("-", "_")
        value = option[2][1:] if option[2] else next(rest, None)
        if not option[2] and (value is None or value.startswith("--") or re.match(r"[\w.]+=", value)):
            raise InputError(f"{word} needs a value. Write {key}=VALUE, as in {key}=true.")
        turned.append(f"{key}={value}")
    return turned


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
        app(as_overrides(sys.argv[1:]), prog_name="covsim")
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
