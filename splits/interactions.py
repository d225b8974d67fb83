"""Operations on frames of (user, item) interactions, by their categorical codes.

Frames are *aligned* if they share one sorted list of user ids and one of item ids, and each is
sorted by user and then by item. `align_frames` establishes this. A function that takes several
frames requires aligned ones, because it compares their codes directly.
"""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..common.arrays import BoolArray, FloatArray, IndexArray

PAIR_COLUMNS = ["user", "item"]
SECONDS_PER_DAY = 86_400


def list_sorted_ids(columns: Iterable[pd.Series]) -> pd.Index:
    """Return the distinct ids of all `columns`, as sorted strings."""
    ids = [pd.Index(column.unique()).astype("str") for column in columns]
    return ids[0].append(ids[1:]).dropna().unique().sort_values()


def find_id_indices(column: pd.Series, ids: pd.Index) -> IndexArray:
    """Return the index in `ids` of each value of `column`, or -1 if it is absent."""
    values = column.astype("category").array
    return map_categories(values.categories, ids)[values.codes]


def map_categories(categories: pd.Index, ids: pd.Index) -> IndexArray:
    """Return the index in `ids` by category code, with a final -1 for a missing value's code."""
    return np.append(ids.get_indexer(categories.astype("str")), -1)


def recode_ids(interactions: pd.DataFrame, column: str, dtype: pd.CategoricalDtype) -> pd.DataFrame:
    """Return the frame with `column` converted to `dtype`. An unknown id becomes missing."""
    codes = find_id_indices(interactions[column], dtype.categories)
    return interactions.assign(**{column: pd.Categorical.from_codes(codes, dtype=dtype)})


def unify_categories(frames: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """Return the frames with common categories for `user`, and common categories for `item`."""
    unified = dict(frames)
    for column in PAIR_COLUMNS:
        dtype = pd.CategoricalDtype(list_sorted_ids(frame[column] for frame in frames.values()))
        unified = {name: recode_ids(frame, column, dtype) for name, frame in unified.items()}
    return unified


def align_frames(frames: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """Return the frames with common categories, each sorted by user and then by item."""
    return {name: sort_pairs(frame) for name, frame in unify_categories(frames).items()}


def sort_pairs(interactions: pd.DataFrame, stable: bool = False) -> pd.DataFrame:
    """Return the frame sorted by user code and then by item code, with a new index."""
    keys = compute_pair_keys(interactions)
    if not np.all(keys[:-1] <= keys[1:]):
        interactions = interactions.take(np.argsort(keys, stable=stable))
    return interactions.reset_index(drop=True)


def merge_duplicates(interactions: pd.DataFrame) -> pd.DataFrame:
    """Return each pair of a sorted frame once, at its earliest time, and relevant if any row is."""
    is_first = np.diff(compute_pair_keys(interactions), prepend=-1) != 0
    if is_first.all():
        return interactions
    starts = np.flatnonzero(is_first)
    merged = {
        column: reducer.reduceat(interactions[column].to_numpy(), starts)
        for column, reducer in {"time": np.fmin, "relevant": np.logical_or}.items()
        if column in interactions
    }
    return select_rows(interactions, is_first).assign(**merged)


def merge_frames(*frames: pd.DataFrame) -> pd.DataFrame:
    """Return the sorted union of aligned frames."""
    # The stable sort is a merge sort, which is fast on sorted runs.
    return merge_duplicates(sort_pairs(pd.concat(frames, ignore_index=True), stable=True))


def get_codes(interactions: pd.DataFrame, column: str) -> NDArray[np.signedinteger]:
    """Return the categorical codes of the user or item column."""
    return interactions[column].array.codes


def get_ids(interactions: pd.DataFrame, column: str) -> pd.Index:
    """Return the ids of `column` by code, including those that do not occur in the frame."""
    return interactions[column].array.categories


def get_times(interactions: pd.DataFrame) -> FloatArray | None:
    """Return the `time` column, or None if it is absent or has a missing value."""
    has_times = "time" in interactions and interactions["time"].notna().all()
    return interactions["time"].to_numpy() if has_times else None


def has_missing_ids(interactions: pd.DataFrame) -> bool:
    return bool(interactions[PAIR_COLUMNS].isna().any(axis=None))


def compute_pair_keys(interactions: pd.DataFrame) -> IndexArray:
    """Return one integer per pair, which sorts by user code and then by item code."""
    users, items = (get_codes(interactions, column) for column in PAIR_COLUMNS)
    return users.astype(np.int64) * len(get_ids(interactions, "item")) + items


def compute_latest_times(interactions: pd.DataFrame) -> FloatArray:
    """Return each user's latest time by code, or -inf for a user without interactions."""
    latest_times = np.full(len(get_ids(interactions, "user")), -np.inf)
    np.maximum.at(latest_times, get_codes(interactions, "user"), interactions["time"].to_numpy())
    return latest_times


def count_degrees(interactions: pd.DataFrame, column: str) -> IndexArray:
    """Return the number of interactions of each user or item, by code."""
    id_count = len(get_ids(interactions, column))
    return np.bincount(get_codes(interactions, column), minlength=id_count)


def compute_min_item_degree(interactions: pd.DataFrame) -> int:
    """Return the smallest degree of an item that occurs in the frame."""
    degrees = interactions["item"].value_counts()
    return int(degrees[degrees > 0].min())


def select_rows(interactions: pd.DataFrame, mask: BoolArray) -> pd.DataFrame:
    """Return the rows that the Boolean mask selects, with a new index."""
    return interactions[mask].reset_index(drop=True)


def is_in_sorted(keys: IndexArray, sorted_keys: IndexArray) -> BoolArray:
    """Return the mask of the `keys` that occur in `sorted_keys`."""
    return np.append(sorted_keys, -1)[np.searchsorted(sorted_keys, keys)] == keys


def is_in_frames(interactions: pd.DataFrame, *others: pd.DataFrame | None) -> BoolArray:
    """Return the mask of the interactions whose pair occurs in any of `others`."""
    keys, is_found = compute_pair_keys(interactions), np.zeros(len(interactions), bool)
    for other in others:
        if other is not None:
            is_found |= is_in_sorted(keys, compute_pair_keys(other))
    return is_found


def exclude_pairs(interactions: pd.DataFrame, *others: pd.DataFrame | None) -> pd.DataFrame:
    """Return the interactions whose pair occurs in none of `others`."""
    is_excluded = is_in_frames(interactions, *others)
    return select_rows(interactions, ~is_excluded) if is_excluded.any() else interactions


def is_warm(interactions: pd.DataFrame, train: pd.DataFrame) -> BoolArray:
    """Return the mask of the interactions whose user and item both occur in `train`."""
    has_warm_user, has_warm_item = (
        count_degrees(train, column)[get_codes(interactions, column)] > 0 for column in PAIR_COLUMNS
    )
    return has_warm_user & has_warm_item


def select_warm_interactions(interactions: pd.DataFrame, train: pd.DataFrame) -> pd.DataFrame:
    """Return the interactions whose user and item both occur in `train`."""
    return select_rows(interactions, is_warm(interactions, train))


def count_cold(interactions: pd.DataFrame, train: pd.DataFrame, column: str) -> int:
    """Return how many users or items of `interactions` do not occur in `train`."""
    is_cold = (count_degrees(interactions, column) > 0) & (count_degrees(train, column) == 0)
    return int(is_cold.sum())
