"""A custom figure: `shiftrec report DIR --figures examples/drop_by_cutoff.py:DropByCutoff`."""

import pandas as pd
from matplotlib.axes import Axes

from shiftrec.reports.figures import ModelStyles, ReportFigure, add_legend


class DropByCutoff(ReportFigure):
    """Shows whether a model's drop depends on the length of its lists."""

    def select_data(self) -> pd.DataFrame | None:
        frames = [
            self.comparison.summary(metric).assign(cutoff=int(metric.removeprefix("recall@")))
            for metric in self.comparison.stored_metrics
            if metric.startswith("recall@")
        ]
        return pd.concat(frames).dropna(subset="drop") if len(frames) > 1 else None

    def describe_data(self, frame: pd.DataFrame) -> str:
        return "Drop in Recall@k against the cut-off k."

    def plot_data(self, frame: pd.DataFrame, ax: Axes, styles: ModelStyles) -> None:
        lines = {}
        for name, rows in frame.groupby("model", sort=False):
            rows = rows.sort_values("cutoff")
            (lines[name],) = ax.plot(rows["cutoff"], 100 * rows["drop"], **styles[name])
        ax.set(xlabel="Cut-off k", ylabel="Drop in Recall@k (%)", xticks=frame["cutoff"].unique())
        add_legend(ax, lines)
