import csv
import json
import shutil
import sys

import pandas as pd
import pytest

from shiftrec.benchmark import RunsFailed, code_hashes, run
from shiftrec.reports import compare, load_results

PLUGIN = """
import numpy as np
from shiftrec.models import Model

class Mine(Model):
    def plain_scorer(self):
        from {helper} import SIGN
        return lambda users: np.tile(SIGN * self.data.item_degrees, (len(users), 1))
"""


@pytest.fixture(autouse=True)
def skip_figure_rendering(monkeypatch):
    monkeypatch.setattr("shiftrec.reports.writer.render_chart", lambda *_: {"svg": b"<svg/>"})


def get_problems(directory):
    comparisons = compare(load_results(directory), selection="iid")
    return {
        (c.split.shift, name): c.count_problems(name) for c in comparisons for name in c.ranking
    }


def test_report_marks_every_problem_in_every_format(
    split, get_plugin, tmp_path, run_cli, monkeypatch
):
    constant = {"name": "flat", "model": get_plugin("Constant")}
    short = {"name": "short", "model": "mf", "set": {"epochs": 20, "lr": 0.002, "checks": 1}}
    early = {"name": "early", "model": get_plugin("Counting"), "set": {"epochs": 900, "checks": 2}}
    options = {"out": tmp_path, "report": False}
    run(split, models=["pop", "ease", "itemknn", constant, short, early], **options)
    shutil.rmtree(tmp_path / "trainings")
    monkeypatch.setattr("shiftrec.models.EASE.solve", lambda _: 1 / 0)
    with pytest.raises(RunsFailed):
        run(split, models="ease", seeds=2, **options)
    monkeypatch.setattr("shiftrec.benchmark.executors.factory.run_task", lambda *_: sys.exit())
    with pytest.raises(SystemExit):
        run(split, models="itemknn,gfcf", seeds=2, **options)

    _, terminal = run_cli("report", tmp_path, "--selection", "iid")
    table = tmp_path / "report/tables/simulated-popularity-iid-scores"
    texts = [terminal, *(table.with_suffix(suffix).read_text() for suffix in (".md", ".tex"))]
    texts.append(
        (tmp_path / "report/index.html").read_text().replace("</td>\n", "").replace("<td>", "")
    )
    with table.with_suffix(".csv").open() as file:
        rows = {row["Model"]: row for row in csv.DictReader(file)}
    expected = {
        "flat": ("c", "collapsed"),
        "short": ("u", "unconverged"),
        "early": ("e", "first checkpoint"),
        "EASE": ("f", "failed"),
        "ItemKNN": ("i", "unfinished"),
    }
    for name, (mark, problem) in expected.items():
        assert problem in rows[name]["Recall@20 OOD problems"]
        for text in texts:
            line = next(line for line in text.splitlines() if line.strip("| ").startswith(name))
            assert f"({mark})" in line or f",{mark})" in line, line
    assert rows["MostPop"]["Recall@20 OOD problems"] == ""
    assert rows["GF-CF"]["Recall@20 OOD"] == "unfinished"
    assert all("Unconverged: validation was still improving" in " ".join(t.split()) for t in texts)


def test_report_derives_problems_when_record_lacks_them(split, get_plugin, tmp_path):
    models = [
        get_plugin("Constant"),
        {"model": get_plugin("Counting"), "set": {"epochs": 900, "checks": 2}},
    ]
    run(split, models=models, out=tmp_path, report=False)
    expected = get_problems(tmp_path)
    for path in tmp_path.glob("runs/*/run.json"):
        record = json.loads(path.read_text())
        del record["problems"]
        path.write_text(json.dumps(record))
    assert get_problems(tmp_path) == expected
    assert all(expected.values())


def test_editing_imported_module_retrains_and_marks_other_runs_stale(
    log_path, tmp_path, monkeypatch, executed_jobs
):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "mine.py").write_text(PLUGIN.format(helper="sign_package.values"))
    (tmp_path / "sign_package").mkdir()
    (tmp_path / "sign_package/values.py").write_text("from .constants import SIGN\n")
    constants, out = tmp_path / "sign_package/constants.py", tmp_path / "out"

    def get_recall(source, shift="popularity"):
        constants.write_text(source)
        results = run(
            log_path, shift=shift, models=f"{tmp_path}/mine.py:Mine", out=out, report=False
        )
        return results.query("shift == 'popularity' and metric == 'recall@20'")["value"].mean()

    popular = get_recall("SIGN = +1\n", "popularity,temporal")
    assert get_recall("SIGN = +1  # A comment.\n") == popular
    assert len(executed_jobs) == 2
    assert get_recall("SIGN = -1\n") < popular / 3
    stale = {key for key, problems in get_problems(out).items() if "stale" in problems}
    assert stale == {("temporal", "Mine")}


def test_report_marks_run_stale_when_its_code_hash_differs(split, tmp_path, monkeypatch):
    run(split, models="pop", out=tmp_path, report=False)
    (path,) = tmp_path.glob("runs/*/run.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"code": "earlier"}))
    run(split, models="ease", out=tmp_path, report=False)
    assert get_problems(tmp_path) == {
        ("popularity", "EASE"): {},
        ("popularity", "MostPop"): {"stale": 1},
    }


def test_report_omits_earlier_settings_after_interrupted_rerun(split, tmp_path, monkeypatch):
    run(split, models="pop,ease", out=tmp_path)
    monkeypatch.setattr("shiftrec.benchmark.executors.factory.run_task", lambda *_: sys.exit())
    with pytest.raises(SystemExit):
        run(split, models="ease", set={"ridge": 5}, out=tmp_path)
    assert get_problems(tmp_path)["popularity", "EASE"] == {"unfinished": 1}
    assert set(pd.read_parquet(tmp_path / "results.parquet")["model"]) == {"pop"}
    assert not (tmp_path / "report").exists()


def test_report_marks_only_runs_of_edited_method_as_stale(split, tmp_path, monkeypatch):
    run(split, models="pop,ease", out=tmp_path, report=False)
    hash_file = code_hashes._hash_file
    monkeypatch.setattr(
        code_hashes,
        "_hash_file",
        lambda path: "edited" if path.endswith("ease.py") else hash_file(path),
    )
    run(split, models="pop", out=tmp_path, report=False)
    assert get_problems(tmp_path) == {
        ("popularity", "EASE"): {"stale": 1},
        ("popularity", "MostPop"): {},
    }
