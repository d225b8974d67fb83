import pytest

from shiftrec.splits import UnsupportedShift, audit, make_split


def list_pairs(first, last, user_count=10):
    """Return equally many pairs per user, arranged so that every item is warm."""
    return [(f"u{u}", f"i{(u + n) % 10}") for u in range(user_count) for n in range(first, last)]


def test_given_keeps_predefined_partition_sizes(build_predefined_dataset):
    split = make_split(
        build_predefined_dataset(
            train=list_pairs(0, 7), valid_iid=list_pairs(7, 9), test_iid=list_pairs(9, 10)
        ),
        "given",
    )
    assert [split.counts[name] for name in ("train", "valid_iid", "test_iid")] == [70, 20, 10]
    assert split.test_ood is None
    assert [(test.test, test.matched) for test in split.get_test_sets()] == [("iid", False)]
    assert "only one test" in split.no_drop_reason
    assert split.get_ood_validations() == {}


def test_given_holds_out_validation_without_losing_items(build_predefined_dataset, get_pairs):
    train = list_pairs(0, 7, user_count=50) + [(f"u{u}", f"rare{u}") for u in range(50)]
    split = make_split(
        build_predefined_dataset(train=train, test_iid=list_pairs(7, 10, user_count=50)), "given"
    )
    assert 35 <= len(split.valid_iid) <= 50
    assert get_pairs(split.train) | get_pairs(split.valid_iid) == set(train)
    assert split.counts["items"] == 60


def test_given_reports_whole_and_matched_tests(build_predefined_dataset, get_pairs):
    iid, ood = list_pairs(6, 9), [*list_pairs(9, 10, user_count=4), ("u0", "new")]
    split = make_split(
        build_predefined_dataset(train=list_pairs(0, 6), test_iid=iid, test_ood=ood), "given"
    )
    pairs = {(test.test, test.matched): get_pairs(test.draws[0]) for test in split.get_test_sets()}
    assert (pairs["iid", False], pairs["ood", False]) == (set(iid), set(ood))
    assert pairs["ood", True] == set(ood[:4])
    assert sorted(user for user, _ in pairs["iid", True]) == ["u0", "u1", "u2", "u3"]
    assert (split.counts["matched_users"], split.counts["unmatched_users"]) == (4, 6)
    assert split.measures["ood_scored_share"] == 0.8
    assert split.measures["cold_share"] == pytest.approx(0.2)


def test_given_holds_out_control_when_only_ood_test_exists(build_predefined_dataset, get_pairs):
    split = make_split(
        build_predefined_dataset(train=list_pairs(0, 8), test_ood=list_pairs(8, 9)), "given"
    )
    assert get_pairs(split.test_ood) == set(list_pairs(8, 9))
    assert get_pairs(split.test_iid) < set(list_pairs(0, 8))


def test_given_has_no_drop_when_tests_are_identical(build_predefined_dataset):
    test = list_pairs(7, 10, user_count=120)
    split = make_split(
        build_predefined_dataset(
            train=list_pairs(0, 7, user_count=120), test_iid=test, test_ood=test
        ),
        "given",
    )
    assert split.no_drop_reason == "The two tests are identical."


@pytest.mark.parametrize(("user_count", "has_drop"), [(99, False), (100, True)])
def test_given_has_drop_only_with_100_matched_users(build_predefined_dataset, user_count, has_drop):
    partitions = {
        "train": list_pairs(0, 8, user_count),
        "test_iid": list_pairs(8, 9, user_count),
        "test_ood": list_pairs(9, 10, user_count),
    }
    assert (
        make_split(build_predefined_dataset(**partitions), "given").no_drop_reason is None
    ) == has_drop


def test_given_removes_and_reports_overlaps(build_predefined_dataset, get_pairs):
    test = list_pairs(7, 10)
    split = make_split(
        build_predefined_dataset(
            train=list_pairs(0, 7), valid_iid=test, test_iid=test + list_pairs(0, 1)
        ),
        "given",
    )
    assert get_pairs(split.pool_iid) == set(test)
    assert set() < get_pairs(split.valid_iid) < set(list_pairs(0, 7))
    values = audit(split).set_index("check")["value"]
    assert values["overlap in the given test_iid"] == 10
    assert values["overlap in the given valid_iid"] == 30


def test_given_raises_with_cold_counts_when_no_test_pair_is_warm(build_predefined_dataset):
    with pytest.raises(
        UnsupportedShift, match=r"no warm test pair: 1 cold user\(s\) and 1 cold item"
    ):
        make_split(
            build_predefined_dataset(train=[("u", "a")], test_iid=[("u", "z"), ("v", "a")]), "given"
        )


def test_given_raises_without_predefined_files(small_dataset, build_predefined_dataset):
    for dataset in (small_dataset, build_predefined_dataset(train=list_pairs(0, 5))):
        with pytest.raises(UnsupportedShift, match="predefined training and test files"):
            make_split(dataset, "given")
