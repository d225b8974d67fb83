import json

import pandas as pd
import pytest

from shiftrec.common.errors import ShiftrecError
from shiftrec.splits import export_split, load_dataset, make_split, simulate

PARTITIONS = ("train", "valid_iid", "valid_ood", "test_iid", "test_ood")
FORMATS = ("csv", "recbole", "lightgcn", "selfrec")


@pytest.fixture(scope="module")
def split():
    return make_split(simulate(n_users=120, n_items=80), "popularity")


@pytest.fixture(scope="module")
def unsafe_id_split():
    items = ["007", "7", "7.0", "NA", "two words", 'say "hi"', "é,=1", *map(str, range(20, 50))]
    pairs = [
        (f"u {u}", item) for u in range(30) for i, item in enumerate(items) if (u + i) % (2 + u % 5)
    ]
    return make_split(load_dataset(pd.DataFrame(pairs, columns=["user", "item"])), "popularity")


def sort_tuples(frame):
    return sorted(frame.itertuples(index=False, name=None))


def read_original_ids(directory, role):
    """Return the original ids by exported id."""
    lines = (directory / f"{role}_list.txt").read_text("utf-8").splitlines()[1:]
    return {exported: original for original, exported in (line.rsplit(" ", 1) for line in lines)}


def export_and_load(split, format, directory):
    export_split(split, format, directory)
    return load_dataset(directory / "split" if format == "recbole" else directory)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("fixture_name", ["split", "unsafe_id_split"])
def test_export_split_round_trips_partitions_and_ids(request, tmp_path, fixture_name, format):
    source = request.getfixturevalue(fixture_name)
    given = export_and_load(source, format, tmp_path).given
    for name in PARTITIONS:
        pairs = given[name][["user", "item"]].astype(str)
        if format != "csv":
            pairs = pairs.apply(lambda ids: ids.map(read_original_ids(tmp_path, ids.name)))
        assert sort_tuples(pairs) == sort_tuples(source.partitions[name][["user", "item"]])


def test_export_split_renumbers_ids_only_when_format_requires(split, unsafe_id_split, tmp_path):
    def export_item_ids(source, format):
        directory = tmp_path / f"{source.dataset}-{format}"
        export_split(source, format, directory)
        return read_original_ids(directory, "item")

    kept_ids = export_item_ids(split, "recbole")
    assert list(kept_ids) == list(kept_ids.values())
    for ids in (export_item_ids(split, "lightgcn"), export_item_ids(unsafe_id_split, "recbole")):
        assert list(ids) == [str(index) for index in range(len(ids))]


@pytest.mark.parametrize("format", ["csv", "recbole"])
def test_export_split_includes_times_and_side_information(split, tmp_path, format):
    loaded = export_and_load(split, format, tmp_path)
    assert sort_tuples(loaded.given["train"]) == sort_tuples(split.train)
    assert set(sort_tuples(loaded.side.knowledge)) == set(sort_tuples(split.side.knowledge))
    assert list(loaded.side.item_features) == list(split.side.item_features)
    links = set(sort_tuples(split.side.social[["user", "friend"]]))
    assert set(sort_tuples(loaded.side.social)) <= links
    assert not any("false" in path.read_text().split("\n")[0] for path in tmp_path.rglob("*.*"))


def test_recbole_config_validates_on_iid_validation(split, tmp_path):
    export_split(split, "recbole", tmp_path)
    config = json.loads((tmp_path / "test_ood.yaml").read_text())
    assert config["benchmark_filename"] == ["train", "valid_iid", "test_ood"]
    assert config["data_path"] == str(tmp_path.resolve())


def test_export_split_writes_nothing_when_directory_or_format_is_invalid(split, tmp_path):
    existing = tmp_path / "train.csv"
    existing.write_text("original")
    with pytest.raises(ShiftrecError, match="already has contents"):
        export_split(split, "csv", tmp_path)
    with pytest.raises(ShiftrecError, match="Did you mean 'recbole'"):
        export_split(split, "RecBole", tmp_path / "new")
    assert (list(tmp_path.iterdir()), existing.read_text()) == ([existing], "original")
