"""Delimited text. pyarrow reads each block of lines that is regular, and `csv` the others, saying what is wrong."""

import csv
import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pandas.io.common import get_handle
lazy from pyarrow import csv as arrow_csv

from covsim.errors import InputError
from covsim.files.layout import NO_SEPARATOR, SPACES, Layout, find_layout
from covsim.files.sheet import Choose, Collector, Sheet, check_bytes

BLOCK = 2**23  # bytes
END = 2**18  # bytes at each end of the file, which are read row by row
NEWLINE = ord("\n")


def read_text(path: Path, wanted: Sequence[str], choose: Choose, encoding: str | None, has_decimal: bool) -> Sheet:
    """pandas opens it, and so undoes whatever compression its name shows."""
    with get_handle(path, "rb", compression="infer", is_text=False) as opened:
        stream = opened.handle
        if encoding:
            stream = pa.transcoding_input_stream(pa.PythonFile(stream, mode="r"), encoding, "utf-8")
        blocks = _blocks(stream, path)
        lines = _lines(next(blocks), path)
        lines[:1] = [line.removeprefix("\ufeff") for line in lines[:1]]
        layout = find_layout([line.rstrip("\n").removeprefix("# ") for line in lines], wanted, path, has_decimal)
        reader = _Reader(layout, Collector(layout.header, choose(layout.header), path), blocks)
        reader.read_rows(lines[layout.skipped :])
        for block in blocks:
            if len(block) <= 2 * END or not reader.read_regular(block):
                reader.read_rows(_lines(block, path))
    return reader.sheet()


def _blocks(stream: IO[bytes], path: Path) -> Iterator[memoryview]:
    """Whole lines. The first block and the last are small."""
    rest, size = b"", 0
    while fresh := stream.read(BLOCK if size else 2 * END):
        size += len(fresh)
        check_bytes(size, path)
        data, before = rest + fresh, max(len(rest) + len(fresh) - END, 0)
        cut = data.rfind(b"\n", 0, before) + 1 or data.rfind(b"\r", 0, max(before - 1, 0)) + 1
        if cut >= END // 2 and data[cut - 1 : cut + 1] != b"\r\n":
            yield memoryview(data)[:cut]
            data = data[cut:]
        rest = data
    yield memoryview(rest)


def _lines(block: memoryview, path: Path) -> list[str]:
    text = str(block, "utf-8")
    if "\x00" in text:
        raise InputError(f"{path} is not plain text. If it is UTF-16, say encoding=utf-16.")
    return io.StringIO(text, newline=None).readlines()


