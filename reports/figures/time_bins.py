"""The drop against the time after the split point of a temporal shift."""

import pandas as pd
from matplotlib.axes import Axes

from ..formatting import join_sentences
from ..statistics import compute_drop
from .base import ReportFigure
from .data import select_group_scores
from .labels import add_legend, escape_label
from .primitives import describe_clipped_drops, draw_drop_lines, label_groups
from .styles import ModelStyles


class TimeFigure(ReportFigure):
    def select_data(self) -> pd.DataFrame | None:
        if self.comparison.no_drop_reason:
            return None
        scores = select_group_scores(self.comparison, "time from cut")
        if scores is None:
            return None
        return scores.assign(drop=list(map(compute_drop, scores["iid"], scores["ood"])))

    def describe_data(self, frame: pd.DataFrame) -> str:
        return join_sentences(
            "Drop by time after the split point, relative to the IID score of each bin's users.",
            "The legend gives IID → OOD scores on the entire test sets.",
            describe_clipped_drops(frame["drop"]),
        )

    def plot_data(self, frame: pd.DataFrame, ax: Axes, styles: ModelStyles) -> None:
        metric = frame["metric"].iloc[0]
        label = escape_label(self.comparison.format_metric(metric))
        plot_time(frame, ax, looks=styles, metric=label, overall=self.comparison.get_scores(metric))


def plot_time(
    frame: pd.DataFrame,
    ax: Axes,
    *,
    looks: ModelStyles | None = None,
    metric: str = "score",
    overall: pd.DataFrame | None = None,
) -> None:
    """Draw each model's drop in bins of time after the split point.

    Args:
        frame: Columns: model, group, position, drop.
        looks: The result of `model_looks`.
        metric: The metric's name in the label of the y-axis.
        overall: The scores to give in the legend. Columns: model, iid, ood.
    """
    entries = draw_drop_lines(frame, ax, "position", looks, metric, overall)
    label_groups(ax, frame, "Time after the split point")
    add_legend(ax, entries)
