import json
import re

import pytest

from shiftrec.benchmark import run
from shiftrec.benchmark.overrides import resolve_study
from shiftrec.benchmark.planner import create_plan
from shiftrec.common.errors import ShiftrecError
from shiftrec.models import MF

VARIANTS = """
seeds = 2
models = ["lightgcn", "mf+ips", { name = "Shallow", model = "lightgcn", set = { layers = 1 } }]

[[datasets]]
source = "log.csv"
core = 2
set = { dim = 4 }

[set]
epochs = 7
lightgcn.layers = 2
"""


@pytest.fixture
def write_study_file(tmp_path, log_path):
    def write_text(text):
        (tmp_path / "log.csv").write_bytes(log_path.read_bytes())
        (tmp_path / "study.toml").write_text(text, encoding="utf-8-sig")
        return tmp_path / "study.toml"

    return write_text


def get_settings_by_label(study):
    return {job.label: job.spec.settings for job in create_plan(study).jobs}


def test_settings_apply_to_models_that_they_name(write_study_file):
    options = {"set": {"Shallow.epochs": "3", "mf+ips.lr": "0.5"}}
    actual = get_settings_by_label(resolve_study(write_study_file(VARIANTS), options))
    chosen = ("lightgcn.layers", "lightgcn.epochs", "lightgcn.dim")
    assert [actual["lightgcn"][key] for key in chosen] == [2, 7, 4]
    assert [actual["Shallow"][key] for key in chosen] == [1, 3, 4]
    assert (actual["mf+ips"]["mf.epochs"], actual["mf+ips"]["mf.lr"]) == (7, 0.5)


def test_options_override_study_file(write_study_file):
    path = write_study_file(VARIANTS)
    study = resolve_study(
        path, {"models": "Shallow", "seeds": 1, "shift": "temporal", "set": {"dim": 2}}
    )
    (job,) = create_plan(study).jobs
    assert job.split_id.shift == "temporal"
    assert [job.spec.settings[f"lightgcn.{key}"] for key in ("layers", "dim")] == [1, 2]
    actual = get_settings_by_label(resolve_study(path, {"set": {"layers": 5}}))
    assert [actual[label]["lightgcn.layers"] for label in ("lightgcn", "Shallow")] == [5, 1]
    assert get_settings_by_label(resolve_study(path, {"models": "pop"})) == {"pop": {}}
    with pytest.raises(ShiftrecError, match="Unknown setting 'epochs'"):
        create_plan(resolve_study(path, {"models": "pop", "set": {"epochs": 1}}))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed = 3", "Did you mean 'seeds'"),
        ("seeds = 0", "seeds=0: Input should be greater than 0"),
        ("seeds = ", "Cannot use the study file"),
        ("selection = 'best'", "'iid', 'ood' or 'last'"),
        ("models = []", "at least 1 item"),
        ("models = ['lightgnc']", "Did you mean 'lightgcn'"),
        ("models = [3]", "valid string"),
        ("models = [{ modle = 'mf' }]", "Did you mean 'model'"),
        ("models = ['mf', 'MF']", "2 models called 'mf'"),
        ("models = ['pop', { model = 'mf', set = { layers = 1 } }]", "'layers'"),
        ("models = ['pop', 'pop+ips']", "cannot attach"),
        ("shifts = ['popularty']", "Did you mean 'popularity'"),
        ("shifts = [{ name = 'temporal', severity = 1 }]", "no setting 'severity'"),
        ("shifts = ['temporal', { name = 'temporal', cut = 0.7 }]", "two splits"),
        ("shifts = ['exposure']", "`unbiased"),
        ("set = { epoch = 3 }", "Did you mean 'epochs'"),
        ("set = { epochs = -3 }", "lightgcn.epochs"),
        ("set = { sgl.temperature = 3 }", "Unknown setting"),
        ("trials = 3\nselection = 'last'", "nothing is left to tune on"),
        ("metrics = ['recal']", "Did you mean 'recall'"),
        ("validation_metric = 'gini@20'", "must be an accuracy metric"),
        ("cutoffs = [20, 100000]", "less than or equal to 1000"),
    ],
)
def test_invalid_study_raises_before_writing(text, message, write_study_file, tmp_path):
    with pytest.raises(ShiftrecError, match=re.escape(message)):
        run(write_study_file(f"datasets = ['log.csv']\n{text}"), out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_shift_setting_applies_to_shifts_that_accept_it(log_path):
    plan = create_plan(
        resolve_study(log_path, {"shift": "popularity,temporal", "severity": 1, "cut": 0.7})
    )
    popularity, temporal = plan.splits.values()
    assert (popularity.severity, temporal.settings["cut"]) == (1, 0.7)
    with pytest.raises(ShiftrecError, match="no setting 'cut'"):
        resolve_study(log_path, {"cut": 0.7})


@pytest.mark.parametrize(
    "options", [{"shift": "temporal"}, {"severity": 1}, {"core": 5}, {"split_seed": 1}]
)
def test_existing_split_rejects_split_options(split, options):
    with pytest.raises(ShiftrecError, match="start from the log"):
        run(split, models="pop", **options)


def test_plan_records_and_logs_skipped_models(dataset, tmp_path, caplog):
    frame = dataset.log[["user", "item"]]
    results = run(
        frame, shift="popularity,temporal", models="pop,recentpop", out=tmp_path, report=False
    )
    skipped = json.loads((tmp_path / "study.json").read_text())["skipped"]
    assert set(results.model) == {"pop"}
    assert {(entry["model"], entry["shift"]) for entry in skipped} == {
        ("recentpop", "popularity"),
        ("recentpop", "temporal"),
        ("pop", "temporal"),
    }
    assert "Skipping recentpop" in caplog.text


def test_plan_rejects_ood_selection_without_ood_validation(parse_split):
    split = parse_split(train="u a, v b, v c", valid_iid="u c", test_iid="u b")
    with pytest.raises(ShiftrecError, match="`selection='iid'`"):
        run(split, models="pop", selection="ood")


def test_plan_rejects_plugin_with_built_in_label_unless_it_is_named(split):
    plugin = type("MF", (MF,), {"__module__": __name__})
    with pytest.raises(ShiftrecError, match="would be reported as the built-in 'mf'"):
        create_plan(resolve_study(split, {"models": [plugin]}))
    plan = create_plan(resolve_study(split, {"models": [MF, {"name": "mine", "model": plugin}]}))
    assert [(job.label, bool(job.spec.classes[0].code_hash)) for job in plan.jobs] == [
        ("mf", False),
        ("mine", True),
    ]
