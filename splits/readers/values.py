"""Parsers of a table's columns into strings, ids, numbers and timestamps."""

import logging
import re
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from ...common.arrays import BoolArray, FloatArray
from ...common.errors import ShiftrecError
from ..interactions import SECONDS_PER_DAY
from .table import ROW_HINT, Table

logger = logging.getLogger(__name__)

MAX_ID_BYTES = 4096
MISSING_VALUES = pa.array(["", "na", "n/a", "nan", "nat", "null", "none", "\\n"])
NUMBER_PATTERN = r"^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
NUMBER_SUBSTITUTIONS = {r"^(-?\d+),(\d\d?)$": r"\1.\2", "^true$": "1", "^false$": "0"}
"""A comma before three digits could be a thousands separator, so it is not a decimal comma."""
UNITS_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
COMPACT_DATE_FORMATS = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
"""By number of digits."""
UNIX_EPOCH_SERIAL_DATE = 25_569
MIN_SERIAL_DATE, MAX_SERIAL_DATE = 25_000, 60_000
"""The range in which a number could be a spreadsheet's serial date."""


def read_strings(
    table: Table, column_index: int, max_row_count: int | None = None
) -> pa.ChunkedArray:
    """Return a column as strings, with lists joined by spaces and "" for missing values."""
    cells = table.get_column(column_index)[:max_row_count]
    if pa.types.is_nested(cells.type):
        cells = pa.chunked_array([[" ".join(map(str, cell or ())) for cell in cells.to_pylist()]])
    return cells.cast(pa.string()).fill_null("")


def encode_ids(strings: pa.Array | pa.ChunkedArray, source_name: object) -> pd.Categorical:
    """Return `strings` as a categorical with sorted categories, after checking their length."""
    if (byte_count := pc.max(pc.binary_length(strings)).as_py() or 0) > MAX_ID_BYTES:
        raise ShiftrecError(
            f"{source_name} has an id of {byte_count:,} bytes, and the limit is "
            f"{MAX_ID_BYTES:,}. Check its column order and `separator`."
        )
    categories = pc.unique(strings).sort()
    codes = np.asarray(pc.index_in(strings, categories))
    return pd.Categorical.from_codes(codes, pd.Index(categories.to_pandas(), dtype="str"))


def read_ids(table: Table, column_index: int, role: str) -> pd.Categorical:
    """Return a column as categorical string ids.

    Args:
        role: The name of the column in messages, such as "user".
    Raises:
        ShiftrecError: If an id is empty, has a control character, equals the column's name, or is
            a float that does not represent an integer exactly.
    """
    if pa.types.is_floating(table.get_column(column_index).type):
        floats = table.get_column(column_index).to_numpy()
        is_exact = (np.abs(floats) < 2.0 ** (np.finfo(floats.dtype).nmant + 1)) & (floats % 1 == 0)
        template = f"{{}} is not an exact {role} id. Store ids as strings."
        table.raise_if_invalid(column_index, ~is_exact, template)
        return encode_ids(pa.array(floats.astype(np.int64)).cast(pa.string()), table.source_name)
    ids = encode_ids(read_strings(table, column_index), table.source_name)
    categories = ids.categories
    for is_invalid, reason in (
        (categories == "", f"the {role} is empty"),
        (categories.str.contains(r"[\x00-\x1f]"), f"the {role} {{}} contains a control character"),
        (categories == (table.header and table.header[column_index]), "the header is repeated"),
    ):
        if is_invalid.any():
            table.raise_if_invalid(column_index, is_invalid[ids.codes], f"{reason}. {ROW_HINT}")
    normalized_ids = categories.str.normalize("NFKC").str.lower()
    if normalized_ids.has_duplicates:
        variants = categories[normalized_ids == normalized_ids[normalized_ids.duplicated()][0]]
        logger.warning(
            "%s: %a and %a are read as different %ss.", table.source_name, *variants[:2], role
        )
    return ids


def parse_numbers(strings: pa.ChunkedArray) -> tuple[FloatArray, BoolArray]:
    """Convert strings to numbers. Decimal commas, "true" and "false" are accepted.

    Returns:
        The values, with NaN where a string is not a number, and a mask of the strings that are
        neither a number nor a missing value. Both have shape (n_rows,).
    """
    try:
        return strings.cast(pa.float64()).to_numpy(), np.zeros(len(strings), bool)
    except pa.ArrowInvalid:
        strings = pc.utf8_lower(strings)
    for pattern, replacement in NUMBER_SUBSTITUTIONS.items():
        strings = pc.replace_substring_regex(strings, pattern, replacement)
    is_number = pc.match_substring_regex(strings, NUMBER_PATTERN)
    values = pc.if_else(is_number, strings, "nan").cast(pa.float64()).to_numpy()
    return values, ~(is_number.to_numpy() | pc.is_in(strings, MISSING_VALUES).to_numpy())


def read_numbers(table: Table, column_index: int, role: str) -> FloatArray:
    """Return a column as floats, with NaN for missing values, or raise a `ShiftrecError`."""
    values, is_invalid = parse_numbers(read_strings(table, column_index))
    table.raise_if_invalid(column_index, is_invalid, f"the {role} {{}} is not a number. {ROW_HINT}")
    return values


