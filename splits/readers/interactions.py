"""The reader of interaction files and frames."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import union_categoricals

from ...common.errors import ShiftrecError
from ..interactions import PAIR_COLUMNS
from .column_names import INTERACTION_SCHEMA
from .delimited import Records, read_records
from .file_format import FileFormat
from .file_names import match_file_name
from .schema import (
    ID_LIST_PATTERN,
    INTERACTION_LAYOUT_HINT,
    SAMPLE_ROW_COUNT,
    build_ambiguous_layout_error,
    compute_match_fraction,
    find_columns,
    find_time_columns,
    infer_interaction_roles,
    is_adjacency_list,
    log_inferred_roles,
    log_inferred_time_column,
    log_unused_columns,
)
from .table import ROW_HINT, Source, Table, build_table, read_table_or_records
from .values import encode_ids, read_ids, read_numbers, read_strings, read_timestamps

PADDING_IDS = {"0", "-1", "PAD"}
NUMERIC_PARTITION_LABELS = {
    2: {"0": "train", "1": "test"},
    3: {"0": "train", "1": "valid", "2": "test"},
}
"""The role of each label in a partition column, by the number of distinct labels."""


def read_interactions(
    source: Source,
    file_format: FileFormat,
    malformed_line_count: int = 0,
    reference_path: Path | None = None,
    skipped_columns_optional: bool = False,
) -> pd.DataFrame:
    """Read all interactions of a file or frame, including duplicates.

    Args:
        malformed_line_count: The number of leading lines to drop if they have under 3 fields.
        reference_path: A file with the same layout, which is inspected if this one is ambiguous.
        skipped_columns_optional: Whether the file may omit the columns that are "-" in `columns`.
    Returns:
        A frame with categorical `user` and `item`, and any `rating` and `time`. It has `part` if a
        column assigns the rows to partitions. It has `is_history` if a column lists earlier items,
        each of which becomes a row.
    Raises:
        ShiftrecError: If the layout is ambiguous or contradicts `file_format`, or a row is invalid.
    """
    content = read_table_or_records(source, INTERACTION_SCHEMA, file_format)
    if isinstance(content, Records):
        content = content.skip_records(int((content.field_counts[:malformed_line_count] < 3).sum()))
        if _has_adjacency_layout(content, file_format, reference_path):
            return parse_adjacency_list(content, "item")
        content = build_table(content, None)
    elif file_format.columns == "adjacency":
        raise ShiftrecError(f"{content.source_name} has a header, so omit `columns='adjacency'`.")
    order = file_format.column_order
    if order and skipped_columns_optional and content.column_count == len(order) - order.count("-"):
        columns = ",".join(role for role in order if role != "-")
        file_format = file_format.model_copy(update={"columns": columns})
    return _parse_table(content, _find_interaction_columns(content, file_format), file_format)


def parse_adjacency_list(records: Records, neighbor_column: str) -> pd.DataFrame:
    """Return the pairs in records that each consist of a user and that user's items or friends.

    Returns:
        A frame with the categorical columns `user` and `neighbor_column`.
    """
    lists = pc.list_slice(records.fields, 1)
    if records.separator != " ":
        lists = pc.split_pattern_regex(pc.binary_join(lists, " "), r"[\s,]+")
    users = pc.list_element(records.fields, 0).take(pc.list_parent_indices(lists))
    neighbors = pc.list_flatten(lists)
    sample = neighbors[:SAMPLE_ROW_COUNT]
    if len(sample) and compute_match_fraction(sample, r"^\d+:[\d.]+$") > 0.5:
        raise ShiftrecError(
            f"{records.path} has entries such as {sample[0].as_py()!r}, which join an id and a "
            "value with a colon. Write one row for each pair, with the value in its own column."
        )
    is_punctuation = np.asarray(pc.match_substring_regex(sample, r"^[[:punct:]]+$"))
    if is_punctuation[:1].any() and is_punctuation.sum() > 1:
        separator = sample[0].as_py()
        raise ShiftrecError(
            f"{records.path} has {separator!r} after each user. Pass `separator={separator!r}` "
            "and `columns='adjacency'`."
        )
    is_present = pc.not_equal(neighbors, "")
    columns = {"user": users, neighbor_column: neighbors}
    return pd.DataFrame(
        {name: encode_ids(ids.filter(is_present), records.path) for name, ids in columns.items()}
    )


def concat_interactions(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Concatenate frames, keeping `user` and `item` categorical. Absent columns become NaN."""
    result = pd.concat([frame.drop(columns=PAIR_COLUMNS) for frame in frames], ignore_index=True)
    for index, column in enumerate(PAIR_COLUMNS):
        ids = union_categoricals([frame[column] for frame in frames], sort_categories=True)
        result.insert(index, column, ids)
    return result


