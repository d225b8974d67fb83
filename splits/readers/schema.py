"""Assignment of roles to columns: from explicit options, from the header, or from the values."""

import logging
import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...common.errors import ShiftrecError, UnknownNameError
from .column_names import TIME_KEYWORD, Schema, normalize_column_name
from .delimited import Records
from .file_format import FileFormat
from .table import Table
from .values import parse_numbers, read_strings

logger = logging.getLogger(__name__)

SAMPLE_ROW_COUNT = 10_000
AMAZON_USER_PATTERN = r"^A[0-9A-Z]{7,}$"
AMAZON_ITEM_PATTERN = r"^(B[0-9A-Z]{9}|\d{9}[\dX])$"
ASIN_PATTERN = r"^B0[0-9A-Z]{8}$"
DATE_PATTERN = r"^\d{1,4}[-/. ]\w{1,9}[-/. ]\d{2,4}\b|^\d{4}-\d\d-\d\dT|^\d{4}[-/]\d\d?[-/]\d"
ID_LIST_PATTERN = r"^\[?\d+([ ,]+\d+)+\]?$"
INTERACTION_LAYOUT_HINT = (
    "Pass `columns='adjacency'`, or list the column roles, as in `columns='user,item,rating'`."
)


def find_columns(
    table: Table, schema: Schema, required_roles: Sequence[str], file_format: FileFormat
) -> dict[str, int]:
    """Return the column index of each role, from `file_format` or else from the header.

    Raises:
        ShiftrecError: If a required or explicit role has no column, several columns match one
            role, or one column has two roles.
    """
    explicit_names = file_format.column_names
    for role in explicit_names.keys() - schema.keys():
        raise UnknownNameError("role in `columns`", role, schema)
    if order := file_format.column_order:
        columns = _find_columns_by_position(table, schema, required_roles, order)
        return {
            role: index for role, index in columns.items() if explicit_names.get(role) != "none"
        }
    header, columns = list(table.header or ()), {}
    for role in schema:
        name, parameter = explicit_names.get(role), f"{role}_column"
        if parameter not in FileFormat.model_fields:
            parameter = f"columns='{role}=HEADER'"
        hint = (
            f"Give the file the header {','.join(required_roles)}, name the column with "
            f"`{parameter}`, or list all column roles in `columns`."
        )
        if name == "none" and role not in required_roles:
            continue
        if name and header.count(name) == 1:
            columns[role] = header.index(name)
        elif name:
            columns[role] = table.require_column(role, {role: [normalize_column_name(name)]}, hint)
        elif role in required_roles:
            columns[role] = table.require_column(role, schema, hint)
        elif (column_index := table.find_column(role, schema, hint)) is not None:
            columns[role] = column_index
    if len(set(columns.values())) < len(columns):
        raise ShiftrecError(
            f"{table.source_name}: one column has two roles in {columns}. Name each role's column "
            "explicitly, or pass `rating_column='none'` or `time_column='none'`."
        )
    return columns


def _find_columns_by_position(
    table: Table, schema: Schema, required_roles: Sequence[str], order: list[str]
) -> dict[str, int]:
    roles = [role.lower() for role in order]
    for role in roles:
        if role not in (*schema, "-"):
            raise UnknownNameError("role in `columns`", role, [*schema, "-"])
    columns = {role: index for index, role in enumerate(roles) if role != "-"}
    has_duplicates = len(columns) + roles.count("-") < len(roles)
    if has_duplicates or len(roles) != table.column_count or set(required_roles) - set(columns):
        raise ShiftrecError(
            f"`columns={','.join(order)!r}` does not match {table.source_name}. List its "
            f"{table.column_count} columns in order, with {' and '.join(required_roles)} once "
            "each, and '-' for each column to skip."
        )
    return columns


def find_time_columns(table: Table, columns: dict[str, int]) -> list[int]:
    """Return the indices outside `columns` of date columns, and of Unix times named as times."""
    indices = []
    for index, name in enumerate(table.header or ()):
        if index in columns.values():
            continue
        # A column of a frame may have a type that Arrow cannot convert to strings.
        with suppress(pa.ArrowException, TypeError, ValueError):
            if len(sample := read_strings(table, index, SAMPLE_ROW_COUNT)):
                is_unix_time = re.search(TIME_KEYWORD, name) and classify_column(sample) == "time"
                if is_unix_time or compute_match_fraction(sample, DATE_PATTERN) > 0.5:
                    indices.append(index)
    return indices


def log_unused_columns(table: Table, columns: dict[str, int], hint: str) -> None:
    """Log a warning that lists the named columns whose index is not in `columns`."""
    header = enumerate(table.header or ())
    if unused_names := [name for index, name in header if name and index not in columns.values()]:
        logger.warning("%s: the columns %s are not used. %s", table.source_name, unused_names, hint)


