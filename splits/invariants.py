"""The invariants of every split, whether it was made by a shift or loaded from files."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd

from .interactions import (
    compute_latest_times,
    compute_pair_keys,
    count_degrees,
    get_codes,
    get_times,
    has_missing_ids,
    is_in_frames,
    is_warm,
)
from .partitions import Frames

VALIDATION_NAMES = ("valid_iid", "valid_ood")
TEST_NAMES = ("test_iid", "test_ood", "pool_iid", "pool_ood", "exposed")
DISJOINT_NAMES = (
    *product(["train"], VALIDATION_NAMES + TEST_NAMES),
    *product(VALIDATION_NAMES, TEST_NAMES),
)


def find_pair_violations(partitions: Frames) -> Iterator[str]:
    """Yield a message for each case of missing ids, duplicates or overlapping partitions."""
    for name, frame in partitions.items():
        if has_missing_ids(frame):
            yield f"{name} has interactions without a user or an item"
        if duplicate_count := count_duplicates(frame):
            yield f"{name} has {duplicate_count:,} duplicate pairs"
    for first, second, overlap_count in count_overlaps(partitions):
        if overlap_count:
            yield f"{first} and {second} overlap in {overlap_count:,} pairs"


def find_test_violations(
    partitions: Frames, candidates: pd.Index | None, is_matched: bool
) -> Iterator[str]:
    """Yield a message for each test that is empty, cold, outside `candidates` or not matched."""
    tests = {name: partitions[name] for name in ("test_iid", "test_ood") if name in partitions}
    for name, test in tests.items():
        if test.empty:
            yield f"{name} is empty"
        if not is_warm(test, partitions["train"]).all():
            yield f"{name} has users or items with no training interaction"
        if candidates is not None and not test["item"].isin(candidates).all():
            yield f"{name} has items that are not candidates"
    sizes = [count_degrees(test, "user") for test in tests.values()]
    if is_matched and not (len(sizes) == 2 and np.array_equal(sizes[0], sizes[1])):
        yield "the two tests differ in their users, or in the number of interactions per user"


def find_time_violations(partitions: Frames, cut: float | None) -> Iterator[str]:
    """Yield a message for each OOD partition of a temporal split that does not follow training."""
    train = partitions["train"]
    if "pool_ood" not in partitions:
        yield "a temporal split needs pool_ood"
    for name in ("test_ood", "pool_ood"):
        if name not in partitions:
            continue
        past, future = get_times(train), get_times(partitions[name])
        if past is None or future is None:
            yield f"train or {name} has interactions without a time"
        elif cut is not None and not (np.all(past < cut) and np.all(cut <= future)):
            yield f"the cut does not separate train from {name}"
        elif not is_after_user_history(train, partitions[name]):
            yield f"a user has a training interaction that is later than one in {name}"


def count_duplicates(interactions: pd.DataFrame) -> int:
    """Return how many rows of a sorted frame repeat an earlier pair."""
    return int(np.sum(np.diff(compute_pair_keys(interactions)) == 0))


def count_overlaps(partitions: Frames) -> Iterator[tuple[str, str, int]]:
    """Yield each two partitions that must be disjoint, with their number of common pairs."""
    for first, second in DISJOINT_NAMES:
        if first in partitions and second in partitions:
            is_common = is_in_frames(partitions[second], partitions[first])
            yield first, second, len(np.unique(compute_pair_keys(partitions[second])[is_common]))


def is_after_user_history(train: pd.DataFrame, test: pd.DataFrame) -> bool:
    """Return whether no test interaction precedes a training interaction of the same user."""
    latest_times = compute_latest_times(train)[get_codes(test, "user")]
    return bool(np.all(latest_times <= test["time"].to_numpy()))
