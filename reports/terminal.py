"""Terminal output of the primary tables."""

from rich import box
from rich.console import Console, JustifyMethod
from rich.table import Table as RichTable
from rich.text import Text

from .comparison_builder import Names, compare
from .formatting import MINUS, replace_unprintable
from .results import Directories, load_results
from .tables.base import Column, Table
from .tables.builders import build_scores_table, build_unmatched_table
from .tables.columns import PROBLEM_COLUMN_TITLE
from .text import captions
from .text.warnings import collect_warnings

MIN_NAME_WIDTH = 8
STYLE_BY_RANK = {0: "", 1: "bold", 2: "underline"}
# For terminals and pipes whose encoding lacks these characters.
ASCII_REPLACEMENTS = str.maketrans({"±": "+-", MINUS: "-", "↑": "^", "↓": "v", "∞": "inf"})


def print_summary(
    directories: Directories,
    *,
    models: Names = None,
    datasets: Names = None,
    metric: str | None = None,
    baseline: str | None = None,
    selection: str | None = None,
    console: Console | None = None,
) -> None:
    """Print each split's IID scores, OOD scores and drops, followed by any warnings.

    `compare` describes `models`, `datasets`, `metric` and `baseline`.

    Args:
        directories: A results directory, or a list of them.
        selection: The selection criterion to print. By default, those that the runs requested.
        console: The destination. By default, standard output.
    """
    console = console or Console()
    comparisons = compare(
        load_results(directories),
        models=models,
        datasets=datasets,
        metric=metric,
        baseline=baseline,
        selection=selection,
    )
    comparisons = [comparison for comparison in comparisons if selection or comparison.is_requested]
    for comparison in comparisons:
        heading = f"{captions.format_heading(comparison)}: {comparison.format_metric()}"
        scores_table = build_scores_table(comparison, [comparison.metric])
        console.line()
        console.print(_build_text(heading, console, "bold"))
        console.print(_build_rich_table(scores_table, console))
        console.print(_build_text(scores_table.caption, console, "dim"))
        if unmatched_table := build_unmatched_table(comparison, [comparison.metric]):
            console.line()
            console.print(_build_rich_table(unmatched_table, console))
            console.print(_build_text(captions.UNMATCHED_NOTE, console, "dim"))
    for warning in collect_warnings(comparisons):
        console.print(_build_text(f"Warning: {warning}", console, "yellow"))


def _build_rich_table(table: Table, console: Console) -> RichTable:
    output = RichTable(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=False)
    # The warnings below the tables count the runs, which leaves the width for the numbers.
    columns = [column for column in table.columns if column.title != PROBLEM_COLUMN_TITLE]
    texts_by_column = [_build_cell_texts(column, console) for column in columns]
    min_width = sum(
        max(len(column.title), *map(len, texts)) + 2 if column.is_numeric else MIN_NAME_WIDTH
        for column, texts in zip(columns, texts_by_column, strict=True)
    )
    # Names wrap first. Below `min_width` numbers wrap too, since cropping would remove digits.
    for column in columns:
        no_wrap = column.is_numeric and console.width >= min_width
        justify: JustifyMethod = "right" if column.is_numeric else "left"
        output.add_column(column.title, justify=justify, overflow="fold", no_wrap=no_wrap)
    for row in zip(*texts_by_column, strict=True):
        output.add_row(*row)
    return output


def _build_cell_texts(column: Column, console: Console) -> list[Text]:
    """Return the cells padded on the right, so that the means of a column are aligned."""
    suffixes = [
        (f"±{cell.std}" if cell.std else "")
        + cell.significance_mark
        + (f"({cell.problem_marks})" if cell.problems else "")
        for cell in column.cells
    ]
    width = max(map(len, suffixes))
    return [
        _build_text(cell.text, console, STYLE_BY_RANK[cell.rank])
        + _build_text(suffix.ljust(width), console, "")
        for cell, suffix in zip(column.cells, suffixes, strict=True)
    ]


def _build_text(text: str, console: Console, style: str) -> Text:
    """Return `text` in the console's encoding, without interpreting markup."""
    if console.options.ascii_only:
        encoded = text.translate(ASCII_REPLACEMENTS).encode(console.encoding, "replace")
        text = encoded.decode(console.encoding)
    return Text.styled(replace_unprintable(text), style)