class _Reader:
    def __init__(self, layout: Layout, collector: Collector, blocks: Iterator[memoryview]) -> None:
        self.layout = layout
        self.collector = collector
        self.blocks = blocks
        self.path, self.line = collector.path, layout.skipped  # the number of the last line read

    def sheet(self) -> Sheet:
        sheet = self.collector.sheet(self.layout.separator)
        gaps = int(sheet.rows[-1] - self.layout.skipped) - len(sheet.rows) if len(sheet.rows) else 0
        if self.layout.separator == NO_SEPARATOR and gaps:
            sheet.remarks.append(f"{gaps:,} empty line(s) left out, which in one column may be missing values")
        return sheet

    def read_regular(self, block: memoryview) -> bool:
        """Read a block in which each line is one row of the usual width; or else nothing, and say so."""
        if not self._is_plain(block):
            return False
        layout = self.layout
        names = [str(place) for place in range(self.layout.width)]
        used = [names[place] for place in self.collector.places]
        beyond = names[len(layout.header) :]
        try:
            table = arrow_csv.read_csv(
                pa.py_buffer(block),
                arrow_csv.ReadOptions(column_names=names),
                arrow_csv.ParseOptions(delimiter=layout.separator),
                arrow_csv.ConvertOptions(include_columns=used + beyond, column_types=dict.fromkeys(names, pa.string())),
            )
        except pa.ArrowInvalid:
            return False
        # A quotation mark that takes in the next line, and an empty line, both show as a row too few.
        if table.num_rows != np.count_nonzero(np.frombuffer(block, np.uint8) == NEWLINE):
            return False
        if not all(_are_blank(table[name]).all() for name in beyond) or self._has_empty_row(block, table, used):
            return False
        numbers = np.arange(self.line + 1, self.line + 1 + table.num_rows, dtype=np.int32)
        self.collector.add_block(numbers, [table[name] for name in used])
        self.line += table.num_rows
        return True

    def _is_plain(self, block: memoryview) -> bool:
        """Whether pyarrow would split it as `csv` does. It knows no runs of spaces, nor spaces before a quote."""
        data = block.obj
        assert isinstance(data, bytes)
        if self.layout.separator == SPACES and any(run in data for run in (b"  ", b"\t", b"\n ")):
            return False
        if b'"' not in data:
            return True
        last_line = data[data.rfind(b"\n", 0, len(block) - 1) + 1 : len(block)]
        spaced_quote = f'{self.layout.separator} "'.encode()
        return last_line.count(b'"') % 2 == 0 and spaced_quote not in data

    def _has_empty_row(self, block: memoryview, table: pa.Table, used: list[str]) -> bool:
        """A row of bare separators is no row of missing values."""
        unfilled = np.logical_and.reduce([_are_blank(table[name]) for name in used])
        if not np.any(unfilled):
            return False
        ends = np.flatnonzero(np.frombuffer(block, np.uint8) == NEWLINE) + 1
        offsets = pa.py_buffer(np.concatenate([[0], ends]).astype(np.int64))
        lines = pa.Array.from_buffers(pa.large_binary(), len(ends), [None, offsets, pa.py_buffer(block)])
        bare = pc.match_substring_regex(lines.filter(unfilled), rf'^[\s"{self.layout.separator}]*$')
        return bool(pc.any(bare).as_py())

    def read_rows(self, lines: list[str]) -> None:
        """Row by row, and on into the next block where a quoted cell does."""
        separator, named = self.layout.separator, len(self.layout.header)
        taken: list[str] = []  # the lines of the row that is being read

        def feed() -> Iterator[str]:
            some = lines
            while some:
                for line in some:
                    taken.append(line)
                    yield line.replace("\t", " ") if separator == SPACES else line
                some = _lines(next(self.blocks, memoryview(b"")), self.path) if taken else []

        for row in csv.reader(feed(), delimiter=separator, skipinitialspace=True):
            number = self.line + 1
            if len(taken) > 1 and self._takes_in_rows(row, taken[1:]):
                raise InputError(f"{self.path}, row {number}: a quotation mark opens here and takes in the rows below.")
            if named == 1 and taken[0].strip() == '""':  # pandas' missing value
                row = ["NA"]
            self.line += len(taken)
            taken.clear()
            if not "".join(row).strip() or _is_comment(row, named):
                continue
            if len(row) != named:
                self._check_width(row, number)
            self.collector.add_row(number, row)

    def _takes_in_rows(self, row: list[str], further_lines: list[str]) -> bool:
        """Whether a cell of several lines is rather a stray quotation mark, with whole rows after it."""
        separator, named = self.layout.separator, len(self.layout.header)
        are_rows = all(line.count(separator) >= named - 1 for line in further_lines if line.strip())
        return are_rows and (named == 1 or any(separator in part for cell in row for part in cell.split("\n")[1:]))

    def _check_width(self, row: list[str], number: int) -> None:
        """A short row is never padded, which would hide that its cells have slipped a column."""
        named = len(self.layout.header)
        if len(row) < named:
            raise InputError(
                f"{self.path}, row {number} has {len(row)} cells, but the header has {named}. "
                "Fill in the row, or if it is a note, remove it."
            )
        if "".join(row[named:]).strip():
            raise InputError(
                f"{self.path}, row {number}: there are more cells than the header has names. A decimal comma, or "
                "another separator inside a cell, needs quotes around the cell; and row names need a name too."
            )


def _is_comment(row: list[str], named: int) -> bool:
    """A label such as #12, or #N/A, begins a row of the usual width."""
    return row[0].strip() == "#" or (len(row) != named and row[0].startswith("#") and not row[0][1:2].isdigit())


def _are_blank(column: pa.ChunkedArray) -> np.ndarray:
    return pc.or_(pc.equal(pc.binary_length(column), 0), pc.ascii_is_space(column)).to_numpy()
