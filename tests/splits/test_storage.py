import json

import pandas as pd
import pytest

from shiftrec.common.errors import ShiftrecError
from shiftrec.splits import Dataset, audit, load_split, make_split, save_split


@pytest.fixture
def split_directory(small_split, tmp_path):
    save_split(small_split, tmp_path / "split")
    return tmp_path / "split"


@pytest.mark.parametrize(
    ("shift", "settings"),
    [
        ("popularity", {"interaction_noise": 0.1, "social_noise": 0.5}),
        ("temporal", {}),
        ("exposure", {}),
        ("macr", {}),
    ],
)
def test_load_split_restores_saved_split(shift, settings, small_dataset, tmp_path, get_pairs):
    split = make_split(small_dataset, shift, seed=3, **settings)
    save_split(split, tmp_path)
    loaded = load_split(tmp_path)
    names = "fingerprint side_fingerprint settings counts measures citations cut refits noise"
    for name in [*names.split(), "simulated", "seed"]:
        assert getattr(loaded, name) == getattr(split, name)
    for expected, actual in zip(split.get_test_sets(2), loaded.get_test_sets(2), strict=True):
        assert list(map(get_pairs, expected.draws)) == list(map(get_pairs, actual.draws))
    pd.testing.assert_frame_equal(loaded.side.item_features, split.side.item_features)


def test_save_split_stores_ids_as_exact_strings(build_frame, tmp_path):
    items = ["007", "7", "7.0", "NA", "=1+1", "é", "nan", " 7", "a,b", "None"]
    log = build_frame((f"0{user}", item) for user in range(12) for item in items)
    save_split(make_split(Dataset("log", log), "popularity"), tmp_path)
    train = pd.read_parquet(tmp_path / "train.parquet")
    assert train.dtypes.to_dict() == {"user": "str", "item": "str"}
    assert set(train["item"]) == set(load_split(tmp_path).train["item"]) == set(items)


def test_split_record_agrees_with_parquet_files(split_directory, count_rows_by):
    record = json.loads((split_directory / "split.json").read_text())
    items = pd.read_parquet(split_directory / "items.parquet").set_index("item")
    for name in ("train", "test_iid", "test_ood"):
        frame = pd.read_parquet(split_directory / f"{name}.parquet")
        assert record["counts"][name] == len(frame)
        assert items[name][items[name] > 0].to_dict() == count_rows_by(frame, "item")
    ratios = {row["severity"]: row["degree_ratio"] for row in record["by_severity"]}
    assert list(ratios) == [0, 0.25, 0.5, 1, 2]
    assert ratios[0.5] == pytest.approx(
        items["test_ood"] @ items["train"] / (items["test_iid"] @ items["train"])
    )
    assert (record["format"], record["simulated"]) == (1, True)
    assert record["audit"][0].keys() == {"check", "status", "value", "detail"}


def test_load_split_restores_single_test_and_empty_validation(build_predefined_dataset, tmp_path):
    dataset = build_predefined_dataset(train=[("u", "a"), ("v", "b")], test_iid=[("u", "b")])
    save_split(make_split(dataset, "given"), tmp_path)
    loaded = load_split(tmp_path)
    assert loaded.test_ood is None
    assert loaded.valid_iid.empty
    assert not (tmp_path / "test_ood.parquet").exists()


def test_save_split_never_overwrites(split_directory, small_split, small_dataset):
    modification_time = (split_directory / "split.json").stat().st_mtime_ns
    save_split(small_split, split_directory)
    for target in (split_directory, split_directory.parent, split_directory / "split.json"):
        with pytest.raises(ShiftrecError, match="Choose a new directory"):
            save_split(make_split(small_dataset, "popularity", seed=1), target)
    assert (split_directory / "split.json").stat().st_mtime_ns == modification_time


def test_save_split_leaves_no_files_when_interrupted(small_split, tmp_path, monkeypatch):
    def raise_interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("shiftrec.common.records.write_json", raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        save_split(small_split, tmp_path / "split")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "corrupt_file",
    [
        lambda path: path.unlink(),
        lambda path: path.write_bytes(path.read_bytes()[:200]),
        lambda path: pd.DataFrame({"user": ["u"]}).to_parquet(path),
    ],
)
def test_load_split_names_damaged_file(split_directory, corrupt_file):
    corrupt_file(split_directory / "test_ood.parquet")
    with pytest.raises(ShiftrecError, match=r"test_ood\.parquet"):
        load_split(split_directory)


def test_load_split_names_incomplete_record(split_directory):
    (split_directory / "split.json").write_text('{"format": 1}')
    with pytest.raises(ShiftrecError, match=r"split\.json is incomplete"):
        load_split(split_directory)


def test_load_split_raises_and_audit_reports_when_stored_partitions_overlap(split_directory):
    train, test = (
        pd.read_parquet(split_directory / f"{name}.parquet") for name in ("train", "test_ood")
    )
    pd.concat([train, test[:7]]).to_parquet(split_directory / "train.parquet")
    with pytest.raises(ShiftrecError, match="overlap"):
        load_split(split_directory)
    finding = audit(split_directory).set_index("check").loc["overlap of train and test_ood"]
    assert (finding["status"], finding["value"]) == ("error", 7)


@pytest.mark.parametrize(
    ("key", "names", "invalid_name"),
    [("parts", ["test_iid", "pool_iid", "valid_iid"], "train"), ("side", ["items"], "items")],
)
def test_load_split_raises_when_record_lists_wrong_frames(
    split_directory, key, names, invalid_name
):
    path = split_directory / "split.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {key: names}))
    with pytest.raises(ShiftrecError, match=rf"omits or wrongly lists \['{invalid_name}'\]"):
        load_split(split_directory)
