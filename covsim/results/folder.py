"""A study's folder. Files of experiments are written once, atomically, and never changed or deleted."""

import json
import os
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from covsim.errors import InputError, RunError
from covsim.results import parquet
from covsim.results.manifest import Damaged, Manifest
from covsim.results.store import BLOCK, Held, Store
from covsim.runner.task import Piece

MANIFEST = "study.json"
MARK = ".covsim"  # says that the folder is ours, and carries the lock
FLUSH_SECONDS = 10.0
FLUSH_ROWS = 10**6


def write_atomically(path: Path, content: Any, durable: bool = True) -> None:
    """A reader sees the old file or the whole new one, whatever happens to this process or the disk."""
    partial_file = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial_file.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial_file.replace(path)
    except OSError as error:
        raise RunError(f"Cannot write {path}: {error.strerror or error}. What was stored before is safe.") from None
    finally:
        with suppress(OSError):
            partial_file.unlink()


@contextmanager
def claim(path: Path, purpose: str = "study") -> Iterator[None]:
    """Hold the folder for one run. It must be new, empty, or one that covsim made for the same purpose."""
    mark = path / f"{MARK}-{purpose}"
    try:
        path.mkdir(parents=True, exist_ok=True)
        others = sorted(entry.name for entry in path.iterdir() if entry.name not in (".DS_Store", "lost+found"))
        if others and not mark.exists() and not (purpose == "study" and _holds_study(path)):
            raise InputError(
                f"{path} holds other files ({', '.join(others[:3])}{', ...' * (len(others) > 3)}), "
                "so covsim will not write there. Give a new or empty folder in out=."
            )
        mark.touch()
        lock = FileLock(path / f"{MARK}.lock")
        lock.acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another covsim run is using {path}. Wait for it, or give another folder in out=.") from None
    except OSError as error:
        raise InputError(f"Cannot use {path} as the output folder: {error.strerror or error}.") from None
    try:
        yield
    finally:
        lock.release()


def _holds_study(path: Path) -> bool:
    """For a folder that was copied without its hidden files."""
    try:
        return (path / MANIFEST).is_file() and bool(Manifest.read(path / MANIFEST))
    except Damaged:
        return False


class Folder(Store):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path, self.data = path, path / "experiments"
        self.problems: list[str] = []  # files that are damaged or gone; their experiments count as missing
        self.names: list[str] = []
        self._waiting: list[Piece] = []
        self._rows, self._flushed = 0, time.monotonic()
        # The list first: a run that is still going writes a file before it lists it.
        listed = self._listed()
        files = sorted(file for file in self.data.glob("*.parquet") if file.is_file())
        self._damaged = [file for file in files if not parquet.is_intact(file)]
        for file in files:
            if file in self._damaged:
                self.problems.append(f"{file} is damaged")
            else:
                self._hold(file)
        self.problems += [f"{self.data / name} is missing" for name in listed if not (self.data / name).exists()]

    def _listed(self) -> list[str]:
        try:
            return [str(name) for name in json.loads((self.data / "files.json").read_bytes())]
        except (OSError, ValueError, TypeError):
            return []  # it serves only to name a file that has gone

    def _hold(self, path: Path) -> None:
        file = parquet.PieceFile(path)
        self.names.append(path.name)
        for group, (key, start, stop, _) in enumerate(file.index):
            self.held[key].append(Held(start, stop, partial(file.read, group)))

    def tidy(self) -> None:
        """Before a run: set damaged files aside, and drop what a killed run left half written."""
        for file in self._damaged:
            file.replace(file.with_suffix(".damaged"))
        for file in self.path.rglob(".*.partial"):
            file.unlink()
        if self.problems:
            self._list()
        self.problems = []

    def _list(self) -> None:
        write_atomically(self.data / "files.json", json.dumps(self.names), durable=False)

    def add(self, pieces: Iterable[Piece]) -> None:
        for piece in pieces:
            self._waiting.append(piece)
            self._rows += piece.low.size
        if self._rows >= FLUSH_ROWS or time.monotonic() - self._flushed >= FLUSH_SECONDS:
            self.flush()

    def flush(self) -> None:
        if self._waiting:
            content = parquet.encode(_merged(self._waiting))
            path = self.data / f"{uuid.uuid4().hex[:12]}-{parquet.checksum(content)}.parquet"
            write_atomically(path, content)
            self._waiting, self._rows = [], 0
            self._hold(path)
            self._list()
        self._flushed = time.monotonic()


def _merged(pieces: list[Piece]) -> list[Piece]:
    """Neighbouring pieces of one key as one, so that the summary has fewer to read."""
    runs: list[list[Piece]] = []
    for piece in sorted(pieces, key=lambda piece: (piece.key, piece.start)):
        run = runs[-1] if runs else []
        follows = run and (run[-1].key, run[-1].stop) == (piece.key, piece.start)
        if follows and (piece.start - run[0].start) * piece.low.shape[1] < BLOCK:
            run.append(piece)
        else:
            runs.append([piece])
    return [Piece.join(run) for run in runs]
