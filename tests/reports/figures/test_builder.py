"""Plug-in figures."""

from html import unescape
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

from shiftrec.common.errors import ShiftrecError
from shiftrec.reports import write_report
from shiftrec.reports.figures import ReportFigure
from shiftrec.reports.figures.builder import FigureSet

EXAMPLE = f"{Path(__file__).parents[3] / 'examples/drop_by_cutoff.py'}:DropByCutoff"
CAPTION = r"<b>50%</b> & \input{x}."


class Mine(ReportFigure):
    def select_data(self):
        return self.comparison.summary()

    def describe_data(self, frame):
        return CAPTION

    def plot_data(self, frame, ax, styles):
        ax.plot(frame["ood"])


def create_figure_class(name, **attributes):
    return type(name, (Mine,), attributes)


@pytest.fixture
def abridged_sections(monkeypatch):
    """Draw only the primary and the requested figures, which is faster."""
    monkeypatch.setattr("shiftrec.reports.sections.MAX_DETAILED_SECTIONS", 0)


def test_example_figure_draws_drop_at_each_cutoff(study, plot_chart):
    split = study.add_split()
    for name, ood in {"a": 0.3, "b": 0.1}.items():
        others = {
            "recall@5": {"iid": 0.2, "ood": ood / 2.5},
            "recall@100": {"iid": 0.5, "ood": 0.5},
        }
        study.add_runs(split, name, recalls={"iid": 0.4, "ood": ood}, extra_metrics=others)
    chart, ax = plot_chart(study.write_index(), "dropbycutoff", figures=EXAMPLE)
    expected = [[[5, 40], [20, 25], [100, 0]], [[5, 80], [20, 75], [100, 0]]]
    assert_allclose([line.get_xydata() for line in ax.lines], expected, atol=1e-9)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["a", "b"]
    assert chart.caption.startswith("Drop in Recall@k against the cut-off k. shop, popularity")


def test_example_figure_is_omitted_with_one_cutoff(two_model_results, load_charts):
    charts, _ = load_charts(two_model_results, f"{EXAMPLE}, {EXAMPLE}")
    assert charts.keys() == load_charts(two_model_results)[0].keys()


@pytest.mark.usefixtures("abridged_sections")
def test_write_report_includes_plugin_with_escaped_name_and_caption(two_model_results, tmp_path):
    figure_class = create_figure_class("../My_<Figure>")
    page = write_report(two_model_results, tmp_path, figures=[figure_class]).read_text("utf-8")
    label = "shop-popularity-iid-my-figure"
    suffixes = {path.suffix for path in tmp_path.glob(f"figures/{label}.*")}
    assert suffixes == {".pdf", ".svg", ".png", ".tex"}
    assert f"figures/{label}.pdf" in page and CAPTION in unescape(page) and CAPTION not in page
    assert rf"\input{{figures/{label}.tex}}" in (tmp_path / "experiments.tex").read_text("utf-8")
    source = (tmp_path / f"figures/{label}.tex").read_text("utf-8")
    assert r"$<$b$>$50\%$<$/b$>$ \& \texttt{\symbol{92}}input\{x\}." in source


def test_figure_set_resolves_entry_point(two_model_results, plot_chart, tmp_path, monkeypatch):
    (tmp_path / "lab_figures.py").write_text(
        "from shiftrec.reports.figures.ranks import RanksFigure\nclass Lab(RanksFigure): pass"
    )
    metadata = tmp_path / "lab-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: lab\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[shiftrec.figures]\nlab_ranks = lab_figures:Lab\n")
    monkeypatch.syspath_prepend(tmp_path)
    _, ax = plot_chart(two_model_results, "lab-ranks", figures="lab_ranks")
    assert [list(line.get_ydata()) for line in ax.lines] == [[1, 1], [2, 2]]


def test_overview_plugin_receives_all_comparisons(study, load_charts):
    for dataset in ("shop", "films"):
        study.add_runs(study.add_split(dataset), "mf")
    figure_class = create_figure_class(
        "Across", scope="overview", describe_data=lambda self, _: f"{len(self.comparisons)} splits."
    )
    charts, _ = load_charts(study.write_index(), figure_class)
    assert [label for label in charts if "across" in label] == ["all-iid-across"]
    assert charts["all-iid-across"].caption.startswith("2 splits. Selection criterion iid")


@pytest.mark.parametrize(
    "references, message",
    [
        ([create_figure_class("Bars")], "name 'bars', which another figure"),
        ([Mine, create_figure_class("MINE_")], "name 'mine', which another figure"),
        ([create_figure_class("A", scope="overveiw")], "Did you mean 'overview'"),
        ([dict], "Subclass shiftrec.reports.figures.ReportFigure"),
        ("severty", "Did you mean 'severity'"),
    ],
)
def test_figure_set_raises_for_invalid_reference(references, message):
    with pytest.raises(ShiftrecError, match=message):
        FigureSet(references)


@pytest.mark.usefixtures("stubbed_rendering")
def test_write_report_raises_when_plugin_has_file_name_of_built_in_chart(study):
    directory = study.add_runs(study.add_split(), "mf", diagnostic_files=True).write_index()
    with pytest.raises(ShiftrecError, match="file name 'shop-popularity-iid-user-activity'"):
        write_report(directory, figures=create_figure_class("User_Activity"))


@pytest.mark.usefixtures("abridged_sections")
@pytest.mark.parametrize("method", ["select_data", "describe_data", "plot_data"])
def test_write_report_keeps_previous_report_when_plugin_raises(two_model_results, tmp_path, method):
    write_report(two_model_results, tmp_path, models="pop")
    previous = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    figure_class = create_figure_class("Broken", **{method: lambda *_: 1 / 0})
    message = r"'broken' failed on shop, .* ZeroDivisionError.*test_builder\.py, line \d+"
    with pytest.raises(ShiftrecError, match=message):
        write_report(two_model_results, tmp_path, figures=[figure_class])
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == previous
