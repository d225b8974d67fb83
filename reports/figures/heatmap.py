"""The scores of every model on every split."""

from math import isnan

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes

from ..formatting import format_number, format_percent
from ..tables.overview import build_overview_frame
from .base import ReportFigure
from .labels import escape_label, wrap_label
from .styles import SINGLE_SPACING, ModelStyles

SPLIT_LINE_LENGTH = 16


class HeatmapFigure(ReportFigure):
    scope = "overview"
    row_inches = 0.26

    def select_data(self) -> pd.DataFrame:
        return build_overview_frame(self.comparisons)

    def describe_data(self, frame: pd.DataFrame) -> str:
        return (
            f"{self.comparison.format_metric()} on each split. Darker cells are nearer to the "
            "split's best OOD score; a blank cell has no finished run."
        )

    def plot_data(self, frame: pd.DataFrame, ax: Axes, styles: ModelStyles) -> None:
        plot_heatmap(frame, ax, metric=escape_label(self.comparison.format_metric()))

    def needs_page_width(self, frame: pd.DataFrame) -> bool:
        return len(self.comparisons) > 2 or super().needs_page_width(frame)


def plot_heatmap(
    frame: pd.DataFrame, ax: Axes, *, looks: ModelStyles | None = None, metric: str = "Score"
) -> None:
    """Draw a grid of models by split, shaded by OOD score relative to the split's best score.

    Args:
        frame: One row per model and split. Columns: model, split, iid, ood, drop.
        looks: Unused, since the rows are labeled. All plot functions accept it.
        metric: The metric's name in the label of the x-axis.
    """
    best_scores = frame.groupby("split")["ood"].transform("max")
    cells = frame.assign(
        shade=(frame["ood"] / best_scores).fillna(frame["ood"]),
        text=[_format_cell(*row) for row in frame[["iid", "ood", "drop"]].to_numpy()],
    )
    models, splits = frame["model"].unique(), frame["split"].unique()
    shades, texts = (
        cells.pivot(index="model", columns="split", values=column).loc[models, splits]
        for column in ("shade", "text")
    )
    sns.heatmap(
        shades,
        annot=texts,
        fmt="",
        annot_kws={"size": 7.5, "color": "black", **SINGLE_SPACING},
        cmap="Blues",
        vmin=0,
        vmax=1.8,
        cbar=False,
        linewidths=1,
        xticklabels=False,
        yticklabels=False,
        ax=ax,
    )
    split_labels = [wrap_label(split, SPLIT_LINE_LENGTH) for split in splits]
    ax.set_xticks(np.arange(len(splits)) + 0.5, split_labels, **SINGLE_SPACING)
    ax.set_yticks(np.arange(len(models)) + 0.5, list(map(wrap_label, models)), **SINGLE_SPACING)
    ax.tick_params(length=0, labeltop=True, labelbottom=False)
    ax.set(xlabel=f"{metric}: IID → OOD (drop)", ylabel="")


def _format_cell(iid: float, ood: float, drop: float) -> str:
    scores = f"{format_number(iid, '.4f')} → {format_number(ood, '.4f')}"
    return scores if isnan(drop) else f"{scores}\n({format_percent(drop)})"
