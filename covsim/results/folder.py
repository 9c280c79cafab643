"""A study's folder. Files of experiments are written once, atomically, and never changed or deleted."""

import json
import math
import time
import uuid
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

from covsim.results import parquet
from covsim.results.disk import write_atomically
from covsim.results.store import BLOCK, Held, Store
from covsim.runner.piece import Piece

FLUSH_SECONDS = 10.0
FLUSH_ROWS = 10**6


class Folder(Store):
    """Holds new pieces for a few seconds, and then writes them as one file."""

    path: Path

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path
        self.data = path / "experiments"
        self.files: dict[str, parquet.PieceFile] = {}
        self.is_eager = False  # to store often at first, since user code may end the process
        self._waiting: list[Piece] = []
        self._rows = 0
        self._opened = self._flushed = time.monotonic()
        # The list first: a run that is still going writes a file before it lists it.
        listed = self._listed()
        files = sorted(file for file in self.data.glob("*.parquet") if file.is_file())
        self._damaged = [file for file in files if not parquet.is_intact(file)]
        for file in files:
            if file not in self._damaged:
                self._hold(file)
        gone = [self.data / name for name in listed if not (self.data / name).exists()]
        self.problems = [f"{file} is damaged" for file in self._damaged] + [f"{file} is missing" for file in gone]

    def _listed(self) -> list[str]:
        try:
            return [str(name) for name in json.loads((self.data / "files.json").read_bytes())]
        except OSError, ValueError, TypeError:
            return []  # it serves only to name a file that has gone

    def _hold(self, path: Path) -> None:
        file = parquet.PieceFile(path)
        self.files[path.name] = file
        for group, (key, start, stop, names) in enumerate(file.index):
            self.held[key].append(Held(start, stop, partial(file.read, group), names))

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
        write_atomically(self.data / "files.json", json.dumps(list(self.files)), durable=False)

    def add(self, pieces: Iterable[Piece]) -> None:
        for piece in pieces:
            self._waiting.append(replace(piece, key=self.key_for(piece.key)))
            self._rows += math.prod(piece.shape)
        now = time.monotonic()
        patience = min((now - self._opened) / 5, FLUSH_SECONDS) if self.is_eager else FLUSH_SECONDS
        if self._rows >= FLUSH_ROWS or now - self._flushed >= patience:
            self.flush()

    def flush(self) -> None:
        if self._waiting:
            content = parquet.encode(_merged(self._waiting))
            path = self.data / f"{uuid.uuid4().hex[:12]}-{parquet.checksum(content)}.parquet"
            write_atomically(path, content)
            self._waiting = []
            self._rows = 0
            self._hold(path)
            self._list()
        self._flushed = time.monotonic()


def _merged(pieces: list[Piece]) -> list[Piece]:
    """Neighbouring pieces of one key as one, so that the summary has fewer to read."""
    runs: list[list[Piece]] = []
    for piece in sorted(pieces, key=lambda piece: (piece.key, piece.start)):
        run = runs[-1] if runs else []
        follows = run and (run[-1].key, run[-1].stop) == (piece.key, piece.start)
        if follows and (piece.start - run[0].start) * piece.shape[1] < BLOCK:
            run.append(piece)
        else:
            runs.append([piece])
    return [Piece.join(run) for run in runs]
