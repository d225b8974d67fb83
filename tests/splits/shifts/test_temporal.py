from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shiftrec.common.errors import ShiftrecError
from shiftrec.splits import Dataset, ReadOptions, UnsupportedShift, load_dataset, make_split

DAY = 86_400
START, CUT = 1_600_000_000, 1_610_000_000


@pytest.fixture(scope="module")
def periodic_dataset(build_frame):
    """30 users, each with one of 30 items at every second from 1700000000."""
    rows = ((f"u{u}", f"i{(u + t) % 30}", 1_700_000_000 + t) for u in range(30) for t in range(30))
    return Dataset("periodic_dataset", build_frame(rows))


def get_user_days(frame):
    return set(zip(frame["user"], frame["time"] // DAY, strict=True))


def test_temporal_cuts_at_quantile_with_equal_times_on_one_side(periodic_dataset, count_rows_by):
    split = make_split(periodic_dataset, "temporal")
    assert split.cut == 1_700_000_024
    assert len(split.pool_ood) == 6 * 30
    assert split.train["time"].max() == split.cut - 1
    # A third of each past of 24 interactions is 8: 5 for the test and 3 for validation.
    assert set(count_rows_by(split.test_iid, "user").values()) == {5}
    assert set(count_rows_by(split.valid_iid, "user").values()) == {3}


@pytest.mark.parametrize(
    "cut", [1_700_000_021, "1700000021", 0.7, "2023-11-14 22:13:41", "2023-11-15T00:13:41+02:00"]
)
def test_temporal_separates_adjacent_seconds_for_every_cut_format(periodic_dataset, cut):
    split = make_split(periodic_dataset, "temporal", cut=cut)
    assert split.train["time"].max() == 1_700_000_020
    assert split.pool_ood["time"].min() == 1_700_000_021


@pytest.mark.parametrize("cut", ["2021-06-01", "2021/06/01", date(2021, 6, 1)])
def test_temporal_cuts_at_midnight_utc_when_cut_is_date(small_dataset, cut):
    assert make_split(small_dataset, "temporal", cut=cut).cut == 1_622_505_600


@pytest.mark.parametrize("cut", [2023, 1_700_000_021_000, "1999-01-01", 1])
def test_temporal_raises_with_time_range_when_cut_is_outside_it(periodic_dataset, cut):
    with pytest.raises(ShiftrecError, match="runs from 2023-11-14 22:13:20"):
        make_split(periodic_dataset, "temporal", cut=cut)


def test_row_control_holds_out_at_most_third_of_each_past(simulated_dataset, count_rows_by):
    split = make_split(simulated_dataset, "temporal", control="rows")
    log = simulated_dataset.log
    past_counts = count_rows_by(log[log["time"] < split.cut], "user")
    train_counts = count_rows_by(split.train, "user")
    assert all(count - train_counts[user] <= count // 3 for user, count in past_counts.items())
    assert len(split.train) / sum(past_counts.values()) == pytest.approx(0.68, abs=0.01)


def test_unsupported_shift_suggests_given_when_dataset_has_ood_file(build_predefined_dataset):
    dataset = build_predefined_dataset(train=[("u", "a")], test_ood=[("u", "b")])
    for shift in ("temporal", "temporal-user", "exposure"):
        with pytest.raises(UnsupportedShift, match="use the given shift"):
            make_split(dataset, shift)


def test_only_temporal_user_succeeds_when_users_never_overlap_in_time(build_frame):
    early = [("u1", f"i{t}", t) for t in range(1, 6)]
    late = [("u2", f"i{5 - t}", 101 + t) for t in range(5)]
    dataset = Dataset("log", build_frame(early + late))
    with pytest.raises(UnsupportedShift, match=r"no warm test pair: 1 cold user.*temporal-user"):
        make_split(dataset, "temporal", cut=50)
    split = make_split(dataset, "temporal-user")
    assert sorted(split.pool_ood["time"]) == [5, 105]
    future_fractions = [(split.train["time"] > time).mean() for time in (5, 105)]
    assert split.measures["future_share"] == pytest.approx(np.mean(future_fractions))
    assert split.measures["future_share"] > 0


def test_get_ood_validations_returns_latest_training_interactions(periodic_dataset, get_pairs):
    split = make_split(periodic_dataset, "temporal")
    validation = split.get_ood_validations()[None]
    assert split.refits and split.valid_ood is None
    assert get_pairs(validation) == get_pairs(
        split.train[split.train["time"] >= validation["time"].min()]
    )
    assert len(validation) / len(split.train) == pytest.approx(0.1, abs=0.05)

    split = make_split(periodic_dataset, "temporal-user")
    latest = split.train.sort_values("time").groupby("user").tail(2)
    assert get_pairs(split.get_ood_validations()[None]) == get_pairs(latest)


def test_temporal_user_breaks_ties_by_seed_instead_of_id(build_frame):
    log = build_frame((f"u{u}", f"i{i}", u) for u in range(500) for i in range(10))
    split = make_split(Dataset("log", log), "temporal-user", control="rows")
    assert split.pool_ood["item"].value_counts().between(70, 130).all()


@pytest.mark.parametrize("shift", ["temporal", "temporal-user"])
def test_day_control_holds_out_whole_days(shift, build_frame):
    rows = ((f"u{u}", f"i{(u + n) % 50}", n // 2 * DAY + n) for u in range(40) for n in range(30))
    dataset = Dataset("sessions", build_frame(rows))
    by_rows, by_days = (make_split(dataset, shift, control=unit) for unit in ("rows", "days"))
    assert by_rows.measures["same_day_share_iid"] > 0.5
    assert by_days.measures["same_day_share_iid"] == 0
    assert not get_user_days(by_days.valid_iid) & (
        get_user_days(by_days.train) | get_user_days(by_days.pool_iid)
    )
    assert by_days.counts["matched_users"] == 40
    assert by_days.train["user"].value_counts().min() >= 16


def test_missing_times_raise_only_in_temporal_shifts(small_dataset, get_pairs):
    log = small_dataset.log
    dataset = replace(small_dataset, log=log.assign(time=log["time"].mask(log.index < 2)))
    exposure = make_split(dataset, "exposure")
    assert len(exposure.train) + len(exposure.valid_iid) + len(exposure.pool_iid) == len(log)
    with pytest.raises(ShiftrecError, match=r"^2 of the .* `drop_untimed=True`"):
        make_split(dataset, "temporal")
    split = make_split(dataset, "temporal", drop_untimed=True)
    assert split.counts["untimed_removed"] == 2
    assert not any(get_pairs(frame) & get_pairs(log[:2]) for frame in split.partitions.values())


@pytest.mark.parametrize("time", [None, np.nan, 5.0])
def test_temporal_user_raises_without_distinct_times(small_dataset, time):
    log = small_dataset.log[["user", "item"]]
    dataset = replace(small_dataset, log=log if time is None else log.assign(time=time))
    with pytest.raises(UnsupportedShift, match="needs times"):
        make_split(dataset, "temporal-user")


@pytest.mark.parametrize("control", ["bursts", "days", "rows"])
@settings(max_examples=4)
@given(seeds=st.lists(st.integers(0, 999), min_size=3, max_size=3, unique=True))
def test_temporal_past_is_independent_of_rows_after_cut(
    generate_timed_tables, tmp_path_factory, control, seeds
):
    past, splits = generate_timed_tables(seeds[0], START, CUT, 120), []
    for seed, item_count in zip(seeds[1:], (100, 130), strict=True):
        directory = tmp_path_factory.mktemp("data")
        for name, future in generate_timed_tables(seed, CUT, CUT + 10**6, item_count).items():
            table = pd.concat([past[name], future[: 5 * item_count]])
            table.to_csv(directory / f"{name}.csv", index=False)
        dataset = load_dataset(directory, ReadOptions(min_rating=2, core=5, linked_only=True))
        options = {"control": control, "drop_untimed": True, "social_noise": 0.5}
        splits.append(make_split(dataset, "temporal", cut=CUT, **options))
    filters = ["removed_by_rating", "removed_unlinked_at_cut", "repeats_merged", "removed_by_core"]
    assert all(splits[1].counts[name] > 0 for name in filters)
    assert_equal_past(*splits)
    assert splits[0].side_fingerprint == splits[1].side_fingerprint


@settings(max_examples=5)
@given(seed=st.integers(0, 999))
def test_temporal_user_past_is_independent_of_items_after_cuts(generate_timed_tables, seed):
    log = generate_timed_tables(seed, START, CUT, 150)["log"].drop_duplicates(["user", "item"])
    options = ReadOptions(core=4, rating_column="none")
    original = make_split(load_dataset(log, options), "temporal-user")
    user_cuts = original.pool_ood.groupby(original.pool_ood["user"].astype(int))["time"].min()
    is_changed = (log["time"] >= log["user"].map(user_cuts)) & (log["item"] % 2 == 0)
    changed = log.assign(item=log["item"] + 1000 * is_changed)
    assert_equal_past(original, make_split(load_dataset(changed, options), "temporal-user"))


def assert_equal_past(*splits):
    for name in ("train", "valid_iid", "pool_iid"):
        pd.testing.assert_frame_equal(*(split.partitions[name].astype("str") for split in splits))
