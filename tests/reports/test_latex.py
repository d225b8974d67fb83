import re
import shutil
import subprocess

import pytest

from shiftrec.common.citations import Citation
from shiftrec.reports import write_report
from shiftrec.reports.latex import escape_latex, format_bibtex

PROGRAMS = ("pdflatex", "bibtex", "pdffonts", "pdftotext")
requires_latex = pytest.mark.skipif(
    not all(map(shutil.which, PROGRAMS)), reason="requires pdflatex, bibtex and Poppler's tools"
)


def run_command(directory, *command):
    process = subprocess.run(
        command, cwd=directory, capture_output=True, text=True, errors="replace"
    )
    assert process.returncode == 0, process.stdout[-1500:]
    return process.stdout


def compile_report(directory):
    """Compile the report's document, check its boxes and fonts, and return its text."""
    command = "pdflatex", "-interaction=nonstopmode", "-halt-on-error", "experiments"
    run_command(directory, *command)
    run_command(directory, "bibtex", "experiments")
    assert not re.findall("Overfull.*|Float too large.*", run_command(directory, *command))
    fonts = run_command(directory, "pdffonts", "experiments.pdf").splitlines()[2:]
    assert fonts and all("Type 3" not in font and font.split()[-5] == "yes" for font in fonts)
    return run_command(directory, "pdftotext", "experiments.pdf", "-")


@pytest.mark.parametrize(
    "expected",
    [r"\toprule", r"\textbf{0.", r"\underline{0.", r"$\pm$0.", r"$\uparrow$", "MF & failed"],
)
def test_table_float_has_emphasis_std_and_marks(full_report, expected):
    assert expected in (full_report / "tables/r-d-5-i-100-popularity-iid-scores.tex").read_text()


def test_format_bibtex_escapes_and_deduplicates_citations():
    citation = Citation("k", "A and B", "Q&A", "J", 2020, journal=True)
    assert format_bibtex([citation, citation]) == (
        "@article{k,\n  author = {A and B},\n  title = {{Q\\&A}},\n"
        "  journal = {J},\n  year = {2020},\n}\n"
    )


@requires_latex
def test_document_prints_special_names_literally(full_report, tmp_path):
    text = compile_report(shutil.copytree(full_report, tmp_path / "report")).replace(" ", "")
    names = "<script>alert(1)</script>", "&50%#1", '[bold]"q"--a;@b*', r"\input{nowhere}", "Q&A"
    assert [name for name in names if name not in text] == []


@requires_latex
@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize("style", ["ieee", "neurips"])
def test_document_fits_page_with_long_and_non_latin_names(study, style, monkeypatch):
    monkeypatch.setattr("shiftrec.reports.sections.MAX_DETAILED_SECTIONS", 0)
    split = study.add_split("averyveryverylongdatasetname" * 4)
    for name in ("W" * 60, "推荐 ąð €", "mf"):
        study.add_runs(split, name, seeds=(0, 1))
    assert "[U+63A8]" in compile_report(write_report(study.write_index(), style=style).parent)


@requires_latex
def test_escape_latex_compiles_for_every_character(tmp_path):
    code_points = [*range(0x500), *range(0x2000, 0x2300)]
    text = "\n\n".join(escape_latex(chr(code_point) * 2) for code_point in code_points)
    document = rf"\documentclass{{article}}\begin{{document}}{text}\end{{document}}"
    (tmp_path / "all.tex").write_text(document, encoding="utf-8")
    assert "Missing character" not in run_command(tmp_path, "pdflatex", "-halt-on-error", "all")
    assert "Type 3" not in run_command(tmp_path, "pdffonts", "all.pdf")
