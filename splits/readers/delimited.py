"""A tokenizer of delimited text, which keeps the line number of each record."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ...common.arrays import IndexArray
from ...common.errors import ShiftrecError
from .streams import check_memory, open_text

BLOCK_CHARACTER_COUNT = 1 << 23
SAMPLE_LINE_COUNT = 200
MEMORY_FACTOR = 2
"""The memory that parsing the columns requires, as a multiple of the size of the records."""
COLON_LIST_LINE = re.compile(r"([\w.-]+) ?:([^:;|]*)")
SEPARATORS = ("::", "\t", ";", "|", ",")
"""In order of precedence: a comma is the most likely to occur inside a value."""

Int32Array = NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class Records:
    """The non-blank records of a file, with whitespace stripped from each field."""

    path: Path
    separator: str
    fields: pa.ChunkedArray
    """A list of strings for each record."""
    line_numbers: Int32Array
    """The 1-based line on which each record starts."""
    field_counts: Int32Array
    """The number of fields of each record, excluding trailing empty fields."""

    def skip_records(self, count: int) -> "Records":
        """Return the records after the first `count`."""
        return replace(
            self,
            fields=self.fields[count:],
            line_numbers=self.line_numbers[count:],
            field_counts=self.field_counts[count:],
        )


def read_records(path: Path, encoding: str, separator: str | None = None) -> Records:
    """Tokenize a text file, whose records may have different numbers of fields.

    Args:
        separator: The field separator, or None to detect it. A space matches any whitespace run.
    Raises:
        ShiftrecError: If the file is empty, has invalid quoting or does not fit in memory.
    """
    with open_text(path, encoding) as stream:
        block = stream.readlines(BLOCK_CHARACTER_COUNT)
        sample = [line for line in block[:SAMPLE_LINE_COUNT] if line.strip()]
        if not sample:
            raise ShiftrecError(f"{path} is empty. Export or download it again.")
        separator = separator or _detect_separator(sample)
        has_quoting = len(separator) == 1 and (separator != "\t" or _has_tsv_quoting(block))
        chunks, first_line_number, byte_count = [], 1, 0
        while block:
            if has_quoting and '"' in "".join(block):
                fields, line_numbers = _split_quoted_lines(
                    chain(block, stream), len(block), separator, path, first_line_number
                )
            else:
                fields = _split_lines(block, separator)
                line_numbers = first_line_number + np.arange(len(block) + 1)
            chunks.append(_strip_records(fields, line_numbers[:-1]))
            byte_count += chunks[-1][0].nbytes
            check_memory(path, MEMORY_FACTOR * byte_count)
            block, first_line_number = (
                stream.readlines(BLOCK_CHARACTER_COUNT),
                int(line_numbers[-1]),
            )
    field_chunks, *array_chunks = zip(*chunks, strict=True)
    return Records(
        path, separator, pa.chunked_array(field_chunks), *map(np.concatenate, array_chunks)
    )


def _detect_separator(sample: list[str]) -> str:
    """Return the separator that gives the most records the same field count, or else a space."""

    def compute_consistency(separator: str) -> float:
        lines = [line.replace(separator, "\x1f")[: csv.field_size_limit()] for line in sample]
        try:
            field_counts = [len(row) for row in csv.reader(lines, delimiter="\x1f")]
        except csv.Error:
            field_counts = [line.count(separator) + 1 for line in sample]
        frequencies = Counter(count for count in field_counts if count > 1)
        if 3 * frequencies.total() <= len(field_counts):
            return 0
        return max(frequencies.values()) / len(field_counts)

    if _has_colon_lists(sample):
        return ":"
    best_separator = max(SEPARATORS, key=compute_consistency)
    return best_separator if compute_consistency(best_separator) else " "


def _has_colon_lists(sample: list[str]) -> bool:
    """Return whether each line is an id, a colon and a list, with no colon inside an id.

    A colon inside an id follows a namespace, which repeats on lines that have further fields.
    """
    lines = [line.strip() for line in sample if not line.startswith("#")]
    matches = list(filter(None, map(COLON_LIST_LINE.fullmatch, lines)))
    if not lines or len(matches) < len(lines):
        return False
    keys = {match[1] for match in matches}
    has_single_values = not any(re.search(r"[\s,]", match[2].strip()) for match in matches)
    return has_single_values or len(keys) == len(matches) > 1 or all(map(str.isdecimal, keys))


def _has_tsv_quoting(block: list[str]) -> bool:
    """Return whether quotes enclose fields. In many TSV files, a quote is a literal character."""
    has_constant_tab_count = len({line.count("\t") for line in block if line.strip()}) == 1
    if has_constant_tab_count and any(line.count('"') % 2 for line in block):
        return False
    try:
        deque(csv.reader(block, delimiter="\t", strict=True), maxlen=0)
    except csv.Error as error:
        return "end of data" in str(error)  # The block may end inside a quoted field.
    return True


def _split_lines(block: list[str], separator: str) -> pa.ListArray:
    lines = pa.array(block, pa.string())
    if separator == " ":
        return pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
    return pc.split_pattern(lines, separator)


def _split_quoted_lines(
    lines: Iterator[str], min_line_count: int, separator: str, path: Path, first_line_number: int
) -> tuple[pa.ListArray, IndexArray]:
    """Parse `min_line_count` lines, and any further lines that complete the last record.

    Returns:
        The fields of n records, and n + 1 line numbers, of which the last is the next record's.
    """
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    rows, line_numbers = [], [first_line_number]
    try:
        while reader.line_num < min_line_count:
            rows.append(tuple(next(reader)) or ("",))
            line_numbers.append(first_line_number + reader.line_num)
    except csv.Error as error:
        raise ShiftrecError(
            f"{path}, line {line_numbers[-1]}: a quote is not closed correctly ({error}). "
            "Enclose the whole field in quotes, and double any quote inside it."
        ) from error
    return pa.array(rows, pa.list_(pa.string())), np.array(line_numbers)


def _strip_records(
    fields: pa.ListArray, line_numbers: IndexArray
) -> tuple[pa.ListArray, Int32Array, Int32Array]:
    """Return the stripped fields, line numbers and field counts of the non-blank records."""
    values = pc.utf8_trim_whitespace(fields.values)
    starts = fields.offsets.to_numpy()[:-1]
    ends = np.where(pc.binary_length(values).to_numpy() > 0, np.arange(1, len(values) + 1), 0)
    field_counts = np.maximum.reduceat(ends, starts) - starts
    is_non_blank = field_counts > 0
    return (
        pa.ListArray.from_arrays(fields.offsets, values).filter(is_non_blank),
        line_numbers[is_non_blank].astype(np.int32),
        field_counts[is_non_blank].astype(np.int32),
    )
