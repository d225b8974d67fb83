"""The k-core filter.

If it is applied before the hold-out, an item with fewer than k training interactions is known to
have held-out interactions. A split therefore applies it to the training partition alone.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..common.arrays import BoolArray
from .dataset import Dataset
from .interactions import PAIR_COLUMNS, count_degrees, get_codes, select_rows, unify_categories
from .partitions import HELD_OUT_NAMES, Partitions


def find_k_core(interactions: pd.DataFrame, min_count: int) -> BoolArray:
    """Return the mask of the largest subset in which every degree is at least `min_count`."""
    indices = np.arange(len(interactions))
    users, items = (get_codes(interactions, column) for column in PAIR_COLUMNS)
    while True:
        is_kept = np.minimum(np.bincount(users)[users], np.bincount(items)[items]) >= min_count
        if is_kept.all():
            return np.bincount(indices, minlength=len(interactions)) > 0
        indices, users, items = indices[is_kept], users[is_kept], items[is_kept]


def remove_core_filter(dataset: Dataset) -> Dataset:
    """Return the dataset with the interactions that its k-core filter removed."""
    if not dataset.outside_core:
        return dataset

    def restore_interactions(name: str, kept: pd.DataFrame) -> pd.DataFrame:
        removed = dataset.outside_core.get(name, kept[:0]).filter(list(kept))
        frames = unify_categories({"kept": kept, "removed": removed})
        return pd.concat(frames.values(), ignore_index=True)

    log = restore_interactions("log", dataset.log)
    given = {name: restore_interactions(name, frame) for name, frame in dataset.given.items()}
    return replace(dataset, log=log, given=given, outside_core={})


def apply_training_core(partitions: Partitions, min_count: int) -> Partitions:
    """Keep the k-core of training, and drop the held-out interactions of the ids that it removes.

    Users and items that occur only in OOD partitions are not removed: they are counted as cold.
    """
    train = select_rows(partitions.train, find_k_core(partitions.train, min_count))
    iid_frames = (partitions.train, partitions.valid_iid, partitions.pool_iid)
    is_removed = {
        column: (count_degrees(train, column) == 0)
        & (sum(count_degrees(frame, column) for frame in iid_frames) > 0)
        for column in PAIR_COLUMNS
    }
    filtered, removed_count = {"train": train}, len(partitions.train) - len(train)
    for name, frame in partitions.frames.items():
        if name != "train":
            by_user, by_item = (is_removed[c][get_codes(frame, c)] for c in PAIR_COLUMNS)
            filtered[name] = select_rows(frame, ~(by_user | by_item))
        if name in HELD_OUT_NAMES:
            removed_count += len(frame) - len(filtered[name])
    counts = {**partitions.counts, "removed_by_core": removed_count}
    return replace(partitions, **filtered, counts=counts)
