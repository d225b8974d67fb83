"""results.parquet, which is derived from the `scores.parquet` of the current runs."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

SCHEMA = pa.schema(
    [
        *[(name, pa.string()) for name in ("dataset", "shift")],
        ("severity", pa.float64()),
        ("model", pa.string()),
        ("seed", pa.int64()),
        *[(name, pa.string()) for name in ("selection", "test")],
        ("matched", pa.bool_()),
        ("metric", pa.string()),
        ("value", pa.float64()),
        ("users", pa.int64()),
        *[(name, pa.string()) for name in ("fingerprint", "recipe", "noise", "split", "run")],
    ]
)


def read_run_rows(run_directory: Path, record: Mapping[str, Any]) -> pa.Table:
    """Return one finished run's rows of results.parquet."""
    scores = pq.ParquetFile(run_directory / "scores.parquet").read()
    constants = {**record, "run": run_directory.name}
    columns = [
        scores[column.name].cast(column.type)
        if column.name in scores.column_names
        else pa.repeat(pa.scalar(constants[column.name], column.type), len(scores))
        for column in SCHEMA
    ]
    return pa.table(columns, schema=SCHEMA)


def concatenate_run_rows(tables: Iterable[pa.Table]) -> pa.Table:
    """Return the results of `read_run_rows` as one table, which has `SCHEMA` even if empty."""
    return pa.concat_tables([SCHEMA.empty_table(), *tables]).combine_chunks()


def is_parquet_complete(path: Path) -> bool:
    """Return whether the file exists and has its footer, which is written last."""
    try:
        pq.read_metadata(path)
    except (OSError, ValueError):
        return False
    return True
