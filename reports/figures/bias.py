"""The primary score against the popularity of the recommended items."""

import pandas as pd
from matplotlib.axes import Axes

from ..metrics import get_cutoff, replace_family
from ..text import captions
from .base import ReportFigure
from .data import select_primary_scores
from .labels import add_legend, escape_label
from .primitives import draw_points
from .styles import ModelStyles


class BiasFigure(ReportFigure):
    def select_data(self) -> pd.DataFrame | None:
        comparison = self.comparison
        scores = comparison.get_scores(replace_family(comparison.metric, "popularity"))
        popularity = scores[comparison.primary_test.kind]
        if popularity.count() < 2:
            return None
        return select_primary_scores(comparison).assign(bias=popularity)

    def describe_data(self, frame: pd.DataFrame) -> str:
        score_name = captions.format_primary_score(self.comparison)
        return f"{score_name} against the mean training popularity of the recommended items."

    def plot_data(self, frame: pd.DataFrame, ax: Axes, styles: ModelStyles) -> None:
        metric = escape_label(captions.format_primary_score(self.comparison))
        x_label = f"Popularity of the top {get_cutoff(self.comparison.metric)}"
        plot_bias(frame, ax, looks=styles, metric=metric, bias=x_label)


def plot_bias(
    frame: pd.DataFrame,
    ax: Axes,
    *,
    looks: ModelStyles | None = None,
    metric: str = "Score",
    bias: str = "Popularity",
) -> None:
    """Draw each model's score against the popularity of its recommendations.

    Args:
        frame: One row per model. Columns: model, bias, value.
        looks: The result of `model_looks`.
        metric: The label of the y-axis.
        bias: The label of the x-axis.
    """
    add_legend(ax, draw_points(frame, ax, "bias", "value", looks), has_frame=True)
    ax.set(xlabel=bias, ylabel=metric)
