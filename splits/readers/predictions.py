"""The reader of external predictions: scored or ranked items from another program."""

import re
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from ...common.errors import ShiftrecError
from ..interactions import PAIR_COLUMNS
from .column_names import PREDICTION_SCHEMA
from .delimited import SAMPLE_LINE_COUNT
from .file_format import FileFormat
from .file_names import has_binary_suffix
from .schema import find_columns
from .streams import open_text
from .table import ROW_HINT, Table, read_table
from .values import read_ids, read_numbers

TREC_LINE = re.compile(r"\S+\s+(\S+)\s+\S+\s+\d+\s+[-+\w.]+\s+\S+")
TREC_FORMAT = {"separator": " ", "header": False, "columns": "user,-,item,rank,score,-"}
HEADER_HINT = (
    "Give it the header user,item,score or user,item,rank, or list the column roles in `columns`."
)


def read_predictions(
    source: str | Path | pd.DataFrame, file_format: FileFormat | None = None
) -> pd.DataFrame:
    """Read the items that another program scored or ranked for each user.

    Args:
        source: A file or frame with `user`, `item` and `score` or `rank` columns, or a TREC run.
        file_format: Overrides the detected format.
    Returns:
        A frame with categorical `user` and `item`, and `score`, where higher is better. If the
        source has only ranks, or ranks that break ties between scores, `score` is the negated rank.
    Raises:
        ShiftrecError: If a column or a value is missing, a pair is duplicated, a user has several
            scores of +inf, or the scores contradict the ranks.
    """
    file_format = file_format or FileFormat()
    if not isinstance(source, pd.DataFrame):
        source = Path(source).expanduser()
        if not file_format.columns and _is_trec_run(source, file_format.encoding):
            file_format = file_format.model_copy(update=TREC_FORMAT)
    table = read_table(source, PREDICTION_SCHEMA, file_format)
    if table.header is None and not file_format.column_order:
        raise ShiftrecError(
            f"{table.source_name} has no header, and is not a TREC run. {HEADER_HINT}"
        )
    columns = find_columns(table, PREDICTION_SCHEMA, PAIR_COLUMNS, file_format)
    if not {"score", "rank"} & columns.keys():
        raise ShiftrecError(
            f"{table.source_name} has no score column and no rank column. {HEADER_HINT}"
        )
    predictions = pd.DataFrame(
        {role: read_ids(table, columns[role], role) for role in PAIR_COLUMNS}
    )
    if predictions.empty:
        raise ShiftrecError(f"{table.source_name} has no predictions. Export them again.")
    template = "this user already has item {}. List each pair once."
    table.raise_if_invalid(columns["item"], predictions.duplicated().to_numpy(), template)
    for role in ("score", "rank"):
        if role in columns:
            predictions[role] = values = read_numbers(table, columns[role], role)
            template = f"the {role} is missing. {ROW_HINT}"
            table.raise_if_invalid(columns[role], np.isnan(values), template)
    if "score" not in columns:
        predictions["score"] = -predictions["rank"]
    elif "rank" in columns:
        predictions["score"] = _break_ties_by_rank(table, columns["score"], predictions)
    is_infinite_tie = (predictions["score"] == np.inf) & predictions.duplicated(["user", "score"])
    table.raise_if_invalid(
        columns.get("score", 0),
        is_infinite_tie.to_numpy(),
        "this user has several scores of {}, whose order is undefined. Use finite scores or ranks.",
    )
    return predictions[["user", "item", "score"]]


def _break_ties_by_rank(table: Table, score_index: int, predictions: pd.DataFrame) -> pd.Series:
    """Return the scores, or the negated dense ranks if the ranks order any equal scores."""
    ordered = predictions.sort_values(["user", "rank", "score"], ascending=[True, True, False])
    is_inversion = ordered.groupby("user", observed=True)["score"].diff().sort_index() > 0
    template = "the score {} exceeds the score of a better rank. Keep only the correct column."
    table.raise_if_invalid(score_index, np.asarray(is_inversion), template)
    is_distinct = ~ordered.duplicated(["user", "rank", "score"])
    if not (is_distinct & ordered.duplicated(["user", "score"])).any():
        return predictions["score"]
    return -is_distinct.groupby(ordered["user"], observed=True).cumsum().astype(float)


def _is_trec_run(path: Path, encoding: str) -> bool:
    """Return whether the first lines have TREC's six fields, of which the second is constant."""
    if has_binary_suffix(path.name):
        return False
    with open_text(path, encoding) as stream:
        lines = [line.strip() for line in islice(stream, SAMPLE_LINE_COUNT)]
    matches = [TREC_LINE.fullmatch(line) for line in lines if line]
    iterations = {match and match[1] for match in matches}
    return len(iterations) == 1 and None not in iterations
