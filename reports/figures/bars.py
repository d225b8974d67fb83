"""The IID and OOD scores of each model as bars, with the drop."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from ..formatting import format_percent, join_sentences
from ..text import captions
from .base import ReportFigure
from .labels import add_legend, escape_label
from .primitives import draw_error_bars, label_model_rows
from .styles import GRAY, ModelStyles, model_looks

BAR_HEIGHT = 0.38


class BarsFigure(ReportFigure):
    row_inches = 0.22

    def select_data(self) -> pd.DataFrame:
        summary = self.comparison.summary()
        return summary[summary["model"].isin(self.comparison.runs)]

    def describe_data(self, frame: pd.DataFrame) -> str:
        comparison = self.comparison
        return join_sentences(
            f"{comparison.format_metric()} by model, "
            f"best {comparison.primary_test_label} score first.",
            captions.describe_error_bars(frame["iid_sd"]),
            "" if comparison.is_matched else captions.UNMATCHED_NOTE,
            captions.describe_missing_drop(comparison),
        )

    def plot_data(self, frame: pd.DataFrame, ax: Axes, styles: ModelStyles) -> None:
        comparison = self.comparison
        metric = comparison.format_metric() + ("" if comparison.is_matched else ", unmatched")
        iid_label = comparison.split.get_test_label("iid")
        plot_bars(frame, ax, looks=styles, metric=escape_label(metric), iid_label=iid_label)


def plot_bars(
    frame: pd.DataFrame,
    ax: Axes,
    *,
    looks: ModelStyles | None = None,
    metric: str = "Score",
    iid_label: str = "IID",
) -> None:
    """Draw each model's IID and OOD scores as horizontal bars, annotated with the drop.

    Args:
        frame: One row per model. Columns: model, iid, iid_sd, ood, ood_sd, drop.
        looks: The result of `model_looks`.
        metric: The label of the x-axis.
        iid_label: The legend label of the IID bars.
    """
    styles = looks or model_looks(frame["model"])
    colors = [styles[name]["color"] for name in frame["model"]]
    kinds = [kind for kind in ("iid", "ood") if frame[kind].notna().any()]
    entries = {}
    for index, kind in enumerate(kinds):
        is_ood = kind == "ood"
        y = np.arange(len(frame)) + BAR_HEIGHT * (index - (len(kinds) - 1) / 2)
        ax.barh(y, frame[kind], BAR_HEIGHT, color=colors if is_ood else "white", edgecolor=colors)
        draw_error_bars(ax, frame, kind, y)
        patch = Patch(facecolor=GRAY if is_ood else "white", edgecolor=GRAY)
        entries["OOD" if is_ood else iid_label] = patch
    label_model_rows(ax, frame["model"], metric)
    ax.set_xlim(left=0)
    add_legend(ax, entries)
    if frame["drop"].notna().any():
        _annotate_drops(ax, frame["drop"])


def _annotate_drops(ax: Axes, drops: pd.Series) -> None:
    offset: dict[str, Any] = {"xytext": (30, 0), "textcoords": "offset points", "ha": "right"}
    transform = ax.get_yaxis_transform()
    for row, drop in enumerate(drops):
        ax.annotate(format_percent(drop), (1, row), xycoords=transform, va="center", **offset)
    ax.annotate("Drop", (1, 1), xycoords="axes fraction", va="bottom", weight="bold", **offset)
