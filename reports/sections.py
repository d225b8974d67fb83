"""The sections of a report, with their tables and charts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from .comparison import Comparison
from .figures.base import Chart
from .figures.builder import FigureSet, build_slug
from .tables.base import Table
from .tables.builders import build_comparison_tables
from .tables.overview import build_overview_table, group_into_overviews
from .text.captions import format_heading
from .text.summary import summarize_comparison

MAX_DETAILED_SECTIONS = 6


@dataclass
class Section:
    name: str
    """The prefix of its file names. It is unique, and valid in a path, a URL and a LaTeX label."""
    title: str
    summary: list[str] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)
    is_secondary: bool = False
    """Whether its selection criterion is a by-product of runs for another criterion."""
    is_abridged: bool = False
    """Whether the page notes that the detailed figures are omitted."""

    def format_label(self, item: Table | Chart) -> str:
        """Return the file name of `item` without a suffix, which is also its LaTeX label."""
        return f"{self.name}-{item.name}"


def build_sections(comparisons: Sequence[Comparison], figures: FigureSet) -> list[Section]:
    """Return the sections per comparison, across splits and for noise. Secondary ones are last."""
    primary = [comparison for comparison in comparisons if comparison.is_requested] or comparisons
    detailed = _select_detailed_comparisons(primary)
    sections = [
        _build_comparison_section(
            comparison,
            figures,
            is_primary=comparison in primary,
            is_detailed=comparison in detailed,
        )
        for comparison in comparisons
    ]
    for group in group_into_overviews(comparisons):
        selection = group[0].selection
        is_primary = any(comparison in primary for comparison in group)
        sections.append(
            Section(
                build_slug("all", selection),
                f"Across splits, {selection} selection",
                tables=[build_overview_table(group)],
                charts=figures.build_charts("overview", group, is_detailed=is_primary),
                is_secondary=not is_primary,
            )
        )
    if charts := figures.build_charts("noise", primary, is_detailed=True):
        sections.append(Section("noise", "Noise in the training data", charts=charts))
    name_counts: Counter[str] = Counter()
    for section in sections:
        name_counts[section.name] += 1
        if name_counts[section.name] > 1:
            section.name += f"-{name_counts[section.name]}"
    return sorted(sections, key=lambda section: section.is_secondary)


def _select_detailed_comparisons(comparisons: Sequence[Comparison]) -> list[Comparison]:
    """Exclude noisy copies of a split and later splits, since drawing dominates the run time."""
    splits = [comparison.split for comparison in comparisons]
    noise_free = {(split.dataset, split.shift) for split in splits if split.noise is None}
    return [
        comparison
        for comparison, split in zip(comparisons, splits, strict=True)
        if split.noise is None or (split.dataset, split.shift) not in noise_free
    ][:MAX_DETAILED_SECTIONS]


def _build_comparison_section(
    comparison: Comparison, figures: FigureSet, *, is_primary: bool, is_detailed: bool
) -> Section:
    split = comparison.split
    return Section(
        build_slug(split.dataset, split.shift, split.noise, split.tag, comparison.selection),
        format_heading(comparison),
        summarize_comparison(comparison),
        build_comparison_tables(comparison),
        figures.build_charts("comparison", [comparison], is_detailed=is_detailed),
        is_secondary=not is_primary,
        is_abridged=bool(comparison.runs) and not is_detailed and not split.noise,
    )
