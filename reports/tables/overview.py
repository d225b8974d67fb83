"""The table of models by split, for studies with several splits."""

from collections.abc import Sequence
from math import ceil

import pandas as pd

from ..comparison import Comparison
from ..formatting import join_sentences
from ..results import group_by
from ..text import captions
from .base import Column, Table
from .columns import (
    build_model_column,
    build_score_cells,
    build_significance_marks,
    describe_problem_marks,
    mark_problems,
)

MAX_SPLITS_PER_OVERVIEW = 6


def group_into_overviews(comparisons: Sequence[Comparison]) -> list[list[Comparison]]:
    """Group the comparisons with OOD scores by criterion, into groups that fit a page's width."""
    with_ood = [
        comparison
        for comparison in comparisons
        if comparison.runs and comparison.primary_test.kind == "ood"
    ]
    overviews = []
    for group in group_by(with_ood, lambda comparison: comparison.selection).values():
        size = len(group)
        count = ceil(size / MAX_SPLITS_PER_OVERVIEW) if size > 1 else 0
        overviews += [group[size * i // count : size * (i + 1) // count] for i in range(count)]
    return overviews


def build_overview_frame(comparisons: Sequence[Comparison]) -> pd.DataFrame:
    """Return the columns of `Comparison.summary` and `split`, for every model and split.

    Models are sorted by their mean OOD score relative to each split's best score.
    """
    frames = [
        comparison.summary().assign(split=_format_split_label(comparison))
        for comparison in comparisons
    ]
    rows = pd.concat(frames, ignore_index=True)
    relative_scores = rows["ood"] / rows.groupby("split")["ood"].transform("max")
    means = relative_scores.groupby(rows["model"]).mean()
    names = means.sort_values(ascending=False, kind="stable").index
    index = pd.MultiIndex.from_product([names, rows["split"].unique()], names=["model", "split"])
    return rows.set_index(["model", "split"]).reindex(index).reset_index()


def build_overview_table(comparisons: Sequence[Comparison]) -> Table:
    """Return the OOD scores with one row per model and one column per comparison."""
    frame, first = build_overview_frame(comparisons), comparisons[0]
    names = list(frame["model"].unique())
    columns = [build_model_column(names)]
    for comparison in comparisons:
        label, dataset_label = _format_split_label(comparison), comparison.split.dataset_label
        marks = build_significance_marks(comparison.get_tests(first.metric), "gain", "gain_p")
        cells = build_score_cells(frame[frame["split"] == label], "ood", marks=marks)
        title = label.removeprefix(f"{dataset_label}, ")
        columns.append(Column(title, mark_problems(cells, names, comparison), dataset_label))
    baseline = next(filter(None, (comparison.baseline for comparison in comparisons)), None)
    marks_note = f"Arrows mark a difference from {baseline} (paired, Holm-adjusted p < 0.05)."
    caption = join_sentences(
        f"OOD {first.format_metric()} on each split, with its standard deviation over seeds.",
        marks_note if baseline else "",
        captions.describe_joint_setup(comparisons),
        describe_problem_marks(columns),
    )
    return Table("overview", caption, columns, {"Selection": first.selection})


def _format_split_label(comparison: Comparison) -> str:
    return comparison.split.title + ("" if comparison.is_matched else ", unmatched")
