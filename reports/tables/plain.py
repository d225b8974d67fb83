"""Markdown and CSV output, in which the user's text is never interpreted as markup or a formula."""

import csv
import io
import re
from math import isfinite, isnan

from ..formatting import replace_unprintable
from .base import Cell, Table

FORMULA_PREFIXES = ("=", "+", "-", "@")
STATUS_TEXTS = ("failed", "unfinished")
"""The texts of a cell whose model has no finished run."""
MARKDOWN_BY_RANK = {0: "{}", 1: "**{}**", 2: "<u>{}</u>"}


def format_markdown_table(table: Table) -> str:
    """Return `table` as a pipe table, followed by its caption."""
    header = [_escape_markdown(column.full_title) for column in table.columns]
    alignments = ["--:" if column.is_numeric else ":--" for column in table.columns]
    rows = [[_format_markdown_cell(cell) for cell in row] for row in table.rows]
    lines = [f"| {' | '.join(cells)} |\n" for cells in [header, alignments, *rows]]
    return f"{''.join(lines)}\n{_escape_markdown(table.caption)}\n"


def format_csv_table(table: Table) -> str:
    """Return `table` with one unrounded number per field, after the columns of its context."""
    csv_columns: list[list[float | str]] = [
        [title, *[_escape_csv(text)] * len(table.rows)] for title, text in table.context.items()
    ]
    for column in table.columns:
        title, cells = column.full_title, column.cells
        suffixes = dict.fromkeys(suffix for cell in cells for suffix in cell.values)
        for suffix in suffixes:
            header = _escape_csv(f"{title} {suffix}".strip())
            csv_columns.append([header, *(_get_csv_value(cell, suffix) for cell in cells)])
        if any(cell.problems for cell in cells):
            header = _escape_csv(f"{title} problems")
            csv_columns.append([header, *("; ".join(cell.problems) for cell in cells)])
        if not suffixes:
            csv_columns.append([_escape_csv(title), *(_escape_csv(cell.text) for cell in cells)])
    buffer = io.StringIO()
    # Without quotes, a spreadsheet that splits at semicolons would start a new cell inside a name.
    writer = csv.writer(buffer, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows(zip(*csv_columns, strict=True))
    return buffer.getvalue()


def _escape_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|~&$#]", r"\\\g<0>", replace_unprintable(text))


def _format_markdown_cell(cell: Cell) -> str:
    return MARKDOWN_BY_RANK[cell.rank].format(_escape_markdown(cell.text)) + cell.annotations


def _escape_csv(text: str) -> str:
    """Prefix an apostrophe to text that a spreadsheet would evaluate as a formula."""
    text = replace_unprintable(text)
    return f"'{text}" if text.lstrip().startswith(FORMULA_PREFIXES) else text


def _get_csv_value(cell: Cell, suffix: str) -> float | str:
    value = cell.values[suffix]
    if isnan(value):
        return cell.text if cell.text in STATUS_TEXTS else ""
    # Ten digits omit the last bits, which depend on summation order. "-inf" would be a formula.
    return float(f"{value:.10g}") if isfinite(value) else "unbounded"
