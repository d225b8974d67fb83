"""Readers of social graphs, knowledge graphs and item features."""

import logging
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...common.errors import ShiftrecError
from .column_names import (
    ENTITY_LINK_SCHEMA,
    ITEM_FEATURE_SCHEMA,
    KNOWLEDGE_GRAPH_SCHEMA,
    RECBOLE_TYPE_SUFFIX,
    SOCIAL_GRAPH_SCHEMA,
    TIME_NAMES,
    Schema,
    match_column_names,
    normalize_column_name,
)
from .delimited import Records
from .file_format import FileFormat
from .interactions import parse_adjacency_list
from .schema import (
    SAMPLE_ROW_COUNT,
    build_ambiguous_layout_error,
    classify_column,
    find_columns,
    find_time_columns,
    is_adjacency_list,
    log_inferred_roles,
    log_inferred_time_column,
    log_unused_columns,
)
from .table import Table, build_table, read_table, read_table_or_records
from .values import (
    MIN_SERIAL_DATE,
    encode_ids,
    parse_numbers,
    read_ids,
    read_numbers,
    read_strings,
    read_timestamps,
)

logger = logging.getLogger(__name__)

FORMATTED_NUMBER_PATTERN = r"[^\w\[]?\d[\d.,\s]*\W?"
CATEGORICAL_NAME = re.compile(
    r"(?i:categor|brand|genre|type|code|(^|[\W_])id$)|[a-z]I[dD]$|:token$"
)


def read_social_graph(path: Path, file_format: FileFormat) -> pd.DataFrame:
    """Read an edge list, an adjacency list, or a table with a column of friend lists.

    Returns:
        A frame of `user`, `friend` and any `time`, without the links whose weight is 0 or less.
    """
    table = read_table_or_records(path, SOCIAL_GRAPH_SCHEMA, file_format)
    if isinstance(table, Records):
        layout = file_format.columns
        is_adjacency = layout == "adjacency" if layout else is_adjacency_list(table)
        if is_adjacency is None:
            hint = "Write one link per line, under the header user,friend, or set `columns`."
            raise build_ambiguous_layout_error(table, hint)
        if is_adjacency:
            return parse_adjacency_list(table, "friend")
        table = build_table(table, None)
    columns = _find_graph_columns(table, SOCIAL_GRAPH_SCHEMA, ["user", "friend"], file_format)
    links = pd.DataFrame({"user": read_ids(table, columns["user"], "user")})
    friend_name = table.header and normalize_column_name(table.header[columns["friend"]])
    if has_friend_lists := friend_name in ("friendlist", "friends"):
        friend_lists = read_strings(table, columns["friend"]).to_pandas()
        links["friend"] = friend_lists.str.findall(r"""[^\s,\[\]'"]+""")
    else:
        links["friend"] = read_ids(table, columns["friend"], "friend")
    if "time" in columns:
        links["time"] = read_timestamps(table, columns["time"], file_format.time_format)
    if "rating" in columns:
        links = links[~(read_numbers(table, columns["rating"], "weight") <= 0)]
    if has_friend_lists:
        links = links.explode("friend").dropna(subset="friend")
        links["friend"] = encode_ids(pa.array(links["friend"], pa.string()), path)
    return links.reset_index(drop=True)


def read_knowledge_graph(path: Path, file_format: FileFormat) -> pd.DataFrame:
    """Return the distinct triples of a file as `head`, `relation`, `tail` and any `time`."""
    triples = _read_id_tuples(path, KNOWLEDGE_GRAPH_SCHEMA, file_format)
    relation_count, tail_count = triples["relation"].nunique(), triples["tail"].nunique()
    if not file_format.columns and relation_count > 10 * tail_count:
        raise ShiftrecError(
            f"{path} has {relation_count:,} relations and only {tail_count:,} tail entities, so "
            "its columns appear to be in another order. Add a header, or list the column roles, "
            "as in `columns='head,tail,relation'`."
        )
    return triples


def read_entity_links(path: Path, file_format: FileFormat) -> pd.DataFrame:
    """Return the distinct item-entity links of a file as `item`, `entity` and any `time`."""
    return _read_id_tuples(path, ENTITY_LINK_SCHEMA, file_format)


def read_item_features(path: Path, file_format: FileFormat) -> pd.DataFrame:
    """Read one row for each item, or for each item and `time` from which the row is valid.

    Args:
        file_format: In a positional `columns`, any entry except `item`, `time` and `-` is the name
            of a feature.
    Returns:
        A frame of `item`, any `time`, and features of a float, categorical or string dtype.
    Raises:
        ShiftrecError: If the file has no feature, or an item has conflicting rows.
    """
    table = read_table(path, ITEM_FEATURE_SCHEMA, file_format)
    names = list(table.header or [f"feature_{index}" for index in range(table.column_count)])
    if order := file_format.column_order:
        names = ["" if name == "-" else name for name in order]
        roles = ",".join(name if name in ITEM_FEATURE_SCHEMA else "-" for name in order)
        file_format = file_format.model_copy(update={"columns": roles})
    columns = find_columns(table, ITEM_FEATURE_SCHEMA, ["item"] if order else [], file_format)
    columns.setdefault("item", 0)
    if "time" in columns and not order and "time" not in file_format.column_names:
        # A duration, such as a recipe's `time` in minutes, is a feature.
        values, _ = parse_numbers(read_strings(table, columns["time"], SAMPLE_ROW_COUNT))
        is_duration = np.mean(values < MIN_SERIAL_DATE) > 0.5
        if is_duration and not match_column_names([names[columns["time"]]], TIME_NAMES[:1]):
            del columns["time"]
    features = pd.DataFrame({"item": read_ids(table, columns["item"], "item")})
    if "time" in columns:
        features["time"] = read_timestamps(table, columns["time"], file_format.time_format)
        log_inferred_time_column(table, names[columns["time"]])
    for index, name in enumerate(names):
        if index not in columns.values() and name:
            label = re.sub(RECBOLE_TYPE_SUFFIX, "", name)
            label += f"_{index}" if label in (*features, "time") else ""
            feature = _read_feature(table, index, name, label)
            features = pd.concat([features, feature], axis="columns")
    features = features.dropna(axis="columns", how="all")
    key_columns = [name for name in ITEM_FEATURE_SCHEMA if name in features]
    if features.shape[1] == len(key_columns):
        raise ShiftrecError(
            f"{path} has no feature column; expected an item column and at least one other."
        )
    is_conflict = (features.duplicated(key_columns) & ~features.duplicated()).to_numpy()
    template = "item {} has two different rows. Keep one row for each item."
    table.raise_if_invalid(columns["item"], is_conflict, template)
    return features.drop_duplicates(key_columns, ignore_index=True)


