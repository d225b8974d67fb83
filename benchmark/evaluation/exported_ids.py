"""Predictions that use the indices of `export_split` instead of the split's own ids."""

import pandas as pd

from ...common.errors import ShiftrecError
from ...splits import Split
from ...splits.export import list_export_ids
from ...splits.interactions import (
    PAIR_COLUMNS,
    compute_pair_keys,
    find_id_indices,
    get_ids,
    is_in_sorted,
)
from ..study import IdKind

MIN_STANDARD_ERRORS = 3


def restore_original_ids(predictions: pd.DataFrame, split: Split, kind: IdKind) -> pd.DataFrame:
    """Return `predictions` with the split's own ids. With "auto", reject exported indices."""
    if kind == "original":
        return predictions
    mapped = predictions.assign(**{c: _map_indices(predictions, split, c) for c in PAIR_COLUMNS})
    is_unknown = mapped[PAIR_COLUMNS].isna().any(axis="columns")
    if kind == "exported":
        if is_unknown.any():
            user, item = predictions.loc[is_unknown, PAIR_COLUMNS].iloc[0]
            raise ShiftrecError(
                f"User {user!r} or item {item!r} is not an index in this split's user_list.txt and "
                "item_list.txt. Check the split, or remove `ids='exported'`."
            )
        return mapped
    if not is_unknown.any() and _is_better_match(mapped, predictions, split):
        raise ShiftrecError(
            "The predictions appear to use the indices that the export wrote to user_list.txt and "
            "item_list.txt. Pass `ids='exported'` to map them back, or `ids='original'` if they "
            "are the split's own ids."
        )
    return predictions


def _map_indices(predictions: pd.DataFrame, split: Split, column: str) -> pd.Categorical:
    original_ids = list_export_ids(split, column)
    exported_ids = pd.RangeIndex(len(original_ids)).astype("str")
    return pd.Categorical.from_codes(
        find_id_indices(predictions[column], exported_ids), original_ids
    )


def _is_better_match(mapped: pd.DataFrame, unmapped: pd.DataFrame, split: Split) -> bool:
    """Return whether only the mapped ids are all known, or they hit many more held-out pairs."""
    held_out = [f for name, f in split.partitions.items() if name.startswith(("pool", "valid"))]
    hit_counts = []
    for pairs in (mapped, unmapped):
        users, items = (find_id_indices(pairs[c], get_ids(split.train, c)) for c in PAIR_COLUMNS)
        if min(users.min(), items.min()) < 0:
            return True
        keys = users * len(get_ids(split.train, "item")) + items
        hit_counts.append(
            sum(int(is_in_sorted(keys, compute_pair_keys(f)).sum()) for f in held_out)
        )
    return hit_counts[0] - hit_counts[1] > MIN_STANDARD_ERRORS * sum(hit_counts) ** 0.5
