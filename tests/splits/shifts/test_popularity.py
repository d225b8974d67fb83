from collections import Counter

import numpy as np
import pytest

from shiftrec.splits import Dataset, UnsupportedShift, make_split

USER_COUNT = 6000


@pytest.fixture(scope="module")
def common_pool_dataset(build_predefined_dataset):
    """Every user's pool is a, b, c and d, whose training degrees are 1, 2, 4 and 4.

    Validation and the tests hold thousands of interactions with those items, which must not count.
    """
    degrees = {"a": 1, "b": 2, "c": 4, "d": 4}
    train = [(f"train{n}", item) for item, degree in degrees.items() for n in range(degree)]
    return build_predefined_dataset(
        train=train + [(f"u{n}", "padding") for n in range(USER_COUNT)],
        valid_iid=[(f"other{n}", "a") for n in range(500)],
        test_iid=[(f"u{n}", item) for n in range(USER_COUNT) for item in degrees],
    )


def compute_item_frequencies(test):
    return [count / USER_COUNT for _, count in sorted(Counter(test["item"]).items())]


def test_popularity_frequencies_equal_inclusion_probabilities(common_pool_dataset):
    # At severity 1, the first draw is a, b, c or d with probability 1/2, 1/4, 1/8 and 1/8.
    # The inclusion probabilities in two draws are:
    # a: 1/2 + 1/4 * 2/3 + 2 * 1/8 * 4/7 = 17/21
    # b: 1/4 + 1/2 * 1/2 + 2 * 1/8 * 2/7 = 4/7
    # c: 1/8 + 1/2 * 1/4 + 1/4 * 1/6 + 1/8 * 1/7 = 13/42
    split = make_split(common_pool_dataset, "popularity", severity=1)
    assert compute_item_frequencies(split.test_ood) == pytest.approx(
        [17 / 21, 4 / 7, 13 / 42, 13 / 42], abs=0.02
    )
    assert compute_item_frequencies(split.test_iid) == pytest.approx([0.5] * 4, abs=0.02)
    mean_degree = (17 / 21 + 2 * 4 / 7 + 8 * 13 / 42) / 2
    assert split.measures["degree_ratio"] == pytest.approx(mean_degree / 2.75, abs=0.02)


def test_popularity_draws_independent_uniform_test_at_severity_zero(common_pool_dataset, get_pairs):
    split = make_split(common_pool_dataset, "popularity", severity=0)
    assert compute_item_frequencies(split.test_ood) == pytest.approx([0.5] * 4, abs=0.02)
    shared = get_pairs(split.test_ood) & get_pairs(split.test_iid)
    assert len(shared) / len(split.test_iid) == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize(
    ("degree", "pool_size", "validation_size", "test_size"),
    [(7, 1, 1, 0), (8, 2, 1, 1), (14, 3, 1, 1), (15, 3, 2, 1), (18, 4, 2, 2), (2, 0, 0, 0)],
)
def test_popularity_rounds_pools_to_nearest_and_tests_down(
    degree, pool_size, validation_size, test_size, build_frame, count_rows_by
):
    others = [(f"u{user}", f"i{item}") for user in range(30) for item in range(20)]
    log = build_frame(others + [("target", f"i{item}") for item in range(degree)])
    split = make_split(Dataset("log", log), "popularity")
    frames = (split.pool_iid, split.valid_iid, split.test_iid, split.test_ood)
    sizes = [count_rows_by(frame, "user").get("target", 0) for frame in frames]
    assert sizes == [pool_size, validation_size, test_size, test_size]
    assert split.counts["unmatched_users"] == (pool_size == 1)


def test_popularity_removes_cold_pairs_before_halving_pool(build_predefined_dataset, get_pairs):
    dataset = build_predefined_dataset(
        train=[("u", "a"), ("v", "b"), ("v", "c"), ("v", "d")],
        test_iid=[("u", item) for item in "bcdxyz"] + [("cold", "a")],
    )
    split = make_split(dataset, "popularity")
    assert len(split.test_iid) == 1
    assert (split.counts["cold_users"], split.counts["cold_items"]) == (1, 3)
    pool = split.get_test_sets()[-1]
    assert (pool.test, pool.matched, pool.severity) == ("iid", False, None)
    assert get_pairs(pool.draws[0]) == get_pairs(dataset.given["test_iid"])


def test_make_split_excludes_predefined_ood_test_from_all_partitions(
    build_predefined_dataset, get_pairs
):
    grid = [(f"u{user}", f"i{item}") for user in range(20) for item in range(20)]
    dataset = build_predefined_dataset(train=grid[::3], test_iid=grid[1::3], test_ood=grid[2::3])
    split = make_split(dataset, "popularity")
    assert get_pairs(split.train) | get_pairs(split.valid_iid) == set(grid[::3])
    for each_split in (split, make_split(dataset, "uniform")):
        assert not any(
            get_pairs(frame) & set(grid[2::3]) for frame in each_split.partitions.values()
        )


def test_popularity_lowers_mean_degree_with_severity_on_one_training(simulated_dataset, get_pairs):
    split = make_split(simulated_dataset, "popularity")
    degrees = Counter(split.train["item"])
    ood_tests = [test for test in split.get_test_sets() if test.matched and test.test == "ood"]
    assert [test.severity for test in ood_tests] == [0, 0.25, 0.5, 1, 2]
    assert ood_tests[2].draws[0] is split.test_ood
    for frames in ([test.draws[0] for test in ood_tests], split.get_ood_validations().values()):
        means = [np.mean([degrees[item] for item in frame["item"]]) for frame in frames]
        assert means == sorted(means, reverse=True)
    severe_split = make_split(simulated_dataset, "popularity", severity=2)
    assert get_pairs(severe_split.train) == get_pairs(split.train)
    assert get_pairs(severe_split.test_ood) == get_pairs(ood_tests[4].draws[0])
    assert (
        get_pairs(severe_split.valid_ood)
        == get_pairs(split.get_ood_validations()[2])
        < get_pairs(split.valid_iid)
    )


def test_get_test_sets_returns_distinct_and_repeatable_draws(small_split, get_pairs):
    first, second = (
        [get_pairs(frame) for frame in small_split.get_test_sets(3)[1].draws] for _ in range(2)
    )
    assert first == second
    assert first[0] != first[1] != first[2]


def test_popularity_raises_when_no_user_can_be_matched(build_frame):
    log = build_frame((f"u{user}", f"i{item}") for user in range(20) for item in range(5))
    with pytest.raises(UnsupportedShift, match="no user with interactions for both tests"):
        make_split(Dataset("log", log), "popularity")
