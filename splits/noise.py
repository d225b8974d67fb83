"""Random interactions and social links that are injected into training to measure robustness."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from ..common.arrays import IndexArray
from ..common.errors import ShiftrecError
from .dataset import LINK_COLUMNS
from .interactions import (
    PAIR_COLUMNS,
    count_degrees,
    find_id_indices,
    is_in_frames,
    is_in_sorted,
    list_sorted_ids,
    sort_pairs,
)
from .sampling import HashSampler

OVERSAMPLING_FACTORS = (1.25, 4, 16)


def draw_noise_interactions(
    train: pd.DataFrame, observed: Sequence[pd.DataFrame], fraction: float, sampler: HashSampler
) -> pd.DataFrame:
    """Return `fraction * len(train)` pairs that are in no frame of `observed`.

    Each has the user and the time of a random training interaction, and a random training item.
    """
    items = np.flatnonzero(count_degrees(train, "item"))

    def propose_interactions(count: int) -> pd.DataFrame:
        pairs = train.take(_draw_integers(sampler, "false users", count, len(train)))
        codes = items[_draw_integers(sampler, "false items", count, len(items))]
        pairs = pairs.assign(item=pd.Categorical.from_codes(codes, dtype=train["item"].dtype))
        return pairs[~is_in_frames(pairs, *observed)].drop_duplicates(PAIR_COLUMNS)

    return sort_pairs(
        _take_proposals(propose_interactions, len(train), "interaction_noise", fraction)
    )


def add_noise_links(
    social: pd.DataFrame, train: pd.DataFrame, fraction: float, sampler: HashSampler
) -> pd.DataFrame:
    """Return `social` with `fraction` new random links per distinct link, marked as `false`."""
    user_ids = list_sorted_ids([train["user"], social["user"], social["friend"]])
    user_count = len(user_ids)

    def compute_link_keys(first: IndexArray, second: IndexArray) -> IndexArray:
        keys = np.minimum(first, second) * user_count + np.maximum(first, second)
        return pd.unique(keys[first != second])

    endpoints = (find_id_indices(social[column], user_ids) for column in LINK_COLUMNS)
    existing_keys = np.sort(compute_link_keys(*endpoints))

    def propose_links(count: int) -> pd.DataFrame:
        keys = compute_link_keys(
            *(_draw_integers(sampler, f"false {c}", count, user_count) for c in LINK_COLUMNS)
        )
        users, friends = np.divmod(keys[~is_in_sorted(keys, existing_keys)], user_count)
        return pd.DataFrame({"user": user_ids[users], "friend": user_ids[friends], "false": True})

    added = _take_proposals(propose_links, len(existing_keys), "social_noise", fraction)
    links = pd.concat([social.assign(false=social.get("false", False)), added], ignore_index=True)
    return links.astype(dict.fromkeys(LINK_COLUMNS, "category"))


def _draw_integers(sampler: HashSampler, purpose: str, count: int, bound: int) -> IndexArray:
    return (sampler.draw_uniform(np.arange(count), purpose) * bound).astype(np.int64)


def _take_proposals(
    propose_pairs: Callable[[int], pd.DataFrame], base_count: int, setting: str, fraction: float
) -> pd.DataFrame:
    """Return a prefix of one fixed sequence, so that a higher noise level includes a lower one."""
    count = round(fraction * base_count)
    for factor in OVERSAMPLING_FACTORS:
        proposals = propose_pairs(int(factor * (count + 100)))
        if len(proposals) >= count:
            return proposals.head(count)
    raise ShiftrecError(
        f"The data is too dense for the {count:,} new pairs that `{setting}={fraction:g}` "
        "requires. Use a lower value."
    )
