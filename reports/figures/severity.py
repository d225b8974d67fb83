"""The drop against the severity of the shift."""

import pandas as pd
from matplotlib.axes import Axes

from ..comparison import select_severity
from ..formatting import join_sentences
from ..text import captions
from ..text.summary import PUBLISHED_DROP, find_published_model
from .base import ReportFigure
from .labels import add_legend, escape_label, set_round_ticks
from .primitives import describe_clipped_drops, draw_drop_lines
from .styles import GUIDE_LINE, ModelStyles, model_looks

MAX_MODELS_WITH_BANDS = 6
MAX_AUTOSCALED_BAND_WIDTH = 0.5


class SeverityFigure(ReportFigure):
    def select_data(self) -> pd.DataFrame | None:
        drops = self.comparison.drops().dropna(subset="drop")
        return drops if drops["severity"].nunique() > 1 else None

    def describe_data(self, frame: pd.DataFrame) -> str:
        name = find_published_model(self.comparison)
        bands_note = (
            f"Bands are 95% intervals {captions.describe_variance_sources(self.comparison)}."
        )
        published_note = (
            f"The dotted line is {name}'s mean drop in the CausalDiffRec paper, on other splits."
        )
        return join_sentences(
            "Drop against severity. The legend gives IID → OOD scores at the dashed line.",
            bands_note if _has_bands(frame) else "",
            published_note if name else "",
            describe_clipped_drops(frame["drop"]),
        )

    def plot_data(self, frame: pd.DataFrame, ax: Axes, styles: ModelStyles) -> None:
        plot_severity(
            frame,
            ax,
            looks=styles,
            metric=escape_label(self.comparison.format_metric()),
            headline=self.comparison.split.severity,
            published=PUBLISHED_DROP if find_published_model(self.comparison) else None,
        )


def plot_severity(
    frame: pd.DataFrame,
    ax: Axes,
    *,
    looks: ModelStyles | None = None,
    metric: str = "score",
    headline: float | None = None,
    published: float | None = None,
) -> None:
    """Draw each model's drop against severity, with interval bands for up to six models.

    Args:
        frame: Columns: model, severity, iid, ood, drop, low, high.
        looks: The result of `model_looks`.
        metric: The metric's name in the label of the y-axis.
        headline: The primary severity, whose scores the legend gives. By default, the highest.
        published: A drop to mark with a horizontal line.
    """
    styles = looks or model_looks(frame["model"])
    severity = frame["severity"].max() if headline is None else headline
    legend_scores = select_severity(frame, severity)
    entries = draw_drop_lines(frame, ax, "severity", styles, metric, legend_scores)
    if _has_bands(frame):
        _draw_bands(frame, ax, styles, severity)
    if published is not None:
        entries[f"Published: {published:.2%}"] = ax.axhline(published, linestyle=":", **GUIDE_LINE)
    ax.axvline(severity, linestyle="--", **GUIDE_LINE)
    ax.set_xlabel("Severity")
    set_round_ticks(ax.xaxis, 5)
    add_legend(ax, entries)


def _has_bands(frame: pd.DataFrame) -> bool:
    return frame["model"].nunique() <= MAX_MODELS_WITH_BANDS


def _draw_bands(frame: pd.DataFrame, ax: Axes, styles: ModelStyles, severity: float) -> None:
    # The limits include the narrow bands only, since a wide band would flatten the lines.
    narrow = frame[frame["high"] - frame["low"] < MAX_AUTOSCALED_BAND_WIDTH]
    bounds = [*narrow["low"], *narrow["high"]] or [0]
    ax.update_datalim([(severity, bound) for bound in bounds])
    ax.autoscale_view()
    ax.set_ylim(ax.get_ylim())
    for name, rows in frame.groupby("model"):
        color = styles[name]["color"]
        ax.fill_between(
            rows["severity"], rows["low"], rows["high"], color=color, alpha=0.13, linewidth=0
        )
