"""A parser of JSON Lines files into string columns."""

import json
import re
from collections import defaultdict
from contextlib import suppress
from itertools import accumulate, chain, compress, count, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ...common.errors import ShiftrecError
from .column_names import TIME_KEYWORD, Schema, match_column_names
from .delimited import MEMORY_FACTOR, Int32Array
from .streams import check_memory, open_text

BLOCK_LINE_COUNT = 10_000
MAX_JSON_DEPTH = 100

# Numbers are kept as strings, because they may be ids.
_decode_json = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str).decode


def read_json_lines(
    path: Path, schema: Schema, encoding: str
) -> tuple[dict[str, pa.ChunkedArray], Int32Array]:
    """Read a file that has one JSON object on each line.

    Args:
        schema: If it has a `user` role, only the values of keys that can have a role are loaded.
    Returns:
        The string column of each key, and the line number of each row.
    Raises:
        ShiftrecError: If a line is not an object or is nested too deeply, or memory is exhausted.
    """
    chunks: dict[str, list[pa.Array]] = defaultdict(list)
    line_numbers: list[int] = []
    with open_text(path, encoding) as stream:
        first_line_number, byte_count = 1, 0
        while block := [line.strip() for line in islice(stream, BLOCK_LINE_COUNT)]:
            rows = _parse_block(path, block, first_line_number)
            for key in dict.fromkeys(chain(chunks, *rows)):
                if key not in chunks:
                    chunks[key].append(pa.nulls(len(line_numbers), pa.string()))
                # The review texts in an interaction file would exhaust the memory.
                has_role = any(match_column_names([key], groups) for groups in schema.values())
                if "user" not in schema or has_role or re.search(TIME_KEYWORD, key):
                    values = [_format_value(row.get(key)) for row in rows]
                    chunks[key].append(pa.array(values, pa.string()))
            line_numbers += compress(count(first_line_number), block)
            first_line_number += len(block)
            byte_count += sum(arrays[-1].nbytes for arrays in chunks.values())
            check_memory(path, MEMORY_FACTOR * byte_count)
    columns = {key: pa.chunked_array(arrays) for key, arrays in chunks.items()}
    return columns, np.array(line_numbers, np.int32)


def _parse_block(path: Path, block: list[str], first_line_number: int) -> list[dict[str, Any]]:
    """Return the object on each non-empty line, or raise an error for the first invalid line."""
    _check_depth(path, block, first_line_number)
    if (rows := _decode_objects(list(filter(None, block)))) is not None:
        return rows
    line_number = next(
        number
        for number, line in enumerate(block, first_line_number)
        if line and not _decode_objects([line])
    )
    raise ShiftrecError(
        f"{path}, line {line_number}: the line is not a JSON object. Write one object per line."
    )


def _check_depth(path: Path, block: list[str], first_line_number: int) -> None:
    for line_number, line in enumerate(block, first_line_number):
        if len(line) > MAX_JSON_DEPTH and line.count("[") + line.count("{") > MAX_JSON_DEPTH:
            brackets = re.findall(r"[\[\]{}]", re.sub(r'"(?:[^"\\]++|\\.)*+"?', "", line))
            depths = accumulate(1 if bracket in "[{" else -1 for bracket in brackets)
            if any(depth > MAX_JSON_DEPTH for depth in depths):
                raise ShiftrecError(
                    f"{path}, line {line_number}: the JSON is nested more than {MAX_JSON_DEPTH} "
                    "levels deep, which is the limit. Write one flat object per line."
                )


def _decode_objects(lines: list[str]) -> list[dict[str, Any]] | None:
    """Return the object on each line, or None if any line is not exactly one object."""
    with suppress(ValueError, RecursionError):
        # Decoding all lines as one array is much faster than one call per line.
        rows = _decode_json("[" + "\n,".join(lines) + "]")
        if len(rows) == len(lines) and set(map(type, rows)) <= {dict}:
            return rows
    return None


def _format_value(value: Any) -> str | None:
    if isinstance(value, str) or value is None:
        return value
    if isinstance(value, list):
        return " ".join(filter(None, map(_format_value, value)))
    return str(value)
