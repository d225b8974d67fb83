"""A common table interface to delimited text, JSON Lines, Parquet and data frames."""

import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ...common.arrays import BoolArray
from ...common.errors import ShiftrecError
from .column_names import Schema, match_column_names, normalize_column_name
from .delimited import SAMPLE_LINE_COUNT, Int32Array, Records, read_records
from .file_format import FileFormat
from .file_names import has_binary_suffix
from .json_lines import read_json_lines
from .streams import check_memory, open_text

logger = logging.getLogger(__name__)

Source: TypeAlias = Path | pd.DataFrame
HEADER_SEARCH_ROW_COUNT = 20
MIN_NUMERIC_ROW_COUNT = 2
"""The numeric rows required to infer a header from a row of words when `columns` is positional."""
MIN_BYTES_PER_ROW = 40
PLACEHOLDER_CONTENT = r"\s*(<!doctype|<html|<head|<\?xml|version https://git-lfs)"
ROW_HINT = "Correct or remove that row."


@dataclass(frozen=True, eq=False)
class Table:
    """Lazily loaded columns, with the source locations that error messages report."""

    source_name: str
    column_count: int
    header: Sequence[str] | None
    get_column: Callable[[int], pa.ChunkedArray]
    """Loads the column at an index."""
    line_numbers: Int32Array | None = None
    """The line of each row, if the source is a text file."""

    def format_location(self, row_index: int) -> str:
        """Return the source's name with the 1-based line or row number of `row_index`."""
        if self.line_numbers is None:
            return f"{self.source_name}, row {row_index + 1}"
        return f"{self.source_name}, line {self.line_numbers[row_index]}"

    def build_row_error(self, row_index: int, message: str) -> ShiftrecError:
        """Return an error whose `message` is prefixed with the location of `row_index`."""
        return ShiftrecError(f"{self.format_location(row_index)}: {message}")

    def raise_if_invalid(self, column_index: int, is_invalid: BoolArray, template: str) -> None:
        """Raise a `ShiftrecError` for the first invalid row, if there is one.

        Args:
            is_invalid: A mask of shape (n_rows,).
            template: The message, in which the row's value in the column replaces `{}`.
        """
        if is_invalid.any():
            row_index = int(is_invalid.argmax())
            value = repr(self.get_column(column_index)[row_index].as_py())
            raise self.build_row_error(row_index, template.replace("{}", value[:80]))

    def find_column(self, role: str, schema: Schema, hint: str) -> int | None:
        """Return the index of the column whose name matches `role`, if there is one.

        Raises:
            ShiftrecError: If several names match. The message ends with `hint`.
        """
        header = self.header or ()
        indices = match_column_names(header, schema[role])
        if len(indices) > 1:
            names = " and ".join(repr(header[index]) for index in indices)
            raise ShiftrecError(
                f"{self.source_name}: {names} could each be the {role} column. {hint}"
            )
        return indices[0] if indices else None

    def require_column(self, role: str, schema: Schema, hint: str) -> int:
        """Return the result of `find_column`, or raise a `ShiftrecError` if no name matches."""
        column_index = self.find_column(role, schema, hint)
        if column_index is None:
            reason = f"its columns are {list(self.header)}" if self.header else "it has no header"
            raise ShiftrecError(f"{self.source_name} has no {role} column: {reason}. {hint}")
        return column_index


def read_table(source: Source, schema: Schema, file_format: FileFormat) -> Table:
    """Read `source` as a table, whose `header` is None if the file has no header row."""
    content = read_table_or_records(source, schema, file_format)
    return content if isinstance(content, Table) else build_table(content, None)


def read_table_or_records(
    source: Source, schema: Schema, file_format: FileFormat
) -> Table | Records:
    """Read `source` in the format that its type, extension and first characters indicate.

    Args:
        schema: The column names by which the header row of delimited text is detected.
    Returns:
        The records of delimited text without a header, which may be an adjacency list, and a
        table for any other source.
    """
    if isinstance(source, pd.DataFrame):
        return _wrap_frame(source)
    if source.suffix.lower() in (".parquet", ".pq"):
        return _read_parquet(source)
    if has_binary_suffix(source.name):
        raise ShiftrecError(
            f"The format of {source.name} is not supported. Save the file as CSV or Parquet."
        )
    explicit_names = file_format.column_names.items()
    schema = {**schema, **{role: [normalize_column_name(name)] for role, name in explicit_names}}
    with open_text(source, file_format.encoding) as stream:
        prefix = stream.read(1000)
    if re.match(PLACEHOLDER_CONTENT, prefix, re.IGNORECASE):
        raise ShiftrecError(
            f"{source} is a web page or a Git LFS pointer, not a data file. Download it again."
        )
    flags = re.MULTILINE if ".jsonl" in source.name.lower() else 0
    if re.search(r"""^\s*(\[\s*)?\{\s*["']|^\s*\[\s*\[""", prefix, flags):
        return _read_json(source, schema, file_format.encoding)
    return _read_delimited(source, schema, file_format)


