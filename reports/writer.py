"""The assembly of a report: tables, figures, references, a LaTeX document and an HTML page."""

from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from ..common.errors import ShiftrecError
from ..common.layout import ResultsLayout
from . import latex
from .comparison_builder import Names, compare
from .figures.builder import FigureReferences, FigureSet, report_figure_errors
from .figures.rendering import render_chart
from .figures.styles import ModelStyles, model_looks
from .page_styles import PageStyle, get_page_style
from .publishing import list_report_files, publish_report
from .results import Directories, load_results
from .sections import Section, build_sections
from .tables.appendix import build_audit_tables, build_issues_table
from .tables.plain import format_csv_table, format_markdown_table
from .text.warnings import collect_warnings


def write_report(
    directories: Directories,
    out: str | Path | None = None,
    *,
    models: Names = None,
    datasets: Names = None,
    metric: str | None = None,
    baseline: str | None = None,
    style: str = "acm",
    selection: str | None = None,
    figures: FigureReferences = None,
) -> Path:
    """Write the report of stored results, and return the path of its index.html.

    `compare` describes `models`, `datasets`, `metric`, `baseline` and `selection`.

    Args:
        directories: A results directory, or a list of them.
        out: The output directory. By default, the subdirectory "report" of the first directory.
        style: The page geometry: "acm", "ieee" or "neurips".
        figures: Additional figures, as a list or a comma-separated string. Each is a subclass of
            `ReportFigure`, "file.py:Class" or the name of an entry point.

    Raises:
        ShiftrecError: An argument is invalid, a figure raises an exception, or a file of the user
            would be overwritten. An existing report is then unchanged.
    """
    page_style, figure_set = get_page_style(style), FigureSet(figures)
    results = load_results(directories)
    default_directory = ResultsLayout(results.directories[0]).report_directory
    output_directory = default_directory if out is None else Path(out).expanduser()
    list_report_files(output_directory)  # Rejects a directory of other files before the slow steps.
    comparisons = compare(
        results,
        models=models,
        datasets=datasets,
        metric=metric,
        baseline=baseline,
        selection=selection,
    )
    sections = build_sections(comparisons, figure_set)
    # The styles cover all models, so that `models` changes no color.
    files = _render_figures(sections, page_style, model_looks(results.names))
    texts = _format_tables(sections, page_style)

    runs = [run for comparison in comparisons for run in comparison.finished_runs]
    splits = [comparison.split for comparison in comparisons]
    citations = [citation for run in runs for citation in run.record.citations]
    citations += [citation for split in splits for citation in split.record.citations]
    texts["references.bib"] = latex.format_bibtex(citations)

    context = {
        "title": ", ".join(dict.fromkeys(study.name for study in results.studies if study.name)),
        "sections": sections,
        "warnings": collect_warnings(comparisons),
    }
    texts["experiments.tex"] = _render_template(
        "experiments.tex", **context, page_style=page_style, has_citations=bool(citations)
    )
    texts["index.html"] = _render_template(
        "index.html",
        **context,
        has_simulated_data=any(split.record.simulated for split in splits),
        encode_svg=lambda label: b64encode(files[f"figures/{label}.svg"]).decode(),
        issues=build_issues_table(results, comparisons),
        audits=build_audit_tables(comparisons),
        commands=list(dict.fromkeys(study.command for study in results.studies)),
    )
    publish_report(files | {name: text.encode() for name, text in texts.items()}, output_directory)
    return output_directory / "index.html"


def _format_tables(sections: Sequence[Section], page_style: PageStyle) -> dict[str, str]:
    """Return the content of the table files, by relative path."""
    texts = {}
    for section in sections:
        for table in section.tables:
            label = section.format_label(table)
            texts[f"tables/{label}.tex"] = latex.format_table_float(table, label, page_style)
            texts[f"tables/{label}.md"] = format_markdown_table(table)
            texts[f"tables/{label}.csv"] = format_csv_table(table)
    return texts


def _render_figures(
    sections: Sequence[Section], page_style: PageStyle, styles: ModelStyles
) -> dict[str, bytes]:
    """Return the content of the figure files, by relative path."""
    files = {}
    for section in sections:
        for chart in section.charts:
            label = section.format_label(chart)
            if f"figures/{label}.tex" in files:
                raise ShiftrecError(
                    f"Two figures have the file name {label!r}. Rename the plug-in in `figures`."
                )
            source = latex.format_figure_float(label, chart.caption, chart.is_wide)
            files[f"figures/{label}.tex"] = source.encode()
            with report_figure_errors(chart.name, section.title):
                images = render_chart(chart, page_style, styles)
            files |= {f"figures/{label}.{suffix}": image for suffix, image in images.items()}
    return files


def _render_template(name: str, **context: object) -> str:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=name.endswith(".html"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["escape_latex"] = latex.escape_paragraph
    return environment.get_template(name).render(context)
