from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from shiftrec.splits import Dataset, UnsupportedShift, make_split
from shiftrec.splits.shifts.published import (
    compute_dice_weights,
    compute_skew_weights,
    find_closest_cap,
)

PUBLISHED_SHIFTS = ["longtail", "uniform", "skew", "macr", "dice"]


@pytest.mark.parametrize("shift", PUBLISHED_SHIFTS)
def test_published_shift_has_rarer_ood_test_and_unshifted_control(shift, simulated_dataset):
    split = make_split(simulated_dataset, shift)
    assert split.measures["degree_ratio"] < 0.8
    assert split.measures["distance_iid"] == pytest.approx(
        split.measures["distance_floor_iid"], abs=0.025
    )
    assert split.citations


@pytest.mark.parametrize("shift", ["longtail", "uniform", "macr", "dice"])
def test_published_shift_keeps_every_item_in_training(shift, simulated_dataset):
    assert set(make_split(simulated_dataset, shift).train["item"]) == set(
        simulated_dataset.log["item"]
    )


def test_longtail_holds_out_20_percent_of_low_degree_interactions(simulated_dataset, count_rows_by):
    split, counts = (
        make_split(simulated_dataset, "longtail"),
        count_rows_by(simulated_dataset.log, "item"),
    )
    assert max(counts[item] for item in split.pool_ood["item"]) == 20
    low_degree_count = sum(count for count in counts.values() if count <= 20)
    assert len(split.pool_ood) / low_degree_count == pytest.approx(0.2, abs=0.005)
    sizes = np.array([len(split.train), len(split.valid_iid), len(split.pool_iid)])
    assert sizes / sizes.sum() == pytest.approx([0.625, 0.125, 0.25], abs=0.002)


def test_longtail_raises_without_low_degree_items(build_frame):
    log = build_frame((f"u{u}", f"i{i}") for u in range(21) for i in range(5))
    with pytest.raises(UnsupportedShift, match="at most 20 interactions"):
        make_split(Dataset("dense", log), "longtail")


def test_uniform_caps_each_item_and_keeps_one_training_interaction(build_frame, count_rows_by):
    counts = {"a": 100, "b": 10, "c": 1, "d": 100, "e": 100}
    log = build_frame((f"u{u}", item) for item, count in counts.items() for u in range(count))
    split = make_split(Dataset("log", log), "uniform")
    # 20% of 311 interactions is 62.2. A cap of 18 gives 63, and a cap of 17 gives 60.
    assert count_rows_by(split.pool_ood, "item") == {"a": 18, "b": 9, "d": 18, "e": 18}
    assert count_rows_by(split.train, "item")["b"] == count_rows_by(split.train, "item")["c"] == 1


@pytest.mark.parametrize(("total", "cap"), [(0, 1), (18, 9), (22.2, 13), (500, 99)])
def test_find_closest_cap_minimizes_distance_to_total(total, cap):
    assert find_closest_cap(np.array([99, 9, 0]), total) == cap


def test_compute_skew_weights_equals_published_formula():
    weights = compute_skew_weights(np.array([5, 10, 15, 55, 505]))
    assert weights == pytest.approx([0.9, 0.9, 0.5, 0.1, 0.01])


def test_skew_sizes_follow_user_degree(build_frame, count_rows_by):
    log = build_frame(
        (f"{n}-{u}", f"i{i}") for n in (2, 5, 10, 20) for u in range(9) for i in range(n)
    )
    split = make_split(Dataset("log", log), "skew")
    test_sizes, validation_sizes = (
        count_rows_by(split.pool_ood, "user"),
        count_rows_by(split.valid_ood, "user"),
    )
    sizes = {
        n: (validation_sizes.get(f"{n}-0", 0), test_sizes.get(f"{n}-0", 0)) for n in (2, 5, 10, 20)
    }
    assert sizes == {2: (0, 0), 5: (1, 1), 10: (1, 2), 20: (2, 4)}


def test_macr_holds_out_latest_interactions_per_item(simulated_dataset, get_pairs):
    split, expected = make_split(simulated_dataset, "macr", per_item=4), set()
    for _, frame in simulated_dataset.log.sort_values("time").groupby("item"):
        expected |= get_pairs(frame.tail(min(4, int(0.9 * len(frame)), len(frame) - 1)))
    assert get_pairs(split.pool_ood) == expected
    assert max(Counter(split.valid_ood["item"]).values()) == 2


def test_macr_samples_randomly_without_times(simulated_dataset, count_rows_by):
    timed = make_split(simulated_dataset, "macr")
    untimed = make_split(
        replace(simulated_dataset, log=simulated_dataset.log[["user", "item"]]), "macr"
    )
    assert count_rows_by(untimed.pool_ood, "item") == count_rows_by(timed.pool_ood, "item")
    assert untimed.pool_ood["user"].cat.codes.mean() == pytest.approx(500, abs=30)


def test_compute_dice_weights_caps_at_90th_percentile_of_distinct_values():
    # The distinct weights are 1/4, 1/2 and 1, whose 90th percentile is 0.9.
    assert compute_dice_weights(np.array([1, 1, 1, 2, 4])) == pytest.approx(
        [0.9, 0.9, 0.9, 0.5, 0.25]
    )


def test_dice_holds_out_published_fractions(simulated_dataset):
    split = make_split(simulated_dataset, "dice")
    fractions = [
        len(frame) / len(simulated_dataset.log) for frame in (split.pool_ood, split.valid_ood)
    ]
    assert fractions == pytest.approx([0.2, 0.1], abs=0.003)
