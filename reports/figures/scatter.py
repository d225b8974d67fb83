"""The OOD score against the IID score."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes

from ..comparison import Comparison, select_severity
from ..formatting import join_sentences
from .base import ReportFigure
from .data import average_by_test
from .labels import add_legend, escape_label
from .primitives import draw_points
from .styles import GUIDE_LINE, ModelStyles, model_looks


class ScatterFigure(ReportFigure):
    def __init__(self, name: str, comparisons: Sequence[Comparison]) -> None:
        super().__init__(name, comparisons)
        self.sweep = _select_sweep(self.comparison)

    def select_data(self) -> pd.DataFrame | None:
        return None if self.comparison.no_drop_reason else self.comparison.get_scores()

    def describe_data(self, frame: pd.DataFrame) -> str:
        sweep_note = (
            "Each path sweeps the strength of a score adjustment on the test data, for display "
            "only: it is the frontier that a debiasing method has to exceed."
        )
        return join_sentences(
            "OOD against IID score. A model on the diagonal has no drop.",
            "" if self.sweep is None else sweep_note,
        )

    def plot_data(self, frame: pd.DataFrame, ax: Axes, styles: ModelStyles) -> None:
        metric = escape_label(self.comparison.format_metric())
        plot_scatter(frame, ax, looks=styles, metric=metric, sweep=self.sweep)


def plot_scatter(
    frame: pd.DataFrame,
    ax: Axes,
    *,
    looks: ModelStyles | None = None,
    metric: str = "score",
    sweep: pd.DataFrame | None = None,
) -> None:
    """Draw each model's OOD score against its IID score, with the diagonal.

    Args:
        frame: One row per model. Columns: model, iid, ood.
        looks: The result of `model_looks`.
        metric: The metric's name in the axis labels.
        sweep: The scores at each strength of a score adjustment, which are drawn as a path.
            Columns: model, strength, iid, ood.
    """
    styles = looks or model_looks(frame["model"])
    entries = draw_points(frame, ax, "iid", "ood", styles)
    for name, rows in [] if sweep is None else sweep.sort_values("strength").groupby("model"):
        path_style = {key: styles[name][key] for key in ("color", "linestyle")}
        ax.plot(rows["iid"], rows["ood"], marker=".", markersize=2.5, linewidth=0.8, **path_style)
        entries[name].set(**path_style)
    ax.set(xlabel=f"IID {metric}", ylabel=f"OOD {metric}")
    # The limits include this point of the diagonal, which is the nearest to the models.
    nearest = (frame["iid"].min() + frame["ood"].max()) / 2
    entries["No drop"] = ax.axline((nearest, nearest), slope=1, linestyle="--", **GUIDE_LINE)
    add_legend(ax, entries, has_frame=True)


def _select_sweep(comparison: Comparison) -> pd.DataFrame | None:
    rows = comparison.stored("sweep")
    if not rows.empty:
        rows = select_severity(rows[rows["metric"] == comparison.metric], comparison.split.severity)
    return None if rows.empty else average_by_test(rows, ["model", "strength"])
