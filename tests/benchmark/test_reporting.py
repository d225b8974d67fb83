from shiftrec import reports


def test_update_report_skips_unchanged_report(log_path, tmp_path, run_cli, monkeypatch):
    written = []

    def write_page(out):
        written.append(out)
        (out / "report").mkdir(exist_ok=True)
        (out / "report" / "index.html").touch()

    monkeypatch.setattr(reports, "write_report", write_page)
    counts = []
    for models in ("pop", "pop", "pop,random"):
        run_cli("run", log_path, "--models", models, "--out", tmp_path)
        counts.append(len(written))
    assert counts == [1, 1, 2]


def test_update_report_moves_only_outdated_report(log_path, tmp_path, run_cli):
    command, page = ("run", log_path, "--out", tmp_path, "--models"), tmp_path / "report/index.html"
    run_cli(*command, "pop")
    (tmp_path / "report/notes.txt").write_text("mine")
    run_cli(*command, "pop", "--no-report")
    content = page.read_text()
    assert "report-outdated" in run_cli(*command, "ease", "--no-report")[1]
    assert not page.exists()
    assert (tmp_path / "report-outdated/index.html").read_text() == content
    run_cli(*command, "ease")
    assert "EASE" in page.read_text()
    assert not (tmp_path / "report-outdated").exists()
    assert (tmp_path / "report/notes.txt").read_text() == "mine"
