import shutil
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

from shiftrec import benchmark
from shiftrec.benchmark import RunsFailed, evaluate, runner
from shiftrec.common.errors import ShiftrecError
from shiftrec.reports import compare, load_results, write_report
from shiftrec.splits import audit, export_split, load_split, save_split

QUICK_SETTINGS = {"epochs": 6, "checks": 3, "dim": 4, "patience": 1}
run = partial(benchmark.run, report=False)


def test_run_executes_only_missing_trainings(split, tmp_path, executed_jobs, fitted_models):
    run(split, models="pop", out=tmp_path / "a")
    run(split, models="pop,mf", set=QUICK_SETTINGS, out=tmp_path / "a")
    run(split, models="pop", seeds=2, out=tmp_path / "a")
    added = run(split, models="mf", set=QUICK_SETTINGS, seeds=2, out=tmp_path / "a")
    assert fitted_models.count("MF") == 2
    assert [(job.label, job.seed) for job in executed_jobs] == [
        ("pop", 0),
        ("mf", 0),
        ("pop", 1),
        ("mf", 1),
    ]
    single_call = run(split, models="mf,pop", set=QUICK_SETTINGS, seeds=2)
    key = ["run", "selection", "severity", "test", "metric"]
    pd.testing.assert_frame_equal(
        *(r.sort_values(key, ignore_index=True) for r in (added, single_call))
    )


def test_run_retrains_plugin_after_code_edit_but_not_comment(
    log_path, get_plugin, tmp_path, executed_jobs
):
    file = Path(shutil.copy(get_plugin("").removesuffix(":"), tmp_path))
    for addition in ("", "", "# A comment.\n", "EDITED = True\n"):
        file.write_text(file.read_text() + addition)
        run(log_path, models=f"{file}:Constant", out=tmp_path / "out")
    assert len(executed_jobs) == 2


def test_run_skips_planning_until_a_run_is_removed(log_path, tmp_path, monkeypatch, read_runs):
    first = run(log_path, models="pop,random", out=tmp_path)
    with monkeypatch.context() as patch:
        patch.delattr(runner, "create_plan")
        assert run(log_path, models="pop,random", out=tmp_path).equals(first)
    shutil.rmtree(read_runs(tmp_path)[0]["directory"])
    assert run(log_path, models="pop,random", out=tmp_path).equals(first)
    assert len(read_runs(tmp_path)) == 2


def test_run_isolates_and_retries_failed_jobs(
    split, get_plugin, tmp_path, read_runs, executed_jobs
):
    for _ in range(2):
        with pytest.raises(RunsFailed, match="MemoryError: allocation failed") as raised:
            run(split, models=[get_plugin("Raises"), get_plugin("NotANumber"), "pop"], out=tmp_path)
    assert set(raised.value.results.model) == {"pop"}
    records = {record["model"]: record for record in read_runs(tmp_path)}
    assert [records[name]["status"] for name in ("raises", "notanumber", "pop")] == [
        "failed",
        "failed",
        "done",
    ]
    assert "NaN" in records["notanumber"]["error"]
    assert len(executed_jobs) == 5


def test_run_keeps_finished_runs_on_keyboard_interrupt(split, get_plugin, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        run(split, models=["pop", get_plugin("Interrupts")], out=tmp_path)
    assert set(pd.read_parquet(tmp_path / "results.parquet").model) == {"pop"}


def test_run_reports_file_and_line_of_plugin_error(split, get_plugin, tmp_path):
    with pytest.raises(
        RunsFailed, match=r"plugin_models\.py, line \d+, in solve: raise MemoryError"
    ):
        run(split, models=get_plugin("Raises"))
    (tmp_path / "broken.py").write_text("import json\n\njson.loads('')\n")
    with pytest.raises(ShiftrecError, match=r"broken\.py, line 3, in <module>"):
        run(split, models=f"{tmp_path}/broken.py:Mine")


def test_all_paths_expand_home_directory(split, log_path, get_plugin, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    shutil.copy(get_plugin("").removesuffix(":"), tmp_path)
    (tmp_path / "lists.csv").write_text(split.pool_iid.assign(score=1).to_csv(index=False))
    split.side.social.to_csv(tmp_path / "social.csv", index=False)
    save_split(split, "~/split")
    export_split(load_split("~/split"), "csv", "~/export")
    assert audit("~/split").equals(audit(split))
    run(
        log_path,
        models="~/plugin_models.py:Constant",
        social="~/social.csv",
        out="~/results",
        report=False,
    )
    evaluate("~/split", "~/lists.csv", "theirs", out="~/results", report=False)
    assert write_report("~/results", "~/paper") == tmp_path / "paper/index.html"
    assert not (tmp_path / "~").exists()


def test_run_trains_file_loss_on_workers_and_retrains_after_edit(
    split, tmp_path, executed_jobs, get_example
):
    (path := tmp_path / "c++/focal.py").parent.mkdir()
    path.write_text(Path(get_example("focal.py")).read_text())
    options = {
        "models": f"lightgcn+{path}:Focal,pop",
        "set": {"epochs": 60},
        "out": tmp_path / "out",
    }
    results = run(split, jobs=2, report=False, **options)
    scores = results.query("metric == 'recall@20'").groupby("model")["value"].mean()
    assert scores["lightgcn+focal"] > scores["pop"]
    path.write_text(path.read_text().replace("softplus(margins)", "margins.exp()"))
    run(split, report=False, **options)
    assert [job.label for job in executed_jobs] == ["lightgcn+focal"]


def test_run_stores_primary_comparisons_until_they_are_declared_again(split, tmp_path):
    run(split, models="pop,ease,itemknn", primary_comparisons="ease", out=tmp_path)
    run(split, models="random", out=tmp_path)
    assert compare(load_results(tmp_path), selection="iid")[0].primary_models == ["EASE"]
    with pytest.raises(ShiftrecError, match="Did you mean 'itemknn'"):
        run(split, models="pop", primary_comparisons="itemkn", out=tmp_path)
