"""The file format: one row for each experiment and term, one row group for each piece."""

import json
import math
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from covsim.results.manifest import FORMAT, check_format, library_versions
from covsim.runner.piece import Piece


def encode(pieces: Sequence[Piece]) -> memoryview:
    """The file's bytes. It has a column for each outcome, and its footer lists those that each row group fills."""
    index = [[piece.key, piece.start, piece.stop, list(piece.outcomes)] for piece in pieces]
    footer = {"format": FORMAT, "versions": library_versions(), "pieces": index}
    is_text = {name: values.dtype.kind == "O" for piece in pieces for name, values in piece.outcomes.items()}
    kinds = {name: pa.string() if is_text[name] else pa.float64() for name in is_text}
    schema = pa.schema(list(kinds.items()), {"covsim": json.dumps(footer)})
    sink = pa.BufferOutputStream()
    texts = [name for name in is_text if is_text[name]]
    # Random floats do not compress, and trying would cost more than computing a cheap interval does.
    with pq.ParquetWriter(sink, schema, compression="none", use_dictionary=texts, write_statistics=False) as writer:
        for piece in pieces:
            rows = math.prod(piece.shape)
            columns = [
                pa.array(piece[name].ravel(), kind) if name in piece else pa.nulls(rows, kind)
                for name, kind in kinds.items()
            ]
            writer.write_table(pa.Table.from_arrays(columns, schema=schema), row_group_size=rows)
    return memoryview(sink.getvalue())


def checksum(content: memoryview) -> str:
    """Its CRC-32, which ends a file's name."""
    return f"{zlib.crc32(content):08x}"


def is_intact(path: Path) -> bool:
    """Whether the content has the checksum that ends the file's name."""
    total = 0
    with path.open("rb") as file:
        while block := file.read(2**20):
            total = zlib.crc32(block, total)
    return path.stem.endswith(f"{total:08x}")


class PieceFile:
    """A file whose footer has been read."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.metadata = pq.read_metadata(path)
        footer = json.loads(self.metadata.metadata[b"covsim"])
        check_format(footer["format"], path)
        self.index: list[tuple[str, int, int, list[str]]] = footer["pieces"]
        self.versions: dict[str, str] | None = footer.get("versions")  # format 1 has them in the manifest alone

    def read(self, group: int) -> Piece:
        """One row group."""
        key, start, stop, names = self.index[group]
        with pq.ParquetFile(self.path, metadata=self.metadata, pre_buffer=False) as file:
            table = file.read_row_group(group, names, use_threads=False)
        arrays = {name: np.asarray(table.column(name).to_numpy()).reshape(stop - start, -1) for name in names}
        return Piece(key, start, arrays)