def select_earliest_pairs(interactions: pd.DataFrame) -> pd.DataFrame:
    """Return one row for each pair: the earliest if there is a `time` column, or else the first."""
    ordered = interactions.sort_values("time") if "time" in interactions else interactions
    return ordered.drop_duplicates(PAIR_COLUMNS)


def _has_adjacency_layout(
    records: Records, file_format: FileFormat, reference_path: Path | None
) -> bool:
    if file_format.columns:
        return file_format.columns == "adjacency"
    is_adjacency = is_adjacency_list(records)
    if is_adjacency is None and reference_path:
        reference = read_records(reference_path, file_format.encoding, file_format.separator)
        is_adjacency = is_adjacency_list(reference)
    if is_adjacency is None:
        raise build_ambiguous_layout_error(records, INTERACTION_LAYOUT_HINT)
    return is_adjacency


def _find_interaction_columns(table: Table, file_format: FileFormat) -> dict[str, int]:
    """Return the column index of each role. A history column makes the item column optional."""
    order, explicit_names = file_format.column_order, file_format.column_names
    if table.header is None and not order:
        if name := next((name for name in explicit_names.values() if name != "none"), None):
            raise ShiftrecError(
                f"{table.source_name} has no header that contains {name!r}. Check the name, or "
                "list the column roles in order, as in `columns='user,item,rating,time'`."
            )
        roles = infer_interaction_roles(table)
        log_inferred_roles(table, roles)
        return {role: index for index, role in enumerate(roles) if role not in explicit_names}
    if (
        "history" in (order or explicit_names)
        or table.find_column("history", INTERACTION_SCHEMA, "") is not None
    ):
        columns = find_columns(table, INTERACTION_SCHEMA, ["user"], file_format)
        if "item" in columns or "history" in columns:
            return columns
    return find_columns(table, INTERACTION_SCHEMA, PAIR_COLUMNS, file_format)


def _parse_table(table: Table, columns: dict[str, int], file_format: FileFormat) -> pd.DataFrame:
    """Parse `columns`. A partition or history column that was only detected may be discarded."""
    interactions = pd.DataFrame(
        {role: read_ids(table, columns[role], role) for role in PAIR_COLUMNS if role in columns}
    )
    if interactions.empty:
        raise ShiftrecError(f"{table.source_name} has no rows of data. Export it again.")
    if "item" in columns:
        _reject_id_lists(table, columns["item"], interactions["item"])
    if "rating" in columns:
        interactions["rating"] = ratings = read_numbers(table, columns["rating"], "rating")
        template = f"the rating {{}} is not finite. {ROW_HINT}"
        table.raise_if_invalid(columns["rating"], np.isinf(ratings), template)
    explicit_roles = set(file_format.column_names)
    if file_format.column_order:
        explicit_roles |= INTERACTION_SCHEMA.keys()
    if "time" in columns:
        interactions["time"] = read_timestamps(table, columns["time"], file_format.time_format)
    elif "time" not in explicit_roles and "item" in columns:
        _add_inferred_timestamps(table, columns, interactions, file_format.time_format)
    if "part" in columns:
        try:
            interactions["part"] = _read_partition_labels(table, columns["part"])
        except ShiftrecError:
            if "part" in explicit_roles:
                raise
            del columns["part"]
    if {"history", "item"} <= columns.keys() and "history" not in explicit_roles:
        sample = read_strings(table, columns["history"], SAMPLE_ROW_COUNT)
        if not compute_match_fraction(sample, r"\w[ ,|]+\W?\w"):
            del columns["history"]
    if "rating" in columns:
        log_unused_columns(table, columns, "To use one, assign its role in `columns`.")
    elif "rating" not in explicit_roles:
        log_unused_columns(table, columns, "Every row is a positive unless `rating_column` is set.")
    if "history" in columns:
        interactions = _expand_history(table, columns["history"], interactions)
    return interactions.dropna(axis="columns", how="all")


