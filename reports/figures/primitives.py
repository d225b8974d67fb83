"""The lines, points and rows that several figures share."""

from collections.abc import Sequence
from math import ceil

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from ...common.errors import ShiftrecError
from ..formatting import MINUS
from .labels import set_percent_ticks, set_round_ticks, wrap_label
from .styles import GUIDE_LINE, SINGLE_SPACING, ModelStyles, model_looks

MIN_VISIBLE_DROP = -1.0


def draw_lines(
    frame: pd.DataFrame, ax: Axes, x: str, y: str, styles: ModelStyles | None, max_markers: int = 20
) -> dict[str, Artist]:
    """Draw the column `y` against the column `x` for each model, and return the legend entries."""
    if frame.duplicated(["model", x]).any():
        raise ShiftrecError(
            f"`frame` has several rows for one model and {x}. Select one test set, metric and "
            "seed, or average over them."
        )
    styles = styles or model_looks(frame["model"])
    entries: dict[str, Artist] = {}
    for name, rows in frame.groupby("model", sort=False):
        rows = rows.sort_values(x)
        marker_stride = ceil(len(rows) / max_markers)
        (entries[name],) = ax.plot(
            rows[x].to_numpy(), rows[y].to_numpy(), markevery=marker_stride, **styles[name]
        )
    set_round_ticks(ax.yaxis, 6)
    ax.grid(axis="y")
    return entries


def draw_drop_lines(
    frame: pd.DataFrame,
    ax: Axes,
    x: str,
    styles: ModelStyles | None,
    metric: str,
    legend_scores: pd.DataFrame | None,
) -> dict[str, Artist]:
    """Draw the drop against the column `x` for each model, and return the legend entries.

    Args:
        legend_scores: The scores to append to the labels. Columns: model, iid, ood.
    """
    entries = draw_lines(frame, ax, x, "drop", styles)
    ax.axhline(0, **GUIDE_LINE)
    if _has_clipped_drops(frame["drop"]):
        ax.set_ylim(MIN_VISIBLE_DROP, max(frame["drop"].max(), 0) + 0.08)
    set_percent_ticks(ax.yaxis)
    ax.set_ylabel(f"Drop in {metric}")
    rows = [] if legend_scores is None else legend_scores[["model", "iid", "ood"]].to_numpy()
    suffixes = {name: f" {iid:.3f}→{ood:.3f}" for name, iid, ood in rows}
    return {name + suffixes.get(name, ""): line for name, line in entries.items()}


def describe_clipped_drops(drops: pd.Series) -> str:
    """Return the caption's note if `draw_drop_lines` clips some of `drops`, or else ""."""
    return f"Drops below {MINUS}100% lie outside the axes." if _has_clipped_drops(drops) else ""


def draw_points(
    frame: pd.DataFrame, ax: Axes, x: str, y: str, styles: ModelStyles | None
) -> dict[str, Artist]:
    """Draw one point per model at the columns `x` and `y`, and return the legend entries."""
    styles = styles or model_looks(frame["model"])
    entries: dict[str, Artist] = {}
    for name, x_value, y_value in frame[["model", x, y]].dropna().to_numpy():
        style = {**styles[name], "linestyle": "", "markersize": styles[name]["markersize"] + 1}
        (entries[name],) = ax.plot(x_value, y_value, zorder=3, **style)
    for axis in (ax.xaxis, ax.yaxis):
        set_round_ticks(axis, 5)
    ax.margins(0.07)
    ax.grid()
    return entries


def draw_error_bars(ax: Axes, frame: pd.DataFrame, kind: str, y: ArrayLike) -> None:
    """Draw one standard deviation around the column `kind`, for models with several seeds."""
    mean, std = frame[kind].to_numpy(), frame[f"{kind}_sd"].to_numpy()
    positions, low, high = np.stack([np.asarray(y), mean - std, mean + std])[:, std > 0]
    ax.hlines(positions, low, high, color="black", linewidth=0.7, zorder=3)


def label_model_rows(ax: Axes, names: Sequence[str], metric: str) -> None:
    """Label the y-axis with `names` from top to bottom, and the x-axis with `metric`."""
    ax.set_yticks(range(len(names)), [wrap_label(name) for name in names], **SINGLE_SPACING)
    ax.set(ylim=(len(names) - 0.45, -0.55), xlabel=metric)
    set_round_ticks(ax.xaxis, 4)
    ax.tick_params(axis="y", length=0)
    ax.grid(axis="x")


def label_groups(ax: Axes, frame: pd.DataFrame, title: str) -> None:
    """Label the x-axis with the `group` of each `position` in `frame`."""
    names = frame.groupby("position")["group"].first()
    line_length = max(int(ax.bbox.width / ax.figure.dpi * 16 / len(names)), 4)
    labels = [wrap_label(name, line_length) for name in names]
    ax.set_xticks(np.asarray(names.index), labels, **SINGLE_SPACING)
    ax.set(xlabel=title, xlim=(names.index.min() - 0.4, names.index.max() + 0.4))


def _has_clipped_drops(drops: pd.Series) -> bool:
    # A drop has no lower bound, and one weak model's drop would flatten all other lines.
    return drops.min() < MIN_VISIBLE_DROP < drops.max()
