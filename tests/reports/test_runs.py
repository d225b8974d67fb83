import pytest

from shiftrec.common.errors import DamagedFileError, ShiftrecError
from shiftrec.common.source_code import hash_source
from shiftrec.reports.runs import read_results_directory


def test_read_results_directory_raises_without_index(tmp_path):
    with pytest.raises(ShiftrecError, match="not a results directory"):
        read_results_directory(tmp_path)


def test_read_results_directory_names_key_when_record_is_invalid(study):
    directory = study.add_runs(study.add_split(), "mf", steps="many").write_index()
    with pytest.raises(DamagedFileError, match=r"(?s)run\.json.*steps='many'"):
        read_results_directory(directory)


def test_run_is_stale_when_shared_code_module_or_plugin_changed(study, tmp_path):
    plugin = tmp_path / "mine.py"
    plugin.write_text("x = 2")
    current = {
        "code": "new",
        "modules": {"mf": "new"},
        "source_files": {str(plugin): hash_source(b"x = 2")},
    }
    changes = {
        "current": {},
        "shared": {"code": "old"},
        "module": {"modules": {"mf": "old"}},
        "plugin": {"source_files": {str(plugin): hash_source(b"x = 1")}},
    }
    split = study.add_split()
    for name, change in changes.items():
        study.add_runs(split, name, **current | change)
    _, runs = read_results_directory(study.write_index(code="new", modules={"mf": "new"}))
    assert [run.name for run in runs if run.is_stale] == ["shared", "module", "plugin"]


def test_pending_run_is_unfinished_under_its_selections_only(study, load_comparison):
    split = study.add_split()
    planned = {"dataset": "shop", "shift": "popularity", "split": split, "model": "ease", "seed": 0}
    planned |= {"selection": "iid", "rules": ["iid"], "setup": ""}
    directory = study.add_runs(split, "mf", selections=["iid", "ood"]).write_index(
        pending=[planned]
    )
    assert load_comparison(directory, selection="iid").count_problems("ease") == {"unfinished": 1}
    assert load_comparison(directory, selection="ood").ranking == ["MF"]
