"""The sizes of a split's partitions, and measures of how its tests differ from training."""

import numpy as np
import pandas as pd

from ..common.arrays import BoolArray, FloatArray, IndexArray, compute_gini
from .interactions import (
    PAIR_COLUMNS,
    SECONDS_PER_DAY,
    compute_latest_times,
    count_cold,
    count_degrees,
    get_codes,
    get_ids,
    get_times,
    is_warm,
)
from .partitions import Frames

HEAD_ITEM_FRACTION = 0.2
NULL_SAMPLE_COUNT = 20


def count_partitions(partitions: Frames, is_matched: bool) -> dict[str, int]:
    """Return the size of each partition, and the numbers of matched and cold users and items."""
    train = partitions["train"]
    pools = pd.concat(
        [frame[PAIR_COLUMNS] for name, frame in partitions.items() if name.startswith("pool")]
    )
    is_warm_user = count_degrees(train, "user") > 0
    matched_count = partitions["test_iid"]["user"].nunique() if is_matched else 0
    pool_user_count = int(np.count_nonzero(count_degrees(pools, "user")[is_warm_user]))
    return {
        "users": int(is_warm_user.sum()),
        "items": int(np.count_nonzero(count_degrees(train, "item"))),
        "test_ood": 0,
        **{name: len(frame) for name, frame in partitions.items() if name != "bursts"},
        "matched_users": matched_count,
        "unmatched_users": pool_user_count - matched_count,
        "cold_users": count_cold(pools, train, "user"),
        "cold_items": count_cold(pools, train, "item"),
    }


def measure_shift(partitions: Frames, is_matched: bool) -> dict[str, float | None]:
    """Return the measures that docs/shifts.md defines. `train` must exclude injected noise."""
    train, iid, ood = partitions["train"], partitions["test_iid"], partitions.get("test_ood")
    pool = partitions.get("pool_ood", partitions["pool_iid"])
    train_degrees = count_degrees(train, "item")
    is_tail = is_outside_head(train_degrees)
    measures = {
        "ood_scored_share": None if ood is None else len(ood) / len(pool) if is_matched else 1,
        "cold_share": 1 - is_warm(pool, train).mean(),
        "degree_ratio": None if ood is None else compute_degree_ratio(train, iid, ood),
        "gini_train": compute_gini(train_degrees[train_degrees > 0]),
        "tail_share_train": train_degrees[is_tail].sum() / len(train),
    }
    if get_times(train) is not None and get_times(pool) is not None:
        measures["future_share"] = compute_future_fraction(train, pool)
    for name, test in {"iid": iid, "ood": ood}.items():
        if test is None:
            continue
        test_degrees = count_degrees(test, "item")
        measures |= {
            f"distance_{name}": compute_total_variation(train_degrees, test_degrees),
            f"distance_floor_{name}": sample_null_distances(train_degrees, test_degrees).mean(),
            f"gini_{name}": compute_gini(test_degrees[train_degrees > 0]),
            f"tail_share_{name}": test_degrees[is_tail].sum() / len(test),
        }
        if get_times(train) is not None and get_times(test) is not None:
            measures[f"same_day_share_{name}"] = compute_same_day_fraction(train, test)
            if name == "ood":
                gap_days = compute_time_gap_days(train, test)
                measures["time_gap_days"] = gap_days if gap_days >= 0 else None
    return {name: None if value is None else float(value) for name, value in measures.items()}


def compute_degree_ratio(train: pd.DataFrame, iid: pd.DataFrame, ood: pd.DataFrame) -> float:
    """Return the mean training degree of the items in `ood`, divided by that in `iid`."""
    degrees = count_degrees(train, "item")
    return float(degrees[get_codes(ood, "item")].mean() / degrees[get_codes(iid, "item")].mean())


def compute_total_variation(first: IndexArray, second: IndexArray) -> float:
    """Return the total variation distance between two distributions, given as counts per item."""
    return float(np.abs(first / first.sum() - second / second.sum()).sum() / 2)


def sample_null_distances(train_degrees: IndexArray, test_degrees: IndexArray) -> FloatArray:
    """Return the distances under no shift, by pooling both partitions and redividing at random."""
    pooled, generator = train_degrees + test_degrees, np.random.default_rng(0)
    samples = (
        generator.multivariate_hypergeometric(pooled, test_degrees.sum())
        for _ in range(NULL_SAMPLE_COUNT)
    )
    return np.array([compute_total_variation(pooled - sample, sample) for sample in samples])


def is_outside_head(train_degrees: IndexArray) -> BoolArray:
    """Return the mask of the items outside the most popular 20% of the training items."""
    head_count = round(HEAD_ITEM_FRACTION * np.count_nonzero(train_degrees))
    is_outside = np.ones(len(train_degrees), bool)
    is_outside[np.argsort(-train_degrees, kind="stable")[:head_count]] = False
    return is_outside


def compute_same_day_fraction(train: pd.DataFrame, test: pd.DataFrame) -> float:
    """Return the fraction of `test` whose user has a training interaction on the same UTC day."""
    user_count = len(get_ids(train, "user"))
    train_keys, test_keys = (
        frame["time"] // SECONDS_PER_DAY * user_count + get_codes(frame, "user")
        for frame in (train, test)
    )
    return float(test_keys.isin(train_keys).mean())


def compute_time_gap_days(train: pd.DataFrame, test: pd.DataFrame) -> float:
    """Return the median time from a user's latest training interaction to a test interaction."""
    gaps = test["time"] - compute_latest_times(train)[get_codes(test, "user")]
    return float(np.median(gaps) / SECONDS_PER_DAY)


def compute_future_fraction(train: pd.DataFrame, test: pd.DataFrame) -> float:
    """Return the fraction of `train` that is later than a test interaction, on average."""
    earlier_counts = np.searchsorted(np.sort(train["time"]), np.sort(test["time"]), side="right")
    return float(1 - earlier_counts.mean() / len(train))
