"""The default temporal control reports a drop if, and only if, the preferences drift."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from shiftrec.benchmark import run
from shiftrec.reports import compare, load_results
from shiftrec.splits import Dataset, SideInformation, load_split, make_split, save_split

DAY = 86_400
TOPIC_COUNT, TOPIC_SIZE = 30, 25
TEMPORAL_SHIFTS = ["temporal", "temporal-user"]
MAX_Z_SCORE = 3


def generate_sessions(
    seed, duration, session_size=5, user_count=3000, session_count=8, has_drift=False
):
    """Return sessions that each start at a uniform time in two years, and have one topic.

    30% of a user's sessions have their preferred topic. With `has_drift`, it changes on day 550.
    """
    generator = np.random.default_rng(seed)
    users = np.arange(user_count).repeat(session_count)
    starts = generator.uniform(0, 730 * DAY, len(users))
    preferred = (users + 5 * (has_drift & (starts > 550 * DAY))) % TOPIC_COUNT
    is_preferred = generator.random(len(users)) < 0.3
    topics = np.where(is_preferred, preferred, generator.integers(TOPIC_COUNT, size=len(users)))
    sessions = np.arange(len(users)).repeat(session_size)
    items = TOPIC_SIZE * topics[sessions] + generator.integers(TOPIC_SIZE, size=len(sessions))
    log = pd.DataFrame(
        {
            "user": users[sessions].astype(str),
            "item": items,
            "time": starts[sessions] + generator.uniform(0, duration, len(sessions)),
            "session": sessions,
        }
    )
    # Keeping the earliest duplicate would deplete the preferred topic over time, which is drift.
    log = log.sample(frac=1, random_state=seed).drop_duplicates(["user", "item"])
    return Dataset("sessions", log.astype({"item": "str"}))


def measure_drops(dataset, shift, directory, models="ease,lightgcn", **options):
    """Return each model's drop, and that drop in standard errors."""
    overrides = {"epochs": 40, "dim": 32, "checks": 2} if "lightgcn" in models else {}
    run(dataset, shift=shift, models=models, set=overrides, out=directory, report=False, **options)
    (comparison,) = compare(load_results(directory))
    summary = comparison.summary().set_index("model")
    assert (summary["iid"] > 2 * 20 / (TOPIC_COUNT * TOPIC_SIZE)).all()
    return summary["drop"], summary["drop"] / ((summary["high"] - summary["low"]) / 3.92)


@pytest.mark.parametrize("shift", TEMPORAL_SHIFTS)
@settings(max_examples=3)
@given(seed=st.integers(0, 999), log_duration=st.floats(0, 5.5), session_size=st.integers(3, 8))
@example(seed=1, log_duration=np.log10(600), session_size=5)
@example(seed=2, log_duration=np.log10(4 * DAY), session_size=5)
def test_burst_control_gives_no_drop_without_drift(
    shift, tmp_path_factory, seed, log_duration, session_size
):
    dataset = generate_sessions(seed, 10**log_duration, session_size)
    drops, z_scores = measure_drops(dataset, shift, tmp_path_factory.mktemp("results"))
    assert z_scores.abs().max() < MAX_Z_SCORE
    assert drops.abs().max() < 0.15


@pytest.mark.parametrize("shift", TEMPORAL_SHIFTS)
def test_burst_control_gives_drop_with_drift(shift, tmp_path):
    drops, z_scores = measure_drops(generate_sessions(0, 3 * DAY, has_drift=True), shift, tmp_path)
    assert drops.min() > 0.4
    assert z_scores.min() > 2 * MAX_Z_SCORE


@pytest.mark.parametrize("shift", TEMPORAL_SHIFTS)
def test_given_shift_uses_burst_control_when_test_follows_training(shift, tmp_path, get_pairs):
    dataset = generate_sessions(0, 3600)
    future = make_split(dataset, shift).pool_ood
    is_future = pd.MultiIndex.from_frame(dataset.log[["user", "item"]]).isin(get_pairs(future))
    links = pd.DataFrame({"user": "0", "friend": ["1", "2"], "time": [0.0, 800 * DAY]})
    partitions = {"train": dataset.log[~is_future], "test_ood": future}
    dataset = replace(dataset, given=partitions, side=SideInformation(links))
    assert list(make_split(dataset, "given").side.social["friend"]) == ["1"]
    _, z_scores = measure_drops(dataset, "given", tmp_path, "ease")
    assert abs(z_scores.item()) < MAX_Z_SCORE


def test_row_control_gives_spurious_drop_without_drift(tmp_path):
    dataset = generate_sessions(0, 600)
    drops, _ = measure_drops(dataset, "temporal", tmp_path, "ease", control="rows")
    assert drops.item() > 0.3


@pytest.mark.parametrize("shift", TEMPORAL_SHIFTS)
def test_burst_control_keeps_each_session_in_one_partition(shift):
    dataset = generate_sessions(0, 3600, user_count=300)
    split = make_split(dataset, shift)
    sessions = [
        set(dataset.log.merge(frame[["user", "item"]].astype("str"))["session"])
        for frame in (split.train, split.valid_iid, split.test_iid, split.test_ood)
    ]
    assert min(map(len, sessions)) > 100
    assert len(set().union(*sessions)) == sum(map(len, sessions))


@pytest.mark.parametrize("scale", [1e-3, 1e3])
def test_burst_control_is_independent_of_time_scale(scale, get_pairs):
    log = generate_sessions(0, DAY, user_count=200).log
    original = make_split(Dataset("log", log), "temporal")
    scaled = make_split(Dataset("log", log.assign(time=log["time"] * scale)), "temporal")
    assert get_pairs(original.train) == get_pairs(scaled.train)


def test_matched_test_excludes_burst_that_spans_cut(build_frame):
    times = [0, 100, 200, 300, 400, 499, 501, 502, 700]
    log = build_frame(
        (f"u{u}", f"i{(u + n) % 20}", time) for u in range(40) for n, time in enumerate(times)
    )
    split = make_split(Dataset("log", log), "temporal", cut=500)
    assert set(split.pool_ood["time"]) == {501, 502, 700}
    (ood,) = (test for test in split.get_test_sets(5) if test.matched and test.test == "ood")
    assert set(pd.concat(ood.draws)["time"]) == {700}


def test_burst_control_keeps_history_in_training_when_it_is_one_burst(build_frame):
    rows = [(f"u{u}", f"i{(u + n) % 20}", 100 * n) for u in range(40) for n in range(12)]
    rows += [("single", f"i{n}", n) for n in range(12)]
    split = make_split(Dataset("log", build_frame(rows)), "temporal", cut=900)
    assert (split.train["user"] == "single").sum() == 12


def test_burst_control_holds_out_validation_when_users_have_few_bursts():
    split = make_split(generate_sessions(0, 60, user_count=500, session_count=5), "temporal-user")
    assert len(split.valid_iid) / len(split.pool_iid) == pytest.approx(0.15 / 0.85, abs=0.06)


def test_get_test_sets_gives_same_burst_draws_after_loading(tmp_path, get_pairs):
    split = make_split(generate_sessions(0, DAY, user_count=100), "temporal")
    save_split(split, tmp_path)
    loaded = load_split(tmp_path)
    for expected, actual in zip(split.get_test_sets(3), loaded.get_test_sets(3), strict=True):
        assert list(map(get_pairs, actual.draws)) == list(map(get_pairs, expected.draws))
