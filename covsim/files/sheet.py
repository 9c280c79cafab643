"""What every reader gives: the columns that are used, in full, and whole rows from the file's two ends."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from covsim.contracts import Mask
from covsim.errors import InputError
from covsim.files.header import HEAD

MOST_BYTES = 2**30
MOST_ROWS = 10**7
LAST = 2000  # rows at the end that are kept whole, since totals stand there
BATCH = 2**16  # rows that are held as Python objects at once

Choose = Callable[[list[str]], list[int]]  # from a header to the places of the columns that are used


class Cells(NamedTuple):
    """A column as text. `is_number` marks the cells that a workbook stores as numbers, which have a decimal point."""

    text: pa.ChunkedArray
    is_number: Mask | None = None


@dataclass
class Sheet:
    """A table under its header. A format that stores each column's type gives a Series."""

    header: list[str]
    columns: dict[int, Cells | pd.Series]  # by place in the header
    rows: NDArray[np.int32]  # their numbers, as an editor shows them
    ends: dict[int, list[str]]  # the first and the last rows, with all their cells, by place among `rows`
    separator: str = ""  # empty where the file stores numbers as numbers
    remarks: list[str] = field(default_factory=list)


def check_bytes(size: int, path: Path) -> None:
    """Refuse a file that is over the limit."""
    if size > MOST_BYTES:
        raise InputError(f"{path} holds more than the limit of {MOST_BYTES // 2**20:,} MB.")


def check_rows(count: int, path: Path) -> None:
    """Refuse a table that is over the limit."""
    if count > MOST_ROWS:
        raise InputError(f"{path} has more than the limit of {MOST_ROWS:,} rows.")


class Collector:
    """Gathers the used columns of a table that comes row by row, or in blocks."""

    def __init__(self, header: list[str], places: list[int], path: Path) -> None:
        self.header = header
        self.places = places
        self.path = path
        self.count = 0
        self._chunks: dict[int, list[pa.Array]] = {place: [] for place in places}
        self._numbers: list[NDArray[np.int32]] = []
        self._waiting: list[Sequence[str]] = []
        self._waiting_numbers: list[int] = []
        self._first: list[tuple[int, Sequence[str]]] = []
        self._last: deque[tuple[int, Sequence[str]]] = deque(maxlen=LAST)

    def add_row(self, number: int, row: Sequence[str]) -> None:
        """`row` has a cell for each name of the header."""
        kept_whole = self._first if self.count < HEAD else self._last
        kept_whole.append((self.count, row))
        self._waiting.append(row)
        self._waiting_numbers.append(number)
        self.count += 1
        if len(self._waiting) * len(self.header) >= 8 * BATCH:
            self._pack()

    def add_block(self, numbers: NDArray[np.int32], columns: Sequence[pa.ChunkedArray]) -> None:
        """`columns` are those at `places`."""
        self._pack()
        for place, column in zip(self.places, columns, strict=True):
            self._chunks[place] += column.chunks
        self._numbers.append(numbers)
        self.count += len(numbers)

    def _pack(self) -> None:
        check_rows(self.count, self.path)
        if self._waiting:
            for place, chunks in self._chunks.items():
                chunks.append(pa.array([row[place] for row in self._waiting], pa.string()))
            self._numbers.append(np.array(self._waiting_numbers, dtype=np.int32))
            self._waiting = []
            self._waiting_numbers = []

    def sheet(self, separator: str = "") -> Sheet:
        """All that has been gathered."""
        self._pack()
        columns = {place: Cells(pa.chunked_array(chunks, pa.string())) for place, chunks in self._chunks.items()}
        ends = {at: [cell.strip() for cell in row[: len(self.header)]] for at, row in (*self._first, *self._last)}
        numbers = np.concatenate([np.empty(0, np.int32), *self._numbers])
        return Sheet(self.header, dict(columns), numbers, ends, separator)
