"""The cells and columns from which tables of models are built."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from math import isnan

import pandas as pd

from ...common.records import PROBLEMS
from ..comparison import Comparison
from ..formatting import format_interval, format_number
from ..statistics import ALPHA
from ..text.captions import describe_model_problems
from .base import Cell, Column

HIGHER_MARK, LOWER_MARK = "↑", "↓"
PROBLEM_COLUMN_TITLE = "Runs"


def build_model_column(names: Iterable[str]) -> Column:
    """Return the column of model names."""
    return Column("Model", [Cell(name) for name in names])


def build_problem_columns(comparison: Comparison) -> list[Column]:
    """Return a column that counts each model's runs by problem, if any run has one."""
    cells = [Cell(describe_model_problems(comparison, name)) for name in comparison.ranking]
    return [Column(PROBLEM_COLUMN_TITLE, cells)] if any(cell.text for cell in cells) else []


def build_number_cell(value: float, format_spec: str, significance_mark: str = "") -> Cell:
    return Cell(format_number(value, format_spec), {"": value}, significance_mark=significance_mark)


def build_score_cells(
    scores: pd.DataFrame,
    kind: str,
    *,
    marks: Mapping[str, str] | None = None,
    is_ranked: bool = True,
    show_std: bool = True,
) -> list[Cell]:
    """Return each model's mean and standard deviation on one test set.

    Args:
        scores: A frame with the columns model, `kind` and `kind`_sd.
        kind: Either "iid" or "ood".
        marks: The significance marks by model.
        is_ranked: Whether to rank the two best scores. Scores that round alike share a rank.
    """
    format_spec = ".1f" if scores[kind].max() >= 10 else ".4f"
    ranks = {}
    if is_ranked and scores[kind].count() > 1:
        rounded_scores = {float(f"{value:{format_spec}}") for value in scores[kind].dropna()}
        best_scores = sorted(rounded_scores, reverse=True)[:2]
        ranks = {format_number(x, format_spec): rank for rank, x in enumerate(best_scores, 1)}
    return [
        Cell(
            format_number(mean, format_spec),
            {"": mean, "sd": std},
            std=format_number(std, format_spec) if show_std and not isnan(std) else "",
            significance_mark=(marks or {}).get(name, ""),
            rank=ranks.get(format_number(mean, format_spec), 0),
        )
        for name, mean, std in zip(scores["model"], scores[kind], scores[f"{kind}_sd"], strict=True)
    ]


def build_drop_cells(drops: pd.DataFrame, marks: Mapping[str, str] | None = None) -> list[Cell]:
    return [
        build_number_cell(100 * drop, ".1f", (marks or {}).get(name, ""))
        for name, drop in zip(drops["model"], drops["drop"], strict=True)
    ]


def build_interval_cells(drops: pd.DataFrame) -> list[Cell]:
    return [
        Cell(format_interval(low, high), {"low": 100 * low, "high": 100 * high})
        for low, high in zip(drops["low"], drops["high"], strict=True)
    ]


def build_p_value_cells(p_values: Iterable[float]) -> list[Cell]:
    return [Cell("<0.001" if p < 0.001 else format_number(p, ".3f"), {"": p}) for p in p_values]


def build_significance_marks(
    tests: pd.DataFrame, difference_column: str, p_value_column: str
) -> dict[str, str]:
    """Return an arrow for each model in `tests` that differs significantly from the baseline."""
    significant = tests[tests[p_value_column] < ALPHA]
    return {
        name: HIGHER_MARK if value > 0 else LOWER_MARK
        for name, value in zip(significant["model"], significant[difference_column], strict=True)
    }


def mark_problems(
    cells: Sequence[Cell],
    names: Sequence[str],
    comparison: Comparison,
    severity: float | None = None,
) -> list[Cell]:
    """Add the runs' problems to each number. For a model without a number, show its status.

    Args:
        names: The model of each cell.
        severity: The severity of the numbers. By default, the primary severity.
    """
    marked_cells = []
    for cell, name in zip(cells, names, strict=True):
        problems = tuple(comparison.count_problems(name, severity))
        if name in comparison.runs:
            marked_cells.append(replace(cell, problems=problems) if cell.text else cell)
        else:
            marked_cells.append(replace(cell, text=problems[0]) if problems else cell)
    return marked_cells


def describe_problem_marks(columns: Iterable[Column]) -> str:
    """Return the legend of the problem marks in `columns`."""
    present = {problem for column in columns for cell in column.cells for problem in cell.problems}
    return " ".join(
        f"({problem.mark}) {name.capitalize()}: {problem.description}."
        for name, problem in PROBLEMS.items()
        if name in present
    )
