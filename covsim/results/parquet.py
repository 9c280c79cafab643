"""The file format: one row for each experiment and term, one row group for each piece."""

import json
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from covsim.results.manifest import FORMAT, check_format, library_versions
from covsim.runner.piece import ARRAYS, TEXTS, Piece

SCHEMA = pa.schema([(name, pa.string() if name in TEXTS else pa.float64()) for name in ARRAYS])


def encode(pieces: Sequence[Piece]) -> Any:
    """The file's bytes. Its footer lists each row group's key, experiments and filled columns."""
    index = [[p.key, p.start, p.stop, [k for k, v in p.arrays().items() if v is not None]] for p in pieces]
    footer = {"format": FORMAT, "versions": library_versions(), "pieces": index}
    schema = SCHEMA.with_metadata({"covsim": json.dumps(footer)})
    sink = pa.BufferOutputStream()
    # Random floats do not compress, and trying would cost more than computing a cheap interval does.
    options = {"compression": "none", "use_dictionary": list(TEXTS), "write_statistics": False}
    with pq.ParquetWriter(sink, schema, **options) as writer:
        for piece in pieces:
            rows = piece.low.size
            arrays = zip(piece.arrays().values(), SCHEMA.types, strict=True)
            columns = [pa.nulls(rows, kind) if x is None else pa.array(x.ravel(), kind) for x, kind in arrays]
            writer.write_table(pa.Table.from_arrays(columns, schema=schema), row_group_size=rows)
    return sink.getvalue()


def checksum(content: Any) -> str:
    return f"{zlib.crc32(content):08x}"


def is_intact(path: Path) -> bool:
    """Whether the content has the checksum that ends the file's name."""
    total = 0
    with path.open("rb") as file:
        while block := file.read(2**20):
            total = zlib.crc32(block, total)
    return path.stem.endswith(f"{total:08x}")


class PieceFile:
    def __init__(self, path: Path) -> None:
        self.path, self.metadata = path, pq.read_metadata(path)
        footer = json.loads(self.metadata.metadata[b"covsim"])
        check_format(footer["format"], path)
        self.index: list[tuple[str, int, int, list[str]]] = footer["pieces"]
        self.versions: dict[str, str] | None = footer.get("versions")  # format 1 has them in the manifest alone

    def read(self, group: int) -> Piece:
        key, start, stop, names = self.index[group]
        with pq.ParquetFile(self.path, metadata=self.metadata, pre_buffer=False) as file:
            table = file.read_row_group(group, names, use_threads=False)
        arrays = {name: np.asarray(table[name].to_numpy()).reshape(stop - start, -1) for name in names}
        return Piece(key, start, **arrays)
