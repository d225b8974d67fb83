"""The rendering of a chart at its printed size."""

from io import BytesIO
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from ..page_styles import PageStyle
from .base import Chart
from .styles import ModelStyles, paper_style

DPI = 300
PADDING_INCHES = 0.04
# The files contain no dates, so that equal results give equal bytes.
SAVE_OPTIONS: dict[str, dict[str, Any]] = {
    "pdf": {"metadata": {"CreationDate": None}},
    "svg": {"metadata": {"Date": None}},
    "png": {"pil_kwargs": {"compress_level": 1}},
}


def draw_chart(chart: Chart, page_style: PageStyle, styles: ModelStyles) -> Figure:
    """Return `chart` as a matplotlib figure with the width of a column or of the page."""
    width = page_style.compute_width_inches(chart.is_wide)
    figure = Figure((width, chart.axes_height or width * 0.2 + 1.1), dpi=DPI)
    FigureCanvasAgg(figure)
    ax = figure.add_axes((0.15, 0, 0.82, 1))
    chart.plot(chart.frame, ax, styles)
    if chart.is_simulated:
        # The note is part of the image, which may be reused without its caption.
        label = ax.get_xlabel()
        ax.set_xlabel(f"{label} (simulated data)" if label else "Simulated data")
    _fit_margins(figure, ax)
    return figure


def render_chart(chart: Chart, page_style: PageStyle, styles: ModelStyles) -> dict[str, bytes]:
    """Return the content of the chart's image files, by suffix."""
    images = {}
    with paper_style():
        figure = draw_chart(chart, page_style, styles)
        for suffix, options in SAVE_OPTIONS.items():
            buffer = BytesIO()
            figure.savefig(buffer, format=suffix, **options)
            images[suffix] = buffer.getvalue()
    return images


def _fit_margins(figure: Figure, ax: Axes) -> None:
    """Fit the margins to the labels, keeping the width of `figure` and the height of `ax`."""
    width, axes_height = figure.get_size_inches()
    # Moving the axes moves the legend and the outer ticks, so the margins are measured twice.
    for _ in range(2):
        inner_box, outer_box = ax.bbox, ax.get_tightbbox()
        assert outer_box is not None
        margins = abs(np.subtract(outer_box.extents, inner_box.extents)) / DPI + PADDING_INCHES
        left, bottom, right, top = margins
        height = axes_height + bottom + top
        figure.set_size_inches(width, height)
        ax.set_position(
            (left / width, bottom / height, 1 - (left + right) / width, axes_height / height)
        )
