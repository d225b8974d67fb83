"""The matplotlib style of a report, and the color, marker and line style of each model."""

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from typing import Any

import matplotlib.style
from matplotlib.font_manager import get_font_names

ModelStyles = Mapping[str, Mapping[str, Any]]
"""The keyword arguments of `Axes.plot`, by the display name of a model."""

# matplotlib includes the first two. The others, if installed, add Chinese, Japanese and Korean.
FONTS = (
    "STIXGeneral",
    "DejaVu Sans",
    "Noto Serif CJK JP",
    "Noto Sans CJK JP",
    "Arial Unicode MS",
    "Microsoft YaHei",
)
RC_PARAMS: dict[Any, Any] = {
    "font.size": 8,
    "axes.labelsize": 8.5,
    "legend.fontsize": 7.5,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-9, 9),
    "lines.linewidth": 1.0,
    "patch.linewidth": 0.6,
    "grid.color": "#e4e4e4",
    "grid.linewidth": 0.5,
    **{
        f"{axis}tick.major.{key}": value
        for axis in "xy"
        for key, value in (("size", 2.5), ("width", 0.6), ("pad", 2))
    },
    "pdf.fonttype": 42,
    "svg.hashsalt": "shiftrec",
}
# Okabe and Ito's palette without its pale yellow, and Tol's wine and indigo.
COLORS = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
    "#332288",
    "#882255",
    "#444444",
)
MARKERS = "os^DvPX<>p*hd"
LINE_STYLES = ("-", (0, (4, 1.5)), (0, (1, 1)), (0, (5, 1.2, 1, 1.2)))
GRAY = "#666666"
GUIDE_LINE: dict[str, Any] = {"color": GRAY, "linewidth": 0.6, "zorder": 1}
SINGLE_SPACING: dict[str, Any] = {"linespacing": 1.0}


def paper_style() -> AbstractContextManager[None]:
    """Return a context with the report's fonts and line widths, which ignores matplotlibrc."""
    installed_fonts = get_font_names()
    fonts = [font for font in FONTS if font in installed_fonts]
    return matplotlib.style.context(["default", RC_PARAMS | {"font.family": fonts}])


def model_looks(names: Iterable[str]) -> ModelStyles:
    """Return a style for each distinct name, for the parameter `looks` of the plot functions.

    The first 26 styles have distinct markers, so they are distinguishable in grayscale.
    """
    styles = {}
    for index, name in enumerate(dict.fromkeys(names)):
        color, marker = COLORS[index % len(COLORS)], MARKERS[index % len(MARKERS)]
        styles[name] = {
            "color": color,
            "marker": marker,
            "markersize": 6 if marker == "*" else 4,
            "markeredgewidth": 0.7,
            "markerfacecolor": "white" if index // len(MARKERS) % 2 else color,
            "linestyle": LINE_STYLES[index % len(LINE_STYLES)],
        }
    return styles
