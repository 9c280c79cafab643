"""Formats that store each column's type: Parquet, Stata and SAS. Their columns are taken as a DataFrame's are."""

from collections import deque
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
lazy import pyarrow.parquet as pq

from covsim.errors import InputError
from covsim.files.sheet import BATCH, LAST, Choose, Sheet, check_rows


def _sheet(header: list[str], columns: dict[int, pd.Series], last: Iterable[pd.DataFrame], count: int) -> Sheet:
    parts = [part.tail(LAST).astype(object) for part in last]
    rows = pd.concat(parts).tail(LAST).to_numpy().tolist() if parts else []
    texts = [["" if np.ndim(cell) or pd.isna(cell) else str(cell).strip() for cell in row] for row in rows]
    ends = dict(enumerate(texts, count - len(texts)))
    return Sheet(header, dict(columns), np.arange(1, count + 1, dtype=np.int32), ends)


def _frame(table: pa.Table | pa.RecordBatch) -> pd.DataFrame:
    return table.to_pandas(ignore_metadata=True, integer_object_nulls=True)


def read_parquet(path: Path, choose: Choose) -> Sheet:
    """Only the columns that are used are read."""
    with pq.ParquetFile(path) as file:
        check_rows(file.metadata.num_rows, path)
        fields = file.schema_arrow.names
        described = file.schema_arrow.pandas_metadata or {}
        # Parquet itself keeps only categories of text.
        categorical = {one["field_name"] for one in described.get("columns", []) if one["pandas_type"] == "categorical"}
        header = ["" if name.startswith("__index_level_") else name for name in fields]
        # pandas stores an index of evenly spaced numbers as a description alone.
        ranges = [one for one in described.get("index_columns", []) if isinstance(one, dict) and one["name"]]
        header += [str(one["name"]) for one in ranges]
        columns = {}
        for place in choose(header):
            if place < len(fields):
                column = _frame(file.read([fields[place]])).iloc[:, 0]
                columns[place] = column.astype("category") if fields[place] in categorical else column
            else:
                columns[place] = pd.Series(range(*(ranges[0][part] for part in ("start", "stop", "step"))))
        groups = range(file.num_row_groups)[-1:]
        last = deque(file.iter_batches(LAST, groups), maxlen=2) if groups else ()
        return _sheet(header, columns, map(_frame, last), file.metadata.num_rows)


def read_stata_or_sas(path: Path, suffix: str, choose: Choose, encoding: str | None) -> Sheet:
    """pandas reads all columns of these."""
    if suffix == ".dta":
        # At once: read in parts, each would have categories of its own.
        parts = [pd.read_stata(path, order_categoricals=False)]
    else:
        kind = "xport" if suffix == ".xpt" else "sas7bdat"
        with pd.read_sas(path, format=kind, encoding=encoding or "utf-8", chunksize=BATCH) as reader:
            parts = list(reader)
    if not parts:
        raise InputError(f"{path} has no rows.")
    count, header = sum(map(len, parts)), [str(name) for name in parts[0]]
    check_rows(count, path)
    columns = {place: pd.concat([part.iloc[:, place] for part in parts]) for place in choose(header)}
    return _sheet(header, columns, parts[-2:], count)