def _reject_id_lists(table: Table, column_index: int, items: pd.Series) -> None:
    """Raise an error if numeric items include a list of numbers. Among text ids it may be an id."""
    is_list = items.cat.categories.str.fullmatch(ID_LIST_PATTERN)
    if is_list.any() and items.cat.categories[~is_list].str.fullmatch(r"\[?\d+\]?").all():
        template = "the item {} is a list of ids. Give that column the role history in `columns`."
        table.raise_if_invalid(column_index, is_list[items.cat.codes], template)


def _add_inferred_timestamps(
    table: Table, columns: dict[str, int], interactions: pd.DataFrame, time_format: str | None
) -> None:
    """Add `time` to `interactions` and `columns` if exactly one unassigned column has timestamps.

    A column that is constant for each user or for each item, such as a release date, is excluded.
    """
    candidates = {}
    for column_index in find_time_columns(table, columns):
        with suppress(ShiftrecError):  # The column is then reported as unused.
            timestamps = pd.Series(read_timestamps(table, column_index, time_format))
            groups = (
                timestamps.groupby(interactions[role], observed=True) for role in PAIR_COLUMNS
            )
            if all(group.nunique().max() > 1 for group in groups):
                candidates[column_index] = timestamps
    if len(candidates) == 1 and table.header:
        ((columns["time"], interactions["time"]),) = candidates.items()
        log_inferred_time_column(table, table.header[columns["time"]])


def _read_partition_labels(table: Table, column_index: int) -> pd.Series:
    """Return each row's role in a predefined split, from labels such as `train` or 0, 1 and 2."""
    labels = pd.Series(encode_ids(read_strings(table, column_index), table.source_name))
    categories = labels.cat.categories.str.removesuffix(".0")
    numeric_roles = NUMERIC_PARTITION_LABELS.get(len(categories), {})
    if set(categories) != numeric_roles.keys() or labels.cat.codes.mode()[0] != 0:
        numeric_roles = {}
    matches = [match_file_name(f"{numeric_roles.get(label, label)}.txt") for label in categories]
    roles = pd.Series(
        [
            match.role if match and match.is_exact and match.is_partition else None
            for match in matches
        ]
    )
    table.raise_if_invalid(
        column_index,
        roles.isna().to_numpy()[labels.cat.codes],
        "the partition label {} is invalid; expected train, valid or test (with an optional _iid "
        "or _ood), or 0, 1 and 2.",
    )
    if "train" not in roles.to_numpy() or roles.nunique() < 2:
        raise ShiftrecError(
            f"{table.source_name} has the partition labels {list(categories)}; expected train and "
            "at least one other partition."
        )
    return roles.astype("category").take(labels.cat.codes).reset_index(drop=True)


def _expand_history(table: Table, column_index: int, interactions: pd.DataFrame) -> pd.DataFrame:
    """Add a row for each item in a history column, at the earliest time of a row that lists it."""
    lists = pc.split_pattern_regex(read_strings(table, column_index), r"""[\s,|\[\]'"]+""")
    tokens, row_indices = pc.list_flatten(lists), np.asarray(pc.list_parent_indices(lists))
    is_item = np.asarray(pc.not_equal(tokens, ""))
    target_items = interactions["item"].cat.categories if "item" in interactions else ()
    for padding_id in PADDING_IDS - set(target_items):
        is_padding = np.asarray(pc.equal(tokens, padding_id))
        if pd.Index(row_indices[is_padding]).has_duplicates:
            is_item = is_item & ~is_padding
    items = encode_ids(tokens.filter(pa.array(is_item)), table.source_name)
    if "item" not in interactions:
        return interactions.take(row_indices[is_item]).assign(item=items).reset_index(drop=True)
    history = interactions.filter(["user", "time"]).take(row_indices[is_item]).assign(item=items)
    history = select_earliest_pairs(history).assign(is_history=True)
    return concat_interactions([interactions.assign(is_history=False), history])
