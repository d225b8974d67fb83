import pytest

from shiftrec.common.errors import ShiftrecError
from shiftrec.splits import ReadOptions, audit, load_dataset, make_split


def test_min_rating_raises_when_a_partition_has_no_ratings(write_directory):
    with pytest.raises(ShiftrecError, match=r"Only some files .* none in test"):
        load_dataset(
            write_directory({"train.csv": "u,a,5\n", "test.csv": "u,b\n"}),
            ReadOptions(min_rating=4),
        )


def test_recbole_atomic_files_give_interactions_and_side_information(write_directory, list_rows):
    files = {
        "x.inter": "item_id:token\tuser_id:token\n31\t7\n",
        "x.item": "item_id:token\tclass:token_seq\tyear:token\tlength:float\n31\tA B\t1994\t90\n",
        "x.kg": "head_id:token\trelation_id:token\ttail_id:token\nm.1\tgenre\tm.9\n",
        "x.link": "item_id:token\tentity_id:token\n31\tm.1\n",
        "x.net": "source_id:token\ttarget_id:token\n7\t8\n",
    }
    dataset = load_dataset(write_directory(files))
    assert list_rows(dataset.log) == [("7", "31")]
    assert list_rows(dataset.side.item_features) == [("31", "A B", "1994", 90)]
    assert (dataset.counts["items_in_graph"], dataset.counts["social_links"]) == (1, 1)


def test_kgat_directory_gives_partitions_and_knowledge_graph(write_directory, list_rows):
    files = {"train.txt": "0 4 9\n1 7\n", "test.txt": "0 7\n1 \n", "kg_final.txt": "4 1 13\n" * 2}
    dataset = load_dataset(write_directory(files))
    assert list_rows(dataset.given["test_iid"]) == [("0", "7")]
    assert (list_rows(dataset.side.knowledge), dataset.side.item_entities) == (
        [("4", "1", "13")],
        None,
    )


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.csv": "u,i\n", "b.csv": "u,i\n"}, "Pass the path of the file"),
        ({"test.txt": "0 1\n"}, "no train file"),
        ({"train.txt": "0 1\n", "train.csv": "0,1\n"}, "both match the role train"),
        ({"train.txt": "0\n0 1\n0 0 1\n0 1 1\n0 2 1\n"}, r"train\.txt, line 1: expected 3"),
        ({"train.ascii": "1 2\n3\n"}, r"train\.ascii"),
        ({"ratings.dat": "1::2::3::970000100\n", "movies.dat": "2::Title\n"}, "3 columns"),
    ],
)
def test_load_dataset_raises_for_ambiguous_or_malformed_directory(write_directory, files, message):
    with pytest.raises(ShiftrecError, match=message):
        load_dataset(write_directory(files))


def test_single_test_file_is_iid_only_with_explicit_role(write_directory, get_pairs):
    contents = {
        name: "".join(
            f"{user} {(user + offset) % 20}\n" for user in range(20) for offset in offsets
        )
        for name, offsets in {"train.txt": range(10), "test.txt": range(10, 14)}.items()
    }
    directory = write_directory(contents)
    unknown, iid, ood = (
        load_dataset(directory, ReadOptions(files={"test.txt": {"role": role}}))
        for role in (None, "test_iid", "test_ood")
    )
    assert [make_split(dataset, "given").iid_test_known for dataset in (unknown, iid)] == [
        False,
        True,
    ]
    assert not audit(make_split(unknown, "given"))["check"].str.contains("iid").any()
    assert len(make_split(ood, "given").pool_ood) == 80
    test_pairs = get_pairs(iid.given["test_iid"])
    assert get_pairs(make_split(iid, "popularity").pool_iid) == test_pairs
    assert len(get_pairs(make_split(unknown, "popularity").pool_iid) & test_pairs) < 40


@pytest.mark.parametrize(("items", "is_linked"), [("01", False), ("57", True)])
def test_entity_link_file_is_ignored_when_items_are_already_entity_ids(
    write_directory, caplog, items, is_linked
):
    directory = write_directory(
        {
            "ratings.txt": "".join(f"u\t{item}\t1\n" for item in items),
            "kg_final.txt": "0\t0\t9\n1\t0\t9\n",
            "item_index2entity_id.txt": "5\t0\n7\t1\n1\t2\n",
        }
    )
    dataset = load_dataset(directory / "ratings.txt", ReadOptions(kg=directory / "kg_final.txt"))
    assert (dataset.side.item_entities is not None) == is_linked
    assert dataset.counts["items_in_graph"] == 2
    assert "item_index2entity_id.txt" in caplog.text


def test_history_only_pairs_are_added_to_training(write_directory, list_rows):
    header = "user_id:token\titem_id:token\titem_id_list:token_seq\n"
    files = {
        "x.train.inter": f"{header}u\tb\ta\nu\tc\ta b\nv\ta\tb\n",
        "x.valid.inter": f"{header}u\td\ta b c\n",
        "x.test.inter": f"{header}u\te\ta b c d\n",
    }
    partitions = load_dataset(write_directory(files)).given
    assert list_rows(partitions["train"]) == [
        ("u", "a"),
        ("u", "b"),
        ("u", "c"),
        ("v", "a"),
        ("v", "b"),
    ]
    assert (list_rows(partitions["valid_iid"]), list_rows(partitions["test_iid"])) == (
        [("u", "d")],
        [("u", "e")],
    )