def log_inferred_roles(table: Table, roles: Sequence[str]) -> None:
    """Log a warning that lists the roles inferred for a table without a header."""
    logger.warning("%s has no header, and is read as %s.", table.source_name, ",".join(roles))


def log_inferred_time_column(table: Table, column_name: str) -> None:
    """Log a warning that a column is read as the time, although no option named it."""
    logger.warning("%s: %r is read as the time column.", table.source_name, column_name)


def is_adjacency_list(records: Records) -> bool | None:
    """Return whether `records` are an adjacency list, or None if the layout is ambiguous.

    An adjacency list has one line for each user, and its lines differ in length.
    """
    field_counts = records.field_counts
    if records.separator == ":" and field_counts.max() <= 2:
        return True
    if records.separator not in " \t" or (field_counts == 2).all():
        return False
    if pc.count_distinct(pc.list_element(records.fields, 0)).as_py() < len(field_counts):
        return False
    modal_count = np.bincount(field_counts).argmax()
    modal_records = records.fields.filter(field_counts == modal_count)
    if modal_count in (3, 4) and len(modal_records) > 1:
        last_column = pc.list_element(modal_records, modal_count - 1)
        is_constant_label = compute_match_fraction(last_column, r"^1(\.0)?$") == 1
        if is_constant_label or classify_column(last_column) == "time":
            return False
    # In a file with few columns, some lines of another length may be malformed table rows.
    max_malformed_count = 0.1 * len(field_counts) if modal_count <= 4 else 0
    irregular_count = len(field_counts) - len(modal_records)
    return True if field_counts.max() > 2 and irregular_count > max_malformed_count else None


def build_ambiguous_layout_error(records: Records, hint: str) -> ShiftrecError:
    """Return the error for records for which `is_adjacency_list` returns None."""
    return ShiftrecError(
        f"{records.path} has no header and one line for each user, so it could be an adjacency "
        f"list (a user, then a list of ids) or a table. {hint}"
    )


def infer_interaction_roles(table: Table) -> list[str]:
    """Return the role of each column of a headerless table: two ids, then a rating or a time.

    Raises:
        ShiftrecError: If the values do not determine the roles.
    """
    samples = [
        table.get_column(index)[:SAMPLE_ROW_COUNT] for index in range(min(table.column_count, 4))
    ]
    optional_roles = [classify_column(sample) for sample in samples[2:]]

    def has_majority_match(column_index: int, pattern: str) -> bool:
        return compute_match_fraction(samples[column_index], pattern) > 0.5

    if (
        not 2 <= table.column_count <= 4
        or len(set(optional_roles) - {""}) < len(optional_roles)
        or any(has_majority_match(index, f"{DATE_PATTERN}|{ID_LIST_PATTERN}") for index in (0, 1))
    ):
        first_row = [sample[0].as_py() for sample in samples]
        raise table.build_row_error(
            0,
            f"there is no header, and the roles of the {table.column_count} column(s) cannot be "
            f"inferred from values such as {first_row}. Add a header, or check `separator`. "
            f"{INTERACTION_LAYOUT_HINT}",
        )
    # In Amazon's 2018 files, the item is the first column.
    is_user_second = has_majority_match(1, AMAZON_USER_PATTERN)
    if is_user_second and has_majority_match(0, AMAZON_ITEM_PATTERN):
        return ["item", "user", *optional_roles]
    is_user_first = has_majority_match(0, AMAZON_USER_PATTERN)
    if not is_user_first and (is_user_second or has_majority_match(0, ASIN_PATTERN)):
        raise table.build_row_error(
            0,
            f"there is no header, and the first column may be the item. {INTERACTION_LAYOUT_HINT}",
        )
    return ["user", "item", *optional_roles]


def compute_match_fraction(strings: pa.ChunkedArray, pattern: str) -> float:
    """Return the fraction of `strings` that contain the regular expression `pattern`."""
    return pc.match_substring_regex(strings, pattern).to_numpy().mean()


def classify_column(strings: pa.ChunkedArray) -> str:
    """Return "time", "rating" or "", according to the majority of the values.

    The remaining invalid values are reported with their line when the column is parsed.
    """
    if compute_match_fraction(strings, DATE_PATTERN) > 0.5:
        return "time"
    values, is_invalid = parse_numbers(strings)
    values = values[np.isfinite(values)]
    if len(values) <= is_invalid.sum():
        return ""
    if np.median(values) >= 1e8:
        return "time"
    return "rating" if np.abs(values).max() <= 10 else ""
