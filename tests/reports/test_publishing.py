import json

import pytest

from shiftrec.common.errors import ShiftrecError
from shiftrec.reports import write_report
from shiftrec.reports.publishing import MANIFEST_FILE

pytestmark = pytest.mark.usefixtures("stubbed_rendering")


@pytest.fixture(scope="module")
def results_directory(create_study):
    study = create_study()
    for dataset in ("shop", "SHOP", "films"):
        study.add_runs(study.add_split(dataset, "temporal"), "mf")
    return study.write_index()


def list_file_names(directory):
    return {path.name for path in directory.rglob("*")}


def test_write_report_removes_previous_files_and_keeps_user_files(results_directory, tmp_path):
    write_report(results_directory, tmp_path)
    expected = {"shop-temporal-iid-scores.csv", "shop-temporal-iid-2-scores.csv"}
    assert expected < list_file_names(tmp_path)
    (tmp_path / "figures/mine.pdf").write_text("mine")
    assert write_report(results_directory, tmp_path, datasets="films") == tmp_path / "index.html"
    assert not [name for name in list_file_names(tmp_path) if name.startswith(("shop", "all"))]
    assert (tmp_path / "figures/mine.pdf").read_text() == "mine"


def test_write_report_raises_when_output_is_not_a_report(results_directory, tmp_path):
    (tmp_path / "index.html").write_text("mine")
    for path in (tmp_path, tmp_path / "index.html", results_directory):
        with pytest.raises(ShiftrecError, match="not a shiftrec report"):
            write_report(results_directory, path)
    assert list_file_names(tmp_path) == {"index.html"}
    assert (tmp_path / "index.html").read_text() == "mine"


def test_write_report_raises_when_user_file_would_be_replaced(results_directory, tmp_path):
    write_report(results_directory, tmp_path, datasets="films")
    (tmp_path / "tables/shop-temporal-iid-scores.tex").write_text("mine")
    with pytest.raises(ShiftrecError, match="not written by shiftrec"):
        write_report(results_directory, tmp_path, datasets="shop")


def test_write_report_ignores_manifest_entries_outside_report(results_directory, tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    (tmp_path / "report").mkdir()
    manifest = {"format": 1, "files": ["../thesis.tex", str(tmp_path / "thesis.tex")]}
    (tmp_path / "report" / MANIFEST_FILE).write_text(json.dumps(manifest))
    write_report(results_directory, tmp_path / "report", datasets="films")
    assert (tmp_path / "thesis.tex").exists()


def test_write_report_keeps_previous_report_when_style_is_unknown(results_directory, tmp_path):
    page = write_report(results_directory, tmp_path, datasets="films").read_bytes()
    with pytest.raises(ShiftrecError, match="Did you mean 'ieee'"):
        write_report(results_directory, tmp_path, style="iee")
    assert (tmp_path / "index.html").read_bytes() == page
