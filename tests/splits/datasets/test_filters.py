from collections import Counter

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shiftrec.common.errors import ShiftrecError
from shiftrec.splits import ReadOptions, load_dataset


def test_apply_filters_counts_rows_removed_by_each_filter(write_file, list_rows):
    # Removing item c leaves user w with one pair, so the k-core requires a second iteration.
    body = "u,a,5,9\nu,a,4,3\nu,a,1,1\nu,b,5,\nv,a,5,4\nv,b,4,5\nw,b,5,6\nw,c,5,7\nx,a,0,8\n"
    path = write_file("user,item,rating,time\n" + body)
    dataset = load_dataset(path, ReadOptions(min_rating=4, core=2))
    assert list_rows(dataset.log) == [("u", "a", 3), ("u", "b", None), ("v", "a", 4), ("v", "b", 5)]
    assert dataset.counts == {
        "rows_read": 9,
        "removed_by_rating": 2,
        "repeats_merged": 1,
        "removed_by_core": 2,
        "pairs": 4,
        "users": 2,
        "items": 2,
    }
    assert load_dataset(path).counts["removed_by_rating"] == 1


def test_apply_filters_keeps_unrated_row_only_without_min_rating(write_file):
    path = write_file("user,item,rating\nu,a,\nu,b,5\n")
    assert load_dataset(path).counts["pairs"] == 2
    counts = load_dataset(path, ReadOptions(min_rating=1)).counts
    assert (counts["pairs"], counts["unrated_rows"]) == (1, 1)


def test_apply_filters_labels_zero_rating_as_exposed_negative(write_file, list_rows):
    path = write_file("user,item,label\nu,a,1\nu,b,0\n")
    unbiased_path = write_file("user,item,label\nu,b,0\nu,c,0\nu,c,1\n", "random.csv")
    dataset = load_dataset(path, ReadOptions(min_rating=1, unbiased=unbiased_path))
    assert list_rows(dataset.log) == [("u", "a")]
    assert list_rows(dataset.unbiased) == [("u", "b", False), ("u", "c", True)]
    assert dataset.counts["shared_with_unbiased"] == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_rating": 6}, "Lower `min_rating`"),
        ({"core": 2}, "Lower `core`"),
        ({"linked_only": True}, "requires a `kg`"),
        ({"min_rating": 1, "rating_column": "none"}, "has no ratings"),
    ],
)
def test_apply_filters_names_parameter_when_filter_cannot_apply(write_file, options, message):
    with pytest.raises(ShiftrecError, match=message):
        load_dataset(write_file("user,item,rating\nu,a,5\n"), ReadOptions(**options))


def test_apply_filters_filters_predefined_partitions(write_directory, list_rows):
    files = {"train.csv": "u,a,5\nu,b,5\nv,a,5\nv,b,1\nw,a,5\n", "test.csv": "v,b,5\nw,c,5\n"}
    partitions = load_dataset(write_directory(files), ReadOptions(min_rating=4, core=2)).given
    assert list_rows(partitions["train"]) == [("u", "a"), ("u", "b"), ("v", "a")]
    assert list_rows(partitions["test_iid"]) == [("v", "b")]


def test_apply_filters_suggests_rating_column_when_dropping_zero_ratings(write_file, caplog):
    path = write_file("user,item,rating\nu,a,0\nu,b,5\n")
    assert load_dataset(path, ReadOptions(min_rating=0)).counts["pairs"] == 1
    assert "`rating_column='none'`" in caplog.text
    assert load_dataset(path, ReadOptions(rating_column="none")).counts["pairs"] == 2


def test_apply_filters_counts_partition_overlap_separately_from_duplicates(write_directory):
    counts = load_dataset(
        write_directory({"train.csv": "u,a\nu,b\nu,b\n", "test.csv": "u,a\n"})
    ).counts
    assert (counts["repeats_merged"], counts["overlap_between_parts"]) == (1, 1)


EVENT_STRATEGY = st.tuples(st.sampled_from("uvwxy"), st.sampled_from("abcde"), st.integers(0, 99))


@given(st.lists(EVENT_STRATEGY, max_size=30), st.integers(1, 3), st.randoms())
def test_apply_filters_matches_reference_loop_in_any_row_order(list_rows, events, core, random):
    events += [(user, item, 50) for user in "pqr" for item in "xyz"]
    earliest = {(user, item): time for user, item, time in sorted(events, reverse=True)}
    while True:
        user_degrees, item_degrees = map(Counter, zip(*earliest, strict=True))
        low_degree_pairs = [
            pair for pair in earliest if min(user_degrees[pair[0]], item_degrees[pair[1]]) < core
        ]
        if not low_degree_pairs:
            break
        del earliest[low_degree_pairs[0]]

    def load_interactions():
        frame = pd.DataFrame(events, columns=["user", "item", "time"])
        return load_dataset(frame, ReadOptions(core=core)).log

    interactions = load_interactions()
    assert set(list_rows(interactions)) == {(*pair, time) for pair, time in earliest.items()}
    random.shuffle(events)
    pd.testing.assert_frame_equal(load_interactions(), interactions)
