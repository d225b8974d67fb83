import pytest

from shiftrec.splits import audit, load_dataset


@pytest.mark.parametrize(
    ("names", "partitions"),
    [
        (["test.txt"], ["test_iid"]),
        (["dev.csv", "test_iid.txt", "test.txt"], ["valid_iid", "test_iid", "test_ood"]),
        (["Val.TSV", "test.txt", "test-ood.txt"], ["valid_iid", "test_iid", "test_ood"]),
        (["x.valid_ood.inter", "x_test.csv"], ["valid_ood", "test_iid"]),
    ],
)
def test_load_dataset_assigns_partitions_from_file_names(
    write_directory, list_rows, names, partitions
):
    files = {name: f"u,{key}\nu,{key}\n" for name, key in zip(names, partitions, strict=True)}
    dataset = load_dataset(
        write_directory({"train.txt": "u a b\nv a\n", "user_list.txt": "x", **files})
    )
    assert list_rows(dataset.given["train"]) == [("u", "a"), ("u", "b"), ("v", "a")]
    assert {key: list_rows(dataset.given[key]) for key in partitions} == {
        key: [("u", key)] * 2 for key in partitions
    }
    assert len(dataset.log) == 3 + len(partitions)


@pytest.mark.parametrize(
    "expected",
    [
        {
            "train": "train.txt",
            "valid_iid": "valid.txt",
            "test_iid": "test_id.txt",
            "test_ood": "test_ood.txt",
        },
        {"train": "trainset.txt", "test_iid": "testset.txt"},
        {"train": "trainData.txt", "valid_iid": "valData.txt", "test_iid": "testData.txt"},
        {"train": "a.part1.inter", "valid_iid": "a.part2.inter", "test_iid": "a.part3.inter"},
        {"train": "TRAIN_SET.CSV", "test_iid": "id_test.csv", "test_ood": "OOD-Test.csv"},
        {"train": "train_5core.tsv", "test_iid": "testIID.tsv", "test_ood": "test_5core.tsv"},
        {"train": "train.txt", "valid_ood": "valid_ood.txt", "test_ood": "test_ood_1.txt"},
    ],
)
def test_load_dataset_reads_and_logs_every_partition_file(load_partitions, caplog, expected):
    assert load_partitions(*expected.values())[1] == expected
    assert all(f"{name} as " in caplog.text for name in expected.values())


@pytest.mark.parametrize(
    "other_name",
    [
        "old_train.txt",
        "train_old.txt",
        "a.test.inter",
        "test_1.txt",
        "test_negative.txt",
        "test.npy",
        "x/y.csv",
    ],
)
def test_exact_file_name_takes_precedence_and_other_file_is_reported_unused(
    load_partitions, other_name
):
    dataset, partitions = load_partitions("train.txt", "test.txt", other_name)
    assert partitions == {"train": "train.txt", "test_iid": "test.txt"}
    assert (
        f"Not used: {other_name.removesuffix('y.csv')}."
        in audit(dataset).set_index("check").at["unused files", "detail"]
    )


def test_numbered_test_files_are_reported_unused_without_explicit_roles(load_partitions):
    names = ["train.txt", "test_ood_1.txt", "test_ood_2.txt"]
    findings = audit(load_partitions(*names)[0]).set_index("check")
    assert findings.at["unused files", "status"] == "warning"
    assert "test_ood_1.txt, test_ood_2.txt" in findings.at["unused files", "detail"]
    assert "overlaps" not in findings.index
    files = {name: {"role": "test_ood"} for name in names[1:]}
    assert load_partitions(*names, files=files)[1]["test_ood"] == "test_ood_1.txt test_ood_2.txt"


def test_explicit_role_overrides_file_name(load_partitions):
    files = ["test.txt:role=unused", "a.txt:role=train", "b.txt:role=test_ood"]
    dataset, partitions = load_partitions("train.txt", "test.txt", "a.txt", "b.txt", files=files)
    assert partitions == {"train": "a.txt", "test_ood": "b.txt"}
    assert dataset.notes[0].detail.startswith("Not used: train.txt.")
