"""Recall by item popularity and by user activity."""

from collections.abc import Sequence
from typing import Self

import pandas as pd
from matplotlib.axes import Axes

from ...common.errors import UnknownNameError
from ..comparison import Comparison
from ..metrics import collect_descriptors, format_metric_label
from .base import ReportFigure
from .data import select_group_scores
from .labels import add_legend, escape_label
from .primitives import draw_lines, label_groups
from .styles import ModelStyles

GROUPINGS = ("item popularity", "user activity")


class GroupsFigure(ReportFigure):
    def __init__(self, grouping: str, comparisons: Sequence[Comparison]) -> None:
        super().__init__(grouping, comparisons)
        self.grouping = grouping

    @classmethod
    def create_instances(cls, name: str, comparisons: Sequence[Comparison]) -> list[Self]:
        return [cls(grouping, comparisons) for grouping in GROUPINGS]

    def select_data(self) -> pd.DataFrame | None:
        scores = select_group_scores(self.comparison, self.grouping)
        kind = self.comparison.primary_test.kind
        return None if scores is None else scores.assign(value=scores[kind])

    def describe_data(self, frame: pd.DataFrame) -> str:
        return f"{self._format_score_name(frame)} by {self.grouping}."

    def plot_data(self, frame: pd.DataFrame, ax: Axes, styles: ModelStyles) -> None:
        metric = escape_label(self._format_score_name(frame))
        plot_groups(frame, ax, looks=styles, metric=metric, by=self.grouping.capitalize())

    def _format_score_name(self, frame: pd.DataFrame) -> str:
        metric = self.comparison.format_metric(frame["metric"].iloc[0])
        return f"{self.comparison.primary_test_label} {metric}"


def plot_groups(
    frame: pd.DataFrame,
    ax: Axes,
    *,
    looks: ModelStyles | None = None,
    metric: str | None = None,
    by: str | None = None,
) -> None:
    """Draw each model's score in groups of items or users.

    Args:
        frame: Columns: model, group, position, value. Alternatively `comparison.stored("groups")`,
            whose scores on the OOD test set, or on the only test set, are averaged over seeds.
        looks: The result of `model_looks`.
        metric: The label of the y-axis.
        by: The label of the x-axis. For stored groups it also selects the grouping, and defaults
            to "Item popularity".
    """
    if {"by", "test"} <= set(frame):
        by = by or "Item popularity"
        frame, score_name = _average_stored_groups(frame, by)
        metric = metric or score_name
    add_legend(ax, draw_lines(frame, ax, "position", "value", looks))
    label_groups(ax, frame, by or "Group")
    ax.set_ylabel(metric or "Score")


def _average_stored_groups(groups: pd.DataFrame, grouping: str) -> tuple[pd.DataFrame, str]:
    """Return the means of one grouping over seeds, and the name of the score."""
    rows = groups[groups["by"] == grouping.lower()]
    if rows.empty:
        raise UnknownNameError("grouping", grouping, groups["by"].unique())
    is_ood = rows["test"] == "ood"
    rows, test_label = (rows[is_ood], "OOD") if is_ood.any() else (rows, "Test")
    metric = rows["metric"].mode()[0]
    by_group = rows[rows["metric"] == metric].groupby(["model", "position", "group"], sort=False)
    metric_label = format_metric_label(metric, collect_descriptors())
    return by_group["value"].mean().reset_index(), f"{test_label} {metric_label}"
