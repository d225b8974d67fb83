import subprocess
import sys
from io import BytesIO, TextIOWrapper

from rich.console import Console

from shiftrec.reports import print_summary


def test_print_summary_shows_unmatched_scores_after_matched_ones(
    two_model_results, load_comparison, capture_summary
):
    score = load_comparison(two_model_results).get_scores(matched=False)["iid"][0]
    output = capture_summary(two_model_results)
    assert "IID (unmatched)" in output and f"{score:.4f}" in output


def test_print_summary_marks_cells_of_failed_runs(study, capture_summary):
    split = study.add_split()
    study.add_runs(split, "mf", status="failed")
    assert "1 of 1 runs of MF failed" in capture_summary(study.write_index())
    study.add_runs(split, "lightgcn").add_runs(split, "lightgcn", seeds=[1], status="failed")
    lines = capture_summary(study.write_index()).splitlines()
    assert next(line for line in lines if line.startswith("MF")).count("failed") == 4
    assert "(f)" in next(line for line in lines if line.startswith("LightGCN"))
    warning = "under iid selection, 1 of 2 runs of LightGCN failed."
    assert any(line.endswith(warning) for line in lines)


def test_print_summary_replaces_symbols_on_ascii_terminal(full_results):
    file = TextIOWrapper(BytesIO(), encoding="ascii")
    print_summary(full_results, console=Console(file=file, width=200))
    file.seek(0)
    output = file.read()
    assert "+-0.00" in output and '[bold]"q"' in output and "Simulated data" in output


def test_print_summary_imports_no_plotting_library(two_model_results):
    code = "import sys, shiftrec.reports as r; r.print_summary(sys.argv[1]); print(*sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", code, two_model_results], text=True)
    modules = set(output.split())
    assert "shiftrec.reports.terminal" in modules and not {"matplotlib", "torch"} & modules
