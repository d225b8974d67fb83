"""The validation score or the loss during training."""

import pandas as pd
from matplotlib.axes import Axes

from ..formatting import join_names
from .base import ReportFigure
from .labels import add_legend, escape_label, set_round_ticks
from .primitives import draw_lines
from .styles import ModelStyles


class TrainingFigure(ReportFigure):
    def select_data(self) -> pd.DataFrame | None:
        curves = self.comparison.stored("curve")
        if curves.empty:
            return None
        frame = self.comparison.sort_by_rank(_select_first_seeds(curves))
        return frame if frame["step"].nunique() > 1 else None

    def describe_data(self, frame: pd.DataFrame) -> str:
        text = f"{_format_value_name(frame)} during training, for each trained model's first seed."
        models_by_name = frame.groupby("value_name")["model"].unique()
        if len(models_by_name) > 1:
            clauses = (
                f"{name} for {join_names(list(models))}" for name, models in models_by_name.items()
            )
            text += f" The lines are not comparable: {'; '.join(clauses)}."
        return text

    def plot_data(self, frame: pd.DataFrame, ax: Axes, styles: ModelStyles) -> None:
        plot_training(frame, ax, looks=styles, metric=escape_label(_format_value_name(frame)))


def plot_training(
    frame: pd.DataFrame, ax: Axes, *, looks: ModelStyles | None = None, metric: str | None = None
) -> None:
    """Draw each model's validation score or loss against the training step.

    Args:
        frame: Columns: model, step, value. Alternatively `comparison.stored("curve")`, from which
            each model's first seed is drawn.
        looks: The result of `model_looks`.
        metric: The label of the y-axis.
    """
    if "value" not in frame:
        frame = _select_first_seeds(frame)
        metric = metric or escape_label(_format_value_name(frame))
    add_legend(ax, draw_lines(frame, ax, "step", "value", looks, max_markers=6))
    set_round_ticks(ax.xaxis, 5, integer=True)
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.set(xlabel="Training step", ylabel=metric or "Score")


def _select_first_seeds(curves: pd.DataFrame) -> pd.DataFrame:
    """Return each model's first seed, with the columns `value` and `value_name` added."""
    # Seeds stop at different steps, so their mean would be discontinuous where one ends.
    curves = curves[curves["seed"] == curves.groupby("model")["seed"].transform("min")]
    if (curves["rule"] == "iid").any():
        rows = curves[curves["rule"] == "iid"]
        values, names = rows["score"], "IID validation " + rows["validation_metric"]
    else:
        rows = curves.drop_duplicates(["model", "step"])
        values, names = rows["loss"], "Training loss"
    return rows.assign(value=values, value_name=names).dropna(subset="value")


def _format_value_name(frame: pd.DataFrame) -> str:
    names = frame["value_name"].unique()
    return names[0] if len(names) == 1 else "IID validation score"
