"""The base class of built-in and plug-in figures."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, Self

import pandas as pd
from matplotlib.axes import Axes

from ..comparison import Comparison
from ..formatting import join_sentences
from ..text import captions
from .labels import compute_rows_height, has_long_names
from .styles import ModelStyles

Scope = Literal["comparison", "overview", "noise"]
MAX_MODELS_PER_COLUMN = 10


@dataclass(frozen=True)
class Chart:
    """A figure with its data, caption and size, ready to be rendered."""

    name: str
    caption: str
    plot: Callable[[pd.DataFrame, Axes, ModelStyles], None]
    frame: pd.DataFrame
    is_wide: bool = False
    axes_height: float | None = None
    """In inches. The figure is taller by the height of the labels and the legend."""
    is_simulated: bool = False


class ReportFigure(ABC):
    """A figure of a report. A subclass implements `select_data`, `describe_data` and `plot_data`.

    Attributes:
        name: The last part of the figure's file names.
        comparisons: The comparisons of the figure's section. Each has a finished run.
    """

    scope: ClassVar[Scope] = "comparison"
    """The sections that contain the figure: one per comparison, across splits, or for noise."""
    row_inches: ClassVar[float | None] = None
    """The minimum height per model, for a figure with one row per value of the column `model`."""

    def __init__(self, name: str, comparisons: Sequence[Comparison]) -> None:
        self.name, self.comparisons = name, comparisons

    @property
    def comparison(self) -> Comparison:
        """The first of `comparisons`, which is the only one if `scope` is "comparison"."""
        return self.comparisons[0]

    @classmethod
    def create_instances(cls, name: str, comparisons: Sequence[Comparison]) -> Iterable[Self]:
        """Return the figures of one section, which must have distinct names. By default, one."""
        return [cls(name, comparisons)]

    @abstractmethod
    def select_data(self) -> pd.DataFrame | None:
        """Return the frame to plot. None or an empty frame omits the figure from the section."""

    @abstractmethod
    def describe_data(self, frame: pd.DataFrame) -> str:
        """Return the start of the caption, as plain text. The experimental setup is appended."""

    @abstractmethod
    def plot_data(self, frame: pd.DataFrame, ax: Axes, styles: ModelStyles) -> None:
        """Draw `frame` on `ax`.

        Args:
            styles: The keyword arguments of `Axes.plot` for each model, by display name.
        """

    def build_chart(self) -> Chart | None:
        """Return the figure with its full caption and its size, or None if it has no data."""
        frame = self.select_data()
        if frame is None or frame.empty:
            return None
        caption = join_sentences(
            self.describe_data(frame),
            captions.describe_setup(self.comparison)
            if self.scope == "comparison"
            else captions.describe_joint_setup(self.comparisons),
            captions.summarize_problems(self.comparisons) if "model" in frame else "",
        )
        height = None
        if self.row_inches:
            height = compute_rows_height(frame["model"].unique(), self.row_inches)
        # An overview labels each split itself, and may mix simulated with real data.
        is_simulated = self.scope != "overview" and self.comparison.split.record.simulated
        is_wide = self.needs_page_width(frame)
        return Chart(self.name, caption, self.plot_data, frame, is_wide, height, is_simulated)

    def needs_page_width(self, frame: pd.DataFrame) -> bool:
        """Return whether the figure spans both columns of a page."""
        if self.row_inches:
            return has_long_names(frame["model"])
        return "model" in frame and frame["model"].nunique() > MAX_MODELS_PER_COLUMN