def read_timestamps(table: Table, column_index: int, time_format: str | None) -> FloatArray:
    """Return a column as Unix seconds, with NaN for missing values. The default time zone is UTC.

    Args:
        time_format: A unit, "excel" or a `strptime` pattern, or None to infer it from the values.
    Raises:
        ShiftrecError: If a value cannot be parsed, or the format is invalid or ambiguous.
    """
    cells = table.get_column(column_index)
    if pa.types.is_timestamp(cells.type):
        ticks = cells.cast(pa.int64()).cast(pa.float64(), safe=False).to_numpy()
        return ticks / UNITS_PER_SECOND[cells.type.unit]
    if time_format and "%" in time_format:
        return _parse_dates(table, column_index, [time_format])
    if time_format not in (None, "excel", *UNITS_PER_SECOND):
        raise ShiftrecError(
            f"`time_format={time_format!r}` is invalid; expected s, ms, us, ns, excel or a pattern "
            "such as %d/%m/%Y."
        )
    strings = read_strings(table, column_index)
    sample = strings.filter(pc.invert(_is_missing(strings)))[:100]
    if time_format is None and 2 * parse_numbers(sample)[1].sum() > len(sample):
        return _parse_dates(table, column_index, _infer_date_formats(sample.to_pylist()))
    values = read_numbers(table, column_index, "time")
    table.raise_if_invalid(
        column_index, np.isinf(values), f"the time {{}} is not finite. {ROW_HINT}"
    )
    if time_format == "excel":
        return np.round((values - UNIX_EPOCH_SERIAL_DATE) * SECONDS_PER_DAY)
    if time_format or not len(sample):
        return values / UNITS_PER_SECOND[time_format or "s"]
    return _convert_to_seconds(table, column_index, values)


def _is_missing(strings: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.is_in(pc.utf8_lower(strings), MISSING_VALUES)


def _convert_to_seconds(table: Table, column_index: int, values: FloatArray) -> FloatArray:
    """Convert numeric times to Unix seconds, inferring their unit from their magnitude."""
    minimum, maximum = np.nanmin(values), np.nanmax(values)
    for digit_count, date_format in COMPACT_DATE_FORMATS.items():
        year_scale = 10 ** (digit_count - 4)
        if 1950 <= minimum / year_scale <= maximum / year_scale < 2100:
            return _parse_dates(table, column_index, [date_format])
    if MIN_SERIAL_DATE < minimum <= maximum < MAX_SERIAL_DATE:
        raise table.build_row_error(
            0,
            f"the times {minimum:g} to {maximum:g} could be spreadsheet dates or seconds. Pass "
            "`time_format='excel'` or `time_format='s'`.",
        )
    units_per_second = 1e3 ** np.digitize(np.nanmedian(values), [1e11, 1e14, 1e17])
    seconds = values / units_per_second
    is_outlier = (seconds >= 1e11) | ((units_per_second > 1) & (seconds > 0) & (seconds < 1e7))
    template = "the time {} has a different unit from the others. Correct it, or set `time_format`."
    table.raise_if_invalid(column_index, is_outlier, template)
    return seconds


def _infer_date_formats(sample: list[str]) -> list[str]:
    """Return the day-first and month-first formats that match. Year-day-month is excluded."""

    def infer_format(date: str, day_first: bool) -> str:
        # pandas infers no format for 12 AM or 1 PM.
        if meridiem := re.search(r" ?[AP]M$", date, re.IGNORECASE):
            date_format = infer_format(date[: meridiem.start()], day_first)
            return date_format.replace("%H", "%I") + meridiem[0][:-2] + "%p"
        return guess_datetime_format(date, day_first and not date[:4].isdigit()) or ""

    with warnings.catch_warnings(action="ignore"):
        formats = {infer_format(date, day_first) for date in sample for day_first in (False, True)}
    non_iso_formats = [
        date_format
        for date_format in formats
        if "%Y" in date_format and (not date_format.startswith("%Y-%m") or date_format[-1] in "Zp")
    ]
    return sorted(non_iso_formats) or ["ISO8601"]


def _parse_dates(table: Table, column_index: int, date_formats: list[str]) -> FloatArray:
    """Return Unix seconds under the format that parses every value, unless two formats disagree."""
    strings = pc.replace_substring_regex(read_strings(table, column_index), r"^(\d+)\.0$", r"\1")
    is_present = ~_is_missing(strings).to_numpy()

    def parse_chunk(chunk: pa.Array, date_format: str) -> FloatArray:
        try:
            dates = pd.to_datetime(chunk.to_pandas(), format=date_format, utc=True, errors="coerce")
        except ValueError as error:
            raise ShiftrecError(f"`time_format={date_format!r}` is invalid: {error}.") from error
        return (dates - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy()

    seconds = {
        date_format: np.concatenate([parse_chunk(chunk, date_format) for chunk in strings.chunks])
        for date_format in date_formats
    }
    best_format, *other_formats = sorted(seconds, key=lambda key: np.isnan(seconds[key]).sum())
    table.raise_if_invalid(
        column_index,
        is_present & np.isnan(seconds[best_format]),
        "cannot parse the time {}. Correct it, or pass its pattern, as in "
        "`time_format='%d/%m/%Y %H:%M'`.",
    )
    for other_format in other_formats:
        if not np.isnan(seconds[other_format][is_present]).any():
            table.raise_if_invalid(
                column_index,
                is_present & (seconds[other_format] != seconds[best_format]),
                f"the time {{}} is ambiguous. Pass `time_format={best_format!r}` or "
                f"`time_format={other_format!r}`.",
            )
    return seconds[best_format]
