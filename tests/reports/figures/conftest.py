import pytest
from matplotlib.figure import Figure

from shiftrec.reports import compare, load_results
from shiftrec.reports.figures import model_looks
from shiftrec.reports.figures.builder import FigureSet
from shiftrec.reports.sections import build_sections


@pytest.fixture(scope="session")
def load_charts():
    """Return a function that returns the charts of a directory by label, and the model styles."""

    def load_charts_and_styles(directory, figures=None, **options):
        results = load_results(directory)
        sections = build_sections(compare(results, **options), FigureSet(figures))
        charts = {
            section.format_label(chart): chart for section in sections for chart in section.charts
        }
        return charts, model_looks(results.names)

    return load_charts_and_styles


@pytest.fixture(scope="session")
def plot_chart(load_charts):
    """Return a function that plots the only chart with a name, and returns it and its axes."""

    def plot_named_chart(directory, name, **options):
        charts, styles = load_charts(directory, **options)
        (chart,) = (chart for chart in charts.values() if chart.name == name)
        ax = Figure().subplots()
        chart.plot(chart.frame, ax, styles)
        return chart, ax

    return plot_named_chart