def _read_feature(
    table: Table, column_index: int, name: str, label: str
) -> pd.DataFrame | pd.Series:
    """Parse the column `name` as a vector, a numeric, a categorical or a text feature `label`."""
    cells = read_strings(table, column_index)
    strings = cells.to_pandas().rename(label).str.normalize("NFKC").replace("", None)
    if name.endswith(":float_seq") or re.search("embedding|vector", name, re.IGNORECASE):
        elements = strings.str.strip("[] ").str.split(r"[\s,]+", regex=True, expand=True)
        vectors = elements.apply(pd.to_numeric, errors="coerce")
        if vectors.count().sum() == elements.count().sum():
            return vectors.add_prefix(f"{label}_")
    has_categorical_name = CATEGORICAL_NAME.search(name)
    if not has_categorical_name and not name.endswith(":token_seq"):
        values, is_invalid = parse_numbers(cells)
        if not is_invalid.any():
            return pd.Series(np.where(np.isinf(values), np.nan, values), name=label)
        if 2 * strings.str.fullmatch(FORMATTED_NUMBER_PATTERN).sum() > strings.count():
            row_index = int(is_invalid.argmax())
            logger.warning(
                "%s: %r is not a number, so the feature %s is read as non-numeric.",
                table.format_location(row_index),
                cells[row_index].as_py(),
                label,
            )
    is_multivalued = (
        name.endswith("_seq") or pc.any(pc.match_substring_regex(cells, r"[|,;\[]")).as_py()
    )
    has_short_repeated_values = (
        2 * strings.nunique() <= strings.count() and not strings.str.count(" ").mean() > 2
    )
    if not is_multivalued and (has_short_repeated_values or has_categorical_name):
        return strings.astype("category")
    return strings.str.replace("|", " ")


def _read_id_tuples(path: Path, schema: Schema, file_format: FileFormat) -> pd.DataFrame:
    """Return the distinct rows of a file in which every role of `schema` except `time` is an id."""
    table = read_table(path, schema, file_format)
    id_roles = [role for role in schema if role != "time"]
    columns = _find_graph_columns(table, schema, id_roles, file_format)
    frame = pd.DataFrame({role: read_ids(table, columns[role], role) for role in id_roles})
    if "time" in columns:
        frame["time"] = read_timestamps(table, columns["time"], file_format.time_format)
    return frame.drop_duplicates(ignore_index=True)


def _find_graph_columns(
    table: Table, schema: Schema, required_roles: list[str], file_format: FileFormat
) -> dict[str, int]:
    """Return the column index of each role: explicit, by name, or else in the default order.

    The default order is that of `required_roles`. It applies only if no name contradicts it.
    """
    if file_format.column_order:
        return find_columns(table, schema, required_roles, file_format)
    columns = find_columns(table, schema, [], file_format)
    default_columns = {role: index for index, role in enumerate(required_roles)}
    if table.header is None:
        optional_roles = [
            classify_column(table.get_column(index)[:SAMPLE_ROW_COUNT]) or "rating"
            for index in range(len(required_roles), table.column_count)
        ]
        roles = required_roles + optional_roles
        if len(set(roles)) == len(roles) == table.column_count and set(roles) <= set(schema):
            if optional_roles:
                log_inferred_roles(table, roles)
            disabled_roles = file_format.column_names
            return {role: index for index, role in enumerate(roles) if role not in disabled_roles}
    else:
        merged = default_columns | columns
        is_one_to_one = table.column_count == len(merged) == len(set(merged.values()))
        if is_one_to_one and default_columns.items() <= merged.items():
            columns = merged
    if not columns.keys() >= set(required_roles):
        columns = find_columns(table, schema, required_roles, file_format)
    if "time" not in columns | file_format.column_names and table.header:
        time_indices = find_time_columns(table, columns)
        time_names = [table.header[index] for index in time_indices]
        if len(time_indices) > 1:
            raise ShiftrecError(
                f"{table.source_name}: {time_names} could each be the time column. Select one "
                "with `time_column`, or pass `time_column='none'`."
            )
        if time_indices:
            columns["time"] = time_indices[0]
            log_inferred_time_column(table, time_names[0])
    log_unused_columns(table, columns, "To use one, set this file's column roles in `files`.")
    return columns
