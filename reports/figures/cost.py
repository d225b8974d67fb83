"""The primary score against the training time."""

import pandas as pd
from matplotlib.axes import Axes

from ..formatting import join_sentences
from ..text import captions
from .base import ReportFigure
from .data import select_primary_scores
from .labels import add_legend, escape_label, set_decimal_log_ticks
from .primitives import draw_points
from .styles import ModelStyles

MIN_SECONDS = 0.01


class CostFigure(ReportFigure):
    def select_data(self) -> pd.DataFrame | None:
        frame = select_primary_scores(self.comparison).merge(self.comparison.compute_costs())
        return frame if frame["fit_seconds"].count() > 1 else None

    def describe_data(self, frame: pd.DataFrame) -> str:
        is_clipped = frame["fit_seconds"].min() < MIN_SECONDS
        return join_sentences(
            f"{captions.format_primary_score(self.comparison)} against the median training time.",
            f"Times under {MIN_SECONDS} s are drawn at that value." if is_clipped else "",
        )

    def plot_data(self, frame: pd.DataFrame, ax: Axes, styles: ModelStyles) -> None:
        metric = escape_label(captions.format_primary_score(self.comparison))
        plot_cost(frame, ax, looks=styles, metric=metric)


def plot_cost(
    frame: pd.DataFrame, ax: Axes, *, looks: ModelStyles | None = None, metric: str = "Score"
) -> None:
    """Draw each model's score against its training time, on a log axis from `MIN_SECONDS`.

    Args:
        frame: One row per model. Columns: model, fit_seconds, value.
        looks: The result of `model_looks`.
        metric: The label of the y-axis.
    """
    seconds = frame["fit_seconds"].clip(lower=MIN_SECONDS)
    entries = draw_points(frame.assign(fit_seconds=seconds), ax, "fit_seconds", "value", looks)
    add_legend(ax, entries, has_frame=True)
    ax.set(xscale="log", xlim=(seconds.min() / 2.5, seconds.max() * 2.5))
    ax.set(xlabel="Training time in seconds", ylabel=metric)
    set_decimal_log_ticks(ax.xaxis)
