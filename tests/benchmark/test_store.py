import errno
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

from shiftrec import benchmark
from shiftrec.benchmark import evaluate
from shiftrec.common.errors import ShiftrecError
from shiftrec.reports import load_results, write_report

QUICK_SETTINGS = {"epochs": 6, "checks": 3, "dim": 4, "patience": 1}
run = partial(benchmark.run, report=False)


def test_store_deregisters_other_shifts_when_dataset_changes(dataset, tmp_path):
    options = {"models": "pop", "out": tmp_path, "report": False}
    run(dataset, shift="popularity,temporal", **options)
    assert set(run(dataset, shift="exposure", **options)["shift"]) == {
        "popularity",
        "temporal",
        "exposure",
    }
    changed = replace(dataset, log=dataset.log[1:])
    assert set(run(changed, shift="temporal", **options)["shift"]) == {"temporal"}


def test_store_keeps_earlier_cutoffs_when_others_are_requested(split, tmp_path, executed_jobs):
    before = run(split, models="pop,ease", out=tmp_path)
    after = run(split, models="pop,itemknn", cutoffs=[5], out=tmp_path)
    keys = ["model", "selection", "severity", "test", "matched", "metric", "value"]
    assert len(before.merge(after, on=keys)) == len(before)
    assert set(after.query("metric == 'recall@5'")["model"]) == {"pop", "itemknn"}
    assert run(split, models="pop,ease", out=tmp_path).equals(after)
    assert len(executed_jobs) == 4
    lists = split.pool_iid[["user", "item"]].assign(score=1)
    outside = evaluate(split, lists, "theirs", cutoffs=[7], out=tmp_path).query("model == 'theirs'")
    assert {"recall@7", "recall@20"} <= set(outside["metric"])


@pytest.mark.parametrize(
    ("pattern", "training_count"),
    [
        ("results.parquet", 0),
        ("study.json", 0),
        ("splits/*/split.json", 0),
        ("splits/*/items.parquet", 0),
        *(
            (f"runs/*-pop-*/{name}", 1)
            for name in ("run.json", "scores.parquet", "per_user.parquet")
        ),
    ],
)
def test_store_rebuilds_truncated_file(log_path, tmp_path, executed_jobs, pattern, training_count):
    expected = run(log_path, models="pop,ease", out=tmp_path)
    (path,) = tmp_path.glob(pattern)
    path.write_bytes(path.read_bytes()[:30])
    if pattern == "results.parquet":
        assert load_results(tmp_path).scores["value"].equals(expected["value"])
    assert run(log_path, models="pop,ease", out=tmp_path).equals(expected)
    assert len(executed_jobs) == 2 + training_count
    assert write_report(tmp_path).is_file()


def test_store_replaces_all_seeds_on_new_settings_and_restores_old_runs(
    split, tmp_path, executed_jobs
):
    before = run(split, models="pop,mf", set=QUICK_SETTINGS, seeds=2, out=tmp_path)
    after = run(split, models="mf", set=QUICK_SETTINGS | {"dim": 2}, out=tmp_path)
    assert after.groupby("model").run.nunique().to_dict() == {"mf": 1, "pop": 2}
    assert not set(after.query("model == 'mf'").run) & set(before.run)
    pd.testing.assert_frame_equal(
        run(split, models="mf", set=QUICK_SETTINGS, seeds=2, out=tmp_path), before
    )
    assert len(executed_jobs) == 5


def test_store_discards_results_when_data_changes(log_path, tmp_path):
    path = Path(shutil.copy(log_path, tmp_path))
    before = run(path, models="pop,random", out=tmp_path / "out")
    assert run(path, models="pop", out=tmp_path / "out").equals(before)
    pd.read_csv(path)[10:].to_csv(path, index=False)
    after = run(path, models="pop", out=tmp_path / "out")
    assert set(after.model) == {"pop"}
    assert not set(after.fingerprint) & set(before.fingerprint)


def test_store_keeps_runs_of_other_noise_levels_and_selections(dataset, tmp_path):
    run(dataset, models="pop", out=tmp_path)
    run(dataset, models="pop", selection="last", out=tmp_path)
    results = run(dataset, models="pop", interaction_noise=0.1, out=tmp_path)
    assert results.fillna({"noise": ""}).groupby("noise").selection.nunique().tolist() == [3, 2]


def test_store_keeps_finished_runs_when_disk_is_full(split, tmp_path, monkeypatch, executed_jobs):
    before = run(split, models="pop", out=tmp_path)

    def raise_disk_full(frame, path, **options):
        path.write_text("half a file")
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(pd.DataFrame, "to_parquet", raise_disk_full)
        run(split, models="pop,random", out=tmp_path)
    assert pd.read_parquet(tmp_path / "results.parquet").equals(before)
    assert set(run(split, models="pop,random", out=tmp_path).model) == {"pop", "random"}
    assert [job.label for job in executed_jobs] == ["pop", "random", "random"]


def test_store_serializes_concurrent_commands(split, tmp_path):
    with ThreadPoolExecutor(2) as pool:
        list(
            pool.map(
                lambda models: run(split, models=models, out=tmp_path),
                ["pop,random", "pop,itemknn"],
            )
        )
    stored = pd.read_parquet(tmp_path / "results.parquet")
    assert stored.equals(run(split, models="pop,random,itemknn"))


@pytest.mark.parametrize("name", ["thesis.tex", "study.json", "results.parquet"])
def test_store_rejects_directory_with_foreign_files(name, split, tmp_path):
    (tmp_path / name).write_text("{}")
    with pytest.raises(ShiftrecError, match="not a shiftrec results directory"):
        run(split, models="pop", out=tmp_path)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "{}")]


def test_store_escapes_labels_in_directory_names(split, tmp_path):
    labels = ["../../up", "a/b", "a:b", "A/B", "[bold]模型" * 40]
    models = [{"name": label, "model": "pop"} for label in labels]
    results = run(split, name="../..", models=models, out=tmp_path / "out")
    assert set(results.model) == set(labels)
    assert set(results.dataset) == {"../.."}
    assert (
        len(list(tmp_path.glob("out/runs/*/run.json")))
        == len(list(tmp_path.rglob("run.json")))
        == 5
    )