def build_table(records: Records, header: list[str] | None) -> Table:
    """Return `records` as a table. Trailing empty fields are ignored.

    Raises:
        ShiftrecError: If there is no record, or a record has the wrong number of fields.
    """
    if not len(records.line_numbers):
        raise ShiftrecError(f"{records.path} has no rows of data. Export it again.")
    lengths = pc.list_value_length(records.fields).to_numpy()
    if header:
        column_count = max(index for index, name in enumerate(header) if name) + 1
    else:
        column_count = int(records.field_counts[lengths == np.bincount(lengths).argmax()].max())
    table = Table(
        str(records.path),
        column_count,
        header and header[:column_count],
        lru_cache(maxsize=1)(lambda column_index: pc.list_element(records.fields, column_index)),
        records.line_numbers,
    )
    max_field_count = len(header) if header else column_count
    if (is_invalid := (lengths < column_count) | (records.field_counts > max_field_count)).any():
        row_index = int(is_invalid.argmax())
        line = records.separator.join(records.fields[row_index].as_py())[:80]
        hint = "" if header else " If the file is an adjacency list, pass `columns='adjacency'`."
        raise table.build_row_error(
            row_index,
            f"expected {column_count} fields and found {lengths[row_index]} in {line!r}. "
            f"{ROW_HINT}{hint}",
        )
    return table


def _read_delimited(path: Path, schema: Schema, file_format: FileFormat) -> Table | Records:
    records = read_records(path, file_format.encoding, file_format.separator)
    sample = records.fields[:SAMPLE_LINE_COUNT].to_pylist()
    comment_count = next((index for index, row in enumerate(sample) if row[0][:1] != "#"), 0)
    header_index = None if file_format.header is False else _find_header_row(sample, schema)
    if header_index is None:
        if file_format.header:
            header_index = comment_count
        elif file_format.header is None and _has_unrecognized_header(sample, file_format):
            logger.warning("%s: the first row, %s, is read as a header.", path, sample[0][:6])
            header_index = 0
    if header_index is None:
        return records.skip_records(comment_count)
    return build_table(records.skip_records(header_index + 1), sample[header_index])


def _find_header_row(sample: list[list[str]], schema: Schema) -> int | None:
    """Return the index of the leading row whose fields match the most roles.

    A single match may be a data value, so its row must have more fields than any preceding row.
    """
    # Values such as "set" or "Time" are common among item names.
    roles = schema.keys() - ({"part", "history"} if "part" in schema else {"time"})

    def count_roles(row: list[str]) -> int:
        names = [field for field in row if len(field) > 1]  # One letter is as likely to be an id.
        return sum(bool(match_column_names(names, schema[role])) for role in roles)

    role_counts = [count_roles(row) for row in sample[:HEADER_SEARCH_ROW_COUNT]]
    if not any(role_counts):
        return None
    row_index = role_counts.index(max(role_counts))
    *preceding_counts, field_count = (sum(map(bool, row)) for row in sample[: row_index + 1])
    is_header = role_counts[row_index] > 1 or max(preceding_counts, default=0) < field_count
    return row_index if is_header else None


def _has_unrecognized_header(sample: list[list[str]], file_format: FileFormat) -> bool:
    """Return whether the first row is all words, above a column of numbers or of numbered ids."""
    first_row, *rows = sample or [[]]
    if not rows or len(first_row) != len(rows[0]):
        return False
    if not all(field[0].isalpha() for field in first_row if field):
        return False
    if file_format.column_order and (len(rows) < MIN_NUMERIC_ROW_COUNT or len(first_row) < 2):
        return False
    has_digits = any(re.search(r"\d", field) for field in first_row)
    is_numeric = re.compile(r"^-?[\d.]+$" if has_digits else r"\d").search
    columns = zip(first_row, *rows, strict=False)
    return any(name and all(map(is_numeric, values)) for name, *values in columns)


def _wrap_frame(frame: pd.DataFrame) -> Table:
    if any(name and name not in frame for name in frame.index.names):
        frame = frame.reset_index()

    def get_column(column_index: int) -> pa.ChunkedArray:
        series = frame.iloc[:, column_index]
        array = pa.array(series.astype("str") if series.dtype == object else series)
        return pa.chunked_array(array if isinstance(array, pa.ChunkedArray) else [array])

    return Table("The frame", frame.shape[1], [str(name) for name in frame.columns], get_column)


def _read_parquet(path: Path) -> Table:
    def read_file(reader: Callable[[pq.ParquetFile], Any]) -> Any:
        try:
            with pq.ParquetFile(path) as file:
                return reader(file)
        except (OSError, pa.ArrowException) as error:
            raise ShiftrecError(f"Cannot read {path}: {error}. Export it again.") from error

    def get_column(column_index: int) -> pa.ChunkedArray:
        return read_file(lambda file: file.read([header[column_index]])[0])

    check_memory(path, MIN_BYTES_PER_ROW * read_file(lambda file: file.metadata.num_rows))
    header = read_file(lambda file: file.schema_arrow.names)
    return Table(str(path), len(header), header, get_column)


def _read_json(path: Path, schema: Schema, encoding: str) -> Table:
    columns, line_numbers = read_json_lines(path, schema, encoding)
    get_column = list(columns.values()).__getitem__
    return Table(str(path), len(columns), list(columns), get_column, line_numbers)
