"""The distribution of item popularity in the training partition and in the test sets."""

from typing import Any

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from ..runs import read_parquet
from .base import ReportFigure
from .labels import add_legend, set_decimal_log_ticks, set_percent_ticks
from .styles import ModelStyles

PARTITION_STYLES: dict[str, dict[str, Any]] = {
    "train": {"label": "Training", "color": "#999999", "linewidth": 2.6},
    "test_iid": {"label": "IID test", "color": "#000000", "linestyle": (0, (3, 1.5))},
    "test_ood": {"label": "OOD test", "color": "#D55E00", "linewidth": 1.3},
}


class ShiftFigure(ReportFigure):
    def select_data(self) -> pd.DataFrame:
        return read_parquet(self.comparison.split.directory / "items.parquet")

    def describe_data(self, frame: pd.DataFrame) -> str:
        return (
            "Each partition's cumulative fraction of interactions by item popularity, excluding "
            "cold items."
        )

    def plot_data(self, frame: pd.DataFrame, ax: Axes, styles: ModelStyles) -> None:
        is_iid_known = self.comparison.split.record.iid_test_known
        plot_shift(frame, ax, iid_label="IID test" if is_iid_known else "Test")


def plot_shift(
    frame: pd.DataFrame, ax: Axes, *, looks: ModelStyles | None = None, iid_label: str = "IID test"
) -> None:
    """Draw each partition's cumulative fraction of interactions against item popularity.

    Args:
        frame: The interaction counts, with one row per item. Columns: train, test_iid, test_ood.
        looks: Unused, since the figure shows no model. All plot functions accept it.
        iid_label: The legend label of the column test_iid.
    """
    by_degree = frame[frame["train"] > 0].groupby(frame["train"].rename("degree"))
    entries: dict[str, Artist] = {}
    for partition, style in PARTITION_STYLES.items():
        if partition in frame and frame[partition].sum() > 0:
            counts = by_degree[partition].sum()
            label = iid_label if partition == "test_iid" else style["label"]
            fractions = counts.cumsum() / counts.sum()
            (entries[label],) = ax.step(counts.index, fractions, where="post", **style)
    ax.set(
        xscale="log",
        xlabel="Training interactions per item",
        ylabel="Cumulative fraction",
        ylim=(0, 1.02),
    )
    set_decimal_log_ticks(ax.xaxis)
    set_percent_ticks(ax.yaxis)
    ax.grid(axis="y")
    add_legend(ax, entries)
