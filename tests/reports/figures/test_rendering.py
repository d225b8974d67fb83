import re
from itertools import combinations

import matplotlib
import pandas as pd
import pytest
from matplotlib.text import Text

from shiftrec.reports.figures import model_looks, paper_style, plot_bars
from shiftrec.reports.figures.base import Chart
from shiftrec.reports.figures.rendering import draw_chart, render_chart
from shiftrec.reports.page_styles import PAGE_STYLES

CHART_NAMES = (
    "bars severity time scatter heatmap ranks item-popularity user-activity bias cost ablation-1 "
    "interactions-1 training shift"
)


def record_drawn_texts(figure, monkeypatch):
    """Return each visible text with its bounding box."""
    texts, original_draw = [], Text.draw

    def draw_and_record(text, renderer):
        original_draw(text, renderer)
        if text.get_visible() and text.get_text():
            texts.append((text, text.get_window_extent(renderer)))

    with monkeypatch.context() as patch:
        patch.setattr(Text, "draw", draw_and_record)
        figure.canvas.draw()
    return texts


@pytest.fixture
def assert_legible(load_charts, monkeypatch):
    def assert_charts_legible(directory, page_style):
        charts, styles = load_charts(directory)
        with paper_style():
            for label, chart in charts.items():
                figure = draw_chart(chart, PAGE_STYLES[page_style], styles)
                texts = record_drawn_texts(figure, monkeypatch)
                for text, box in texts:
                    assert text.get_fontsize() >= 7, (label, text)
                    assert figure.bbox.contains(*box.min), (label, text)
                    assert figure.bbox.contains(*box.max), (label, text)
                for (first, first_box), (second, second_box) in combinations(texts, 2):
                    overlaps = first_box.padded(-1).overlaps(second_box.padded(-1))
                    assert not overlaps, (label, first, second)
                is_simulated = "simulated data" in chart.caption.lower()
                assert ("simulated" in str(texts).lower()) == is_simulated

    return assert_charts_legible


def test_write_report_writes_every_figure_in_all_formats(full_report):
    for name in CHART_NAMES.split():
        suffixes = {path.suffix for path in full_report.glob(f"figures/*-{name}.*")}
        assert suffixes == {".pdf", ".svg", ".png", ".tex"}, name


def test_draw_chart_keeps_text_legible_with_special_names(full_results, assert_legible):
    assert_legible(full_results, "acm")


def test_draw_chart_keeps_text_legible_with_25_models(study, assert_legible):
    split = study.add_split()
    for index in range(25):
        name = f"LightGCN+{'Part' * (index % 3)}{index}"
        study.add_runs(split, name, 0.05 + index / 60, index % 7 / 10 - 0.1, diagnostic_files=True)
    assert_legible(study.write_index(), "neurips")


def test_draw_chart_keeps_text_legible_with_long_names(study, assert_legible):
    split = study.add_split()
    for name in ("W" * 30, "lightgcn with a lower rate, three layers and no decay of the weights"):
        study.add_runs(split, name)
    assert_legible(study.write_index(), "acm")


@pytest.mark.parametrize(
    "page_style, column_points", [("acm", 241.15), ("ieee", 252), ("neurips", 397.48)]
)
def test_render_gives_column_width_and_embedded_fonts_despite_rc_params(page_style, column_points):
    # The Greek letter and the minus sign require glyphs outside ASCII.
    scores = {"iid": [0.4, 0.2], "iid_sd": [0.01, None], "ood": [0.3, 0.22], "ood_sd": [0.02, None]}
    frame = pd.DataFrame(scores).assign(model=["$a_1$", "β"], drop=[0.25, -0.1])
    chart = Chart("bars", "", lambda frame, ax, styles: plot_bars(frame, ax, looks=styles), frame)
    with matplotlib.rc_context({"pdf.fonttype": 3, "savefig.bbox": "tight", "text.usetex": True}):
        pdf = render_chart(chart, PAGE_STYLES[page_style], model_looks(frame["model"]))["pdf"]
    width = float(re.search(rb"/MediaBox \[ 0 0 ([\d.]+)", pdf)[1]) * 72.27 / 72
    assert column_points - 1 < width <= column_points
    assert b"/Type3" not in pdf
    assert pdf.count(b"/FontFile2") == pdf.count(b"/Type /FontDescriptor") > 0
