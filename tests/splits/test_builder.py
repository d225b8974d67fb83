"""The invariants of every shift, checked with Python sets on random datasets."""

import os
import subprocess
import sys
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st

from shiftrec.common.errors import ShiftrecError
from shiftrec.splits import Dataset, UnsupportedShift, make_split
from shiftrec.splits.shifts.registry import SHIFTS

CASES = [(shift, {}) for shift in SHIFTS] + [
    ("temporal", {"control": "days"}),
    ("temporal-user", {"control": "days"}),
    ("exposure", {"interaction_noise": 0.1}),
]
AMBIGUOUS_IDS = ["007", "7", "7.0", "NA", "é", "Z", " a"]


@st.composite
def draw_dataset(draw, is_predefined):
    """Draw a long-tailed dataset with duplicate pairs, tied times and ambiguous ids."""
    generator = np.random.default_rng(draw(st.integers(0, 10**6)))
    n_users, n_items = draw(st.integers(8, 25)), draw(st.integers(30, 60))
    time_count = draw(st.sampled_from([3, 40, 10**6]))
    ids = np.array(AMBIGUOUS_IDS + [f"x{n}" for n in range(60)])

    def generate_pairs(count):
        users = (n_users * generator.random(count) ** 2).astype(int)
        items = (n_items * generator.random(count) ** 2).astype(int)
        return pd.DataFrame({"user": ids[users], "item": ids[items]}).astype("category")

    log = generate_pairs(n_users * draw(st.integers(12, 24)))
    log["time"] = generator.integers(time_count, size=len(log)) * 40_000.0
    roles = generator.choice(["train", "test_iid", "test_ood"], len(log), p=[0.6, 0.2, 0.2])
    partitions = {name: log[roles == name] for name in sorted(set(roles))} if is_predefined else {}
    unbiased = generate_pairs(n_users * 10).assign(relevant=generator.random(n_users * 10) < 0.5)
    return Dataset("random", log, partitions, unbiased)


def shuffle_frame(frame):
    reversed_columns = {
        column: frame[column].cat.reorder_categories(frame[column].cat.categories[::-1])
        for column in ("user", "item")
    }
    return frame.assign(**reversed_columns).sample(frac=1, random_state=0)


@pytest.mark.parametrize(("shift", "options"), CASES)
@settings(max_examples=10)
@given(data=st.data(), seed=st.integers(0, 100))
def test_make_split_satisfies_invariants_in_any_row_order(shift, options, get_pairs, data, seed):
    dataset = data.draw(draw_dataset(is_predefined=shift == "given"))
    try:
        split = make_split(dataset, shift, seed, **options)
    except UnsupportedShift:
        reject()

    train, observed = get_pairs(split.train), get_pairs(dataset.log)
    validation = get_pairs(split.valid_iid).union(
        *map(get_pairs, split.get_ood_validations().values())
    )
    assert get_pairs(split.clean_train) <= observed
    assert len(train) == len(split.train)
    assert not train & get_pairs(split.valid_iid)
    assert get_pairs(split.get_seen_pairs()) == train | validation
    users, items = ({pair[index] for pair in train} for index in (0, 1))
    tests = split.get_test_sets(draws=2)
    for test in tests:
        for draw, frame in enumerate(test.draws):
            test_pairs = get_pairs(frame)
            assert len(test_pairs) == len(frame)
            assert not test_pairs & (train | validation)
            assert test_pairs <= observed | get_pairs(dataset.unbiased)
            if test.matched:
                assert Counter(frame["user"]) == Counter(tests[0].draws[draw]["user"])
                assert set(frame["user"]) == set(split.test_iid["user"])
                assert all(user in users and item in items for user, item in test_pairs)
    if shift not in ("exposure", "given"):
        assert set().union(*map(get_pairs, split.partitions.values())) == observed
    if shift == "temporal":
        assert max(split.train["time"]) < min(split.pool_ood["time"])
    if shift == "temporal-user":
        for user, time in zip(split.pool_ood["user"], split.pool_ood["time"], strict=True):
            assert time >= split.train["time"][split.train["user"] == user].max()

    reordered = replace(
        dataset,
        log=shuffle_frame(dataset.log),
        given={name: shuffle_frame(frame) for name, frame in reversed(dataset.given.items())},
        unbiased=shuffle_frame(dataset.unbiased),
    )
    reordered_split = make_split(reordered, shift, seed, **options)
    assert reordered_split.fingerprint == split.fingerprint
    for name, frame in split.partitions.items():
        pd.testing.assert_frame_equal(reordered_split.partitions[name], frame)


@pytest.mark.parametrize("shift", sorted(set(SHIFTS) - {"given"}))
def test_make_split_differs_when_seed_differs(shift, small_dataset):
    first, second = (make_split(small_dataset, shift, seed) for seed in (0, 1))
    assert first.fingerprint != second.fingerprint


@pytest.mark.parametrize("shift", SHIFTS)
def test_make_split_raises_when_dataset_is_too_small(shift, build_frame, build_predefined_dataset):
    for rows in ([("u", "a", 1)], [("u", "a", 1), ("v", "b", 2)]):
        log = build_frame(rows)
        for dataset in (
            Dataset("log", log, unbiased=log.assign(relevant=True)),
            build_predefined_dataset(test_ood=rows),
        ):
            with pytest.raises(ShiftrecError):
                make_split(dataset, shift)


def test_make_split_merges_duplicates_at_earliest_time(build_frame):
    rows = [(f"u{user}", f"i{item}", 100 + item) for user in range(5) for item in range(10)]
    late_duplicates = [(user, item, time + 1000) for user, item, time in rows]
    original = make_split(Dataset("log", build_frame(rows)), "popularity")
    duplicated = make_split(Dataset("log", build_frame(late_duplicates + rows)), "popularity")
    assert duplicated.fingerprint == original.fingerprint
    assert duplicated.counts["repeats_merged"] == 50


def test_make_split_is_identical_in_other_process_and_time_zone(small_dataset):
    options = {"cut": "2021-06-01", "control": "days", "interaction_noise": 0.1}
    script = (
        "from shiftrec.splits import make_split, simulate;"
        "dataset = simulate(n_users=150, n_items=200, rows_per_user=18);"
        f"print(make_split(dataset, 'temporal', **{options}).fingerprint)"
    )
    env = {**os.environ, "TZ": "Pacific/Auckland", "PYTHONHASHSEED": "123"}
    output = subprocess.check_output([sys.executable, "-c", script], env=env, text=True)
    assert output.strip() == make_split(small_dataset, "temporal", **options).fingerprint


def test_make_split_reproduces_released_fingerprint(build_frame):
    """A dependency upgrade that changed this value would change every existing split."""
    rows = [(f"u{u}", f"i{i}", u * i) for u in range(20) for i in range(30) if (u + i * i) % 3]
    assert (
        make_split(Dataset("log", build_frame(rows)), "popularity").fingerprint
        == "4410ab8b1fad6559"
    )


def test_make_split_raises_when_dataset_is_empty(small_dataset):
    with pytest.raises(ShiftrecError, match="no interactions to train on"):
        make_split(replace(small_dataset, log=small_dataset.log[:0]), "popularity")
