"""Labels, legends and ticks that fit the figure, and that matplotlib prints literally."""

import re
from collections.abc import Mapping, Sequence
from math import ceil
from textwrap import TextWrapper

import numpy as np
from matplotlib import rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from matplotlib.transforms import ScaledTranslation

from ..formatting import format_number, replace_unprintable
from .styles import FONTS, RC_PARAMS

MAX_LINE_LENGTH = 22
MAX_NAME_POINTS = 88
LINE_HEIGHT_INCHES = 0.125
LEGEND_OVERHANG_POINTS = 24
"""How far a legend may extend over the labels of the y-axis."""


class _NameWrapper(TextWrapper):
    """A wrapper that also breaks between the components of a name, as in LightGCN+IPS."""

    wordsep_re = re.compile(r"(\s+|(?<=[-+_/]))")


def escape_label(text: str) -> str:
    """Return `text` on one line, with dollar signs that matplotlib does not parse as mathtext."""
    return replace_unprintable(text).replace("$", r"\$")


def wrap_label(text: str, line_length: int = MAX_LINE_LENGTH) -> str:
    """Return `text` wrapped to `line_length` characters, with each line escaped."""
    lines = _NameWrapper(line_length).wrap(replace_unprintable(text))
    return "\n".join(map(escape_label, lines))


def has_long_names(names: Sequence[str]) -> bool:
    """Return whether `names` on both sides of the axes would fill most of a column."""
    font = FontProperties(family=FONTS[:2], size=RC_PARAMS["font.size"])
    return max(_measure_width_points(wrap_label(name), font) for name in names) > MAX_NAME_POINTS


def compute_rows_height(names: Sequence[str], min_row_inches: float) -> float:
    """Return the height in inches of axes with one row per name."""
    line_count = max(wrap_label(name).count("\n") + 1 for name in names)
    row_inches = max(min_row_inches, LINE_HEIGHT_INCHES * line_count + 0.02)
    return max(min(0.35 * len(names) + 0.2, 1.3), len(names) * row_inches)


def add_legend(ax: Axes, entries: Mapping[str, Artist], has_frame: bool = False) -> None:
    """Add a legend above `ax`, where it covers no data, with as many columns as fit.

    Args:
        entries: The artists by label. Labels are plain text, and are escaped and wrapped.
        has_frame: Whether to draw a border, so that legend markers are not read as data.
    """
    font = FontProperties(size=rcParams["legend.fontsize"])
    handle_length, handle_padding, column_spacing = 2.0, 0.35, 0.8
    entry_overhead = (handle_length + handle_padding + column_spacing) * font.get_size_in_points()
    max_width = ax.bbox.width * 72 / ax.figure.dpi + LEGEND_OVERHANG_POINTS
    for line_length in (2 * MAX_LINE_LENGTH, MAX_LINE_LENGTH):
        labels = [wrap_label(label, line_length) for label in entries]
        widths = [_measure_width_points(label, font) + entry_overhead for label in labels]
        if max(widths) <= max_width:
            break
    column_count = 1
    for row_count in range(len(labels), 0, -1):
        candidate = ceil(len(labels) / row_count)
        if sum(column.max() for column in np.array_split(widths, candidate)) <= max_width:
            column_count = candidate
    offset = ScaledTranslation(-LEGEND_OVERHANG_POINTS / 2 / 72, 0, ax.figure.dpi_scale_trans)
    ax.legend(
        list(entries.values()),
        labels,
        loc="lower center",
        bbox_to_anchor=(0.5, 1.0),
        bbox_transform=ax.transAxes + offset,
        ncols=column_count,
        frameon=has_frame,
        fancybox=False,
        handlelength=handle_length,
        handletextpad=handle_padding,
        columnspacing=column_spacing,
        labelspacing=0.25,
        borderpad=0.3 if has_frame else 0,
    )


def set_round_ticks(axis: Axis, max_intervals: int, integer: bool = False) -> None:
    """Place few ticks on the axis, at round values."""
    locator = MaxNLocator(max_intervals, steps=[1, 2, 5, 10], integer=integer, min_n_ticks=3)
    axis.set_major_locator(locator)


def set_percent_ticks(axis: Axis) -> None:
    """Label the axis's fractions as percentages."""
    axis.set_major_formatter(
        FuncFormatter(lambda fraction, _: format_number(round(100 * fraction, 6), ",.8g") + "%")
    )


def set_decimal_log_ticks(axis: Axis) -> None:
    """Use ticks such as 0.1 and 100 on a log axis, since exponents would be smaller than 7 pt."""
    low, high = axis.get_view_interval()
    multiples = (1,) if high > 300 * low else (1, 3) if high > 30 * low else (1, 2, 5)
    axis.set_major_locator(LogLocator(subs=multiples))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))


def _measure_width_points(label: str, font: FontProperties) -> float:
    """Return the width of the longest line of `label`."""
    lines = label.split("\n")
    return max(text_to_path.get_text_width_height_descent(line, font, False)[0] for line in lines)
