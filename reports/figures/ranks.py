"""The change of each model's rank between the IID and the OOD test set."""

import pandas as pd
from matplotlib.axes import Axes

from .base import ReportFigure
from .labels import wrap_label
from .styles import SINGLE_SPACING, ModelStyles, model_looks


class RanksFigure(ReportFigure):
    row_inches = 0.16

    def select_data(self) -> pd.DataFrame | None:
        scores = self.comparison.get_scores().dropna(subset=["iid", "ood"])
        return scores if len(scores) > 1 else None

    def describe_data(self, frame: pd.DataFrame) -> str:
        qualifier = "matched" if self.comparison.is_matched else "unmatched"
        return f"Ranks by {self.comparison.format_metric()} on the {qualifier} test sets."

    def plot_data(self, frame: pd.DataFrame, ax: Axes, styles: ModelStyles) -> None:
        plot_ranks(frame, ax, looks=styles)


def plot_ranks(frame: pd.DataFrame, ax: Axes, *, looks: ModelStyles | None = None) -> None:
    """Draw a line from each model's IID rank to its OOD rank.

    Args:
        frame: One row per model. Columns: model, iid, ood.
        looks: The result of `model_looks`.
    """
    styles = looks or model_looks(frame["model"])
    scores = frame.set_index("model")[["iid", "ood"]].dropna()
    # Tied models have the same rank, but separate rows.
    rows, ranks = (scores.rank(ascending=False, method=method) for method in ("first", "min"))
    for name in scores.index:
        ax.plot([0, 1], rows.loc[name], clip_on=False, **styles[name])
        label = wrap_label(name)
        for x, (kind, offset, alignment) in enumerate((("iid", -6, "right"), ("ood", 6, "left"))):
            rank = f"{ranks.at[name, kind]:.0f}"
            ax.annotate(
                f"{label}  {rank}" if kind == "iid" else f"{rank}  {label}",
                (x, rows.at[name, kind]),
                (offset, 0),
                textcoords="offset points",
                ha=alignment,
                va="center",
                **SINGLE_SPACING,
            )
    ax.set(xlim=(0, 1), ylim=(len(scores) + 0.5, 0.5), yticks=[], xlabel="Rank")
    ax.set_xticks([0, 1], ["IID", "OOD"])
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
