"""The resolution of figure references, and the creation of each section's charts."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import get_args

from ...common.config import parse_comma_list
from ...common.errors import DamagedFileError, ShiftrecError, UnknownNameError
from ...common.registry import Reference
from ...common.tracebacks import describe_error
from ..comparison import Comparison
from ..text.captions import format_heading
from .base import Chart, ReportFigure, Scope
from .registry import FIGURES

FigureReferences = Reference | Sequence[Reference] | None
PRIMARY_FIGURE = "bars"
MAX_SLUG_WORD_LENGTH = 40


class FigureSet:
    """The figure classes of one report: the built-in ones, followed by those in `references`.

    Raises:
        ShiftrecError: A reference does not resolve, or two classes have the same name.
    """

    def __init__(self, references: FigureReferences = None) -> None:
        self._classes: dict[str, type[ReportFigure]] = {
            name: FIGURES.resolve_class(name).cls for name in FIGURES
        }
        self._required_names = {PRIMARY_FIGURE}
        for reference in parse_comma_list(references or []):
            resolved = FIGURES.resolve_class(reference)
            name, figure_class = build_slug(resolved.name) or "figure", resolved.cls
            if figure_class.scope not in get_args(Scope):
                raise UnknownNameError(f"{name} figure scope", figure_class.scope, get_args(Scope))
            if self._classes.setdefault(name, figure_class) is not figure_class:
                raise ShiftrecError(
                    f"{reference!r} in `figures` has the name {name!r}, which another figure "
                    "already has. Rename the class or its entry point."
                )
            self._required_names.add(name)

    def build_charts(
        self, scope: Scope, comparisons: Sequence[Comparison], *, is_detailed: bool
    ) -> list[Chart]:
        """Return the charts of one section.

        Args:
            is_detailed: Whether to include all figures, or only the primary and requested ones.
        """
        comparisons = [comparison for comparison in comparisons if comparison.runs]
        if not comparisons:
            return []
        charts = []
        for name, figure_class in self._classes.items():
            if figure_class.scope == scope and (is_detailed or name in self._required_names):
                with report_figure_errors(name, "; ".join(map(format_heading, comparisons))):
                    for figure in figure_class.create_instances(name, comparisons):
                        figure.name = build_slug(figure.name)
                        charts.append(figure.build_chart())
        return [chart for chart in charts if chart]


@contextmanager
def report_figure_errors(figure_name: str, section_title: str) -> Iterator[None]:
    """Convert an exception from a figure's code to a `ShiftrecError` that names the figure."""
    try:
        yield
    except DamagedFileError:
        raise
    except Exception as error:
        raise ShiftrecError(
            f"The figure {figure_name!r} failed on {section_title}: {describe_error(error)}. "
            "No file was changed."
        ) from error


def build_slug(*texts: str | None) -> str:
    """Join `texts` into a name of lowercase ASCII letters, digits and hyphens."""
    words = (
        re.sub("[^a-z0-9]+", "-", text.lower())[:MAX_SLUG_WORD_LENGTH].strip("-")
        for text in filter(None, texts)
    )
    return "-".join(filter(None, words))
