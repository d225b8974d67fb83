"""The variants of one model, against a reference variant."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from ..comparison import Comparison
from ..formatting import join_sentences
from ..results import group_by
from ..text import captions
from .base import ReportFigure
from .labels import (
    add_legend,
    escape_label,
)
from .primitives import draw_error_bars, label_model_rows
from .styles import GRAY, GUIDE_LINE, ModelStyles, model_looks


class AblationFigure(ReportFigure):
    row_inches = 0.2

    def __init__(self, name: str, comparisons: Sequence[Comparison], scores: pd.DataFrame) -> None:
        super().__init__(name, comparisons)
        self.scores = scores

    @classmethod
    def create_instances(cls, name: str, comparisons: Sequence[Comparison]) -> Iterator[Self]:
        """Yield one figure for each model that has variants."""
        (comparison,) = comparisons
        scores = comparison.get_scores().set_index("model").dropna(subset=["iid", "ood"])
        runs = (comparison.runs[model][0] for model in scores.index)
        families = [
            family
            for family in group_by(runs, lambda run: run.record.variant_of or run.model).values()
            if len(family) > 1 and any(run.is_variant for run in family)
        ]
        for number, family in enumerate(families, 1):
            # The reference is never selected by its test score.
            reference = min(
                family, key=lambda run: (run.name != comparison.baseline, run.is_variant, run.name)
            )
            names = [reference.name, *(run.name for run in family if run is not reference)]
            yield cls(f"{name}-{number}", comparisons, scores.loc[names].reset_index())

    def select_data(self) -> pd.DataFrame:
        return self.scores

    def describe_data(self, frame: pd.DataFrame) -> str:
        return join_sentences(
            f"Variants of one model. The dashed line is the OOD score of {frame['model'].iloc[0]}.",
            captions.describe_error_bars(frame["ood_sd"]),
        )

    def plot_data(self, frame: pd.DataFrame, ax: Axes, styles: ModelStyles) -> None:
        plot_ablation(frame, ax, looks=styles, metric=escape_label(self.comparison.format_metric()))


def plot_ablation(
    frame: pd.DataFrame, ax: Axes, *, looks: ModelStyles | None = None, metric: str = "Score"
) -> None:
    """Draw each variant's IID and OOD scores, with a line at the first row's OOD score.

    Args:
        frame: One row per variant. Columns: model, iid, iid_sd, ood, ood_sd.
        looks: The result of `model_looks`.
        metric: The label of the x-axis.
    """
    styles = looks or model_looks(frame["model"])
    rows = np.arange(len(frame))
    ax.hlines(rows, frame["iid"], frame["ood"], color="#bbbbbb", zorder=1)
    for row, (name, iid, ood) in enumerate(frame[["model", "iid", "ood"]].to_numpy()):
        ax.plot(iid, row, marker="|", markersize=7, markeredgewidth=1.4, color=GRAY)
        ax.plot(ood, row, **{**styles[name], "zorder": 4})
    for kind in ("iid", "ood"):
        draw_error_bars(ax, frame, kind, rows)
    ax.axvline(frame["ood"].iloc[0], linestyle="--", **GUIDE_LINE)
    label_model_rows(ax, frame["model"], metric)
    entries = {
        label: Line2D([], [], marker=marker, markersize=5, linestyle="", color=GRAY)
        for label, marker in (("IID", "|"), ("OOD", "o"))
    }
    add_legend(ax, entries)
