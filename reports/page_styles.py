"""The page geometry of each publisher."""

from dataclasses import dataclass

from ..common.errors import UnknownNameError

TEX_POINTS_PER_INCH = 72.27


@dataclass(frozen=True)
class PageStyle:
    """Widths in TeX points, rounded down so that a figure at its natural size never overflows."""

    column_points: float
    text_points: float

    @property
    def has_two_columns(self) -> bool:
        return self.column_points < self.text_points

    def compute_width_inches(self, is_wide: bool) -> float:
        """Return the width of a figure that spans the text if `is_wide`, or else one column."""
        return ((self.text_points if is_wide else self.column_points) - 0.1) / TEX_POINTS_PER_INCH


PAGE_STYLES = {
    "acm": PageStyle(241, 506),
    "ieee": PageStyle(252, 516),
    "neurips": PageStyle(397, 397),
}


def get_page_style(name: str) -> PageStyle:
    """Return the style `name`, ignoring case, or raise `UnknownNameError`."""
    if name.lower() not in PAGE_STYLES:
        raise UnknownNameError("style", name, PAGE_STYLES)
    return PAGE_STYLES[name.lower()]
