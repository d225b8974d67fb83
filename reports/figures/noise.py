"""The primary score against the fraction of noise that is injected into the training data."""

import re
from collections.abc import Sequence
from typing import Self

import pandas as pd
from matplotlib.axes import Axes

from ..comparison import Comparison
from ..formatting import join_sentences
from ..results import group_by
from ..text import captions
from .base import ReportFigure
from .data import select_primary_scores
from .labels import (
    add_legend,
    escape_label,
    set_percent_ticks,
    set_round_ticks,
)
from .primitives import (
    draw_lines,
)
from .styles import ModelStyles, model_looks

NOISE_LABELS = {"interactions": "Injected interactions", "social": "Injected social links"}


class NoiseFigure(ReportFigure):
    scope = "noise"

    def __init__(self, name: str, by_fraction: dict[float, Comparison], label: str) -> None:
        self.fractions, self.label = sorted(by_fraction), label
        super().__init__(name, [by_fraction[fraction] for fraction in self.fractions])

    @classmethod
    def create_instances(cls, name: str, comparisons: Sequence[Comparison]) -> list[Self]:
        """Return one figure for each kind of noise that varies between otherwise equal splits."""
        figures: list[Self] = []
        for group in group_by(comparisons, _build_noise_free_key).values():
            for kind, label in NOISE_LABELS.items():
                pattern = re.compile(rf"(?:{kind}=([\d.e-]+))?")
                by_fraction = {
                    float(match[1] or 0): comparison
                    for comparison in group
                    if (match := pattern.fullmatch(comparison.split.noise or ""))
                }
                if len(by_fraction) > 1:
                    figures.append(cls(f"{kind}-{len(figures) + 1}", by_fraction, label))
        return figures

    def select_data(self) -> pd.DataFrame:
        frames = [
            select_primary_scores(comparison).assign(share=fraction)
            for fraction, comparison in zip(self.fractions, self.comparisons, strict=True)
        ]
        return pd.concat(frames).dropna(subset="value")

    def describe_data(self, frame: pd.DataFrame) -> str:
        score_name = captions.format_primary_score(self.comparison)
        return join_sentences(
            f"{score_name} against the noise that is injected into the training data.",
            captions.describe_error_bars(frame["sd"]),
        )

    def plot_data(self, frame: pd.DataFrame, ax: Axes, styles: ModelStyles) -> None:
        metric = escape_label(captions.format_primary_score(self.comparison))
        plot_noise(frame, ax, looks=styles, metric=metric, noise=self.label)


def plot_noise(
    frame: pd.DataFrame,
    ax: Axes,
    *,
    looks: ModelStyles | None = None,
    metric: str = "Score",
    noise: str = "Noise",
) -> None:
    """Draw each model's score against the fraction of injected noise, with error bars.

    Args:
        frame: Columns: model, share (the fraction of noise), value, sd.
        looks: The result of `model_looks`.
        metric: The label of the y-axis.
        noise: The label of the x-axis.
    """
    styles = looks or model_looks(frame["model"])
    add_legend(ax, draw_lines(frame, ax, "share", "value", styles))
    colors = [styles[name]["color"] for name in frame["model"]]
    low, high = frame["value"] - frame["sd"], frame["value"] + frame["sd"]
    ax.vlines(frame["share"], low, high, colors=colors, linewidth=0.7)
    set_round_ticks(ax.xaxis, 6)
    set_percent_ticks(ax.xaxis)
    ax.set(xlabel=noise, ylabel=metric)


def _build_noise_free_key(comparison: Comparison) -> tuple[object, ...]:
    """Return a key that is equal for comparisons that differ only in their noise settings."""
    record = comparison.split.record
    settings = [(key, value) for key, value in record.settings.items() if "noise" not in key]
    return record.dataset, record.shift, record.seed, str(settings), comparison.selection
