"""Subgroups of a test's interactions: by item popularity, user activity and time from the cut."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...common.arrays import BoolArray, IndexArray
from ...models.recommender.ground_truth import GroundTruth
from ...splits.interactions import SECONDS_PER_DAY

ITEM_GROUPS = ("head", "middle", "tail")
USER_GROUPS = ("low", "medium", "high")
TAIL_GROUP = ITEM_GROUPS.index("tail")
TIME_BIN_COUNT = 4


@dataclass(frozen=True, eq=False)
class Subgroup:
    """One group of one partition of a test."""

    attribute: str
    label: str
    index: int
    is_member: BoolArray
    """Of shape (n_interactions,)."""


def compute_item_terciles(degrees: IndexArray) -> IndexArray:
    """Return each item's index in `ITEM_GROUPS`. Each group has about a third of `degrees`' sum."""
    return _compute_terciles(-degrees, degrees)


def compute_user_terciles(degrees: IndexArray) -> IndexArray:
    """Return each user's index in `USER_GROUPS`. Each has about a third of the trained users."""
    return _compute_terciles(degrees, np.minimum(degrees, 1))


def list_degree_groups(
    truth: GroundTruth, item_terciles: IndexArray, user_terciles: IndexArray
) -> Iterator[Subgroup]:
    """Yield the popularity and activity groups. Cold items and users are in the lowest ones."""
    item_groups = np.where(truth.items >= 0, item_terciles[truth.items], TAIL_GROUP)
    user_groups = np.where(truth.users >= 0, user_terciles[truth.users], 0)
    for index, label in enumerate(ITEM_GROUPS):
        yield Subgroup("item popularity", label, index, item_groups == index)
    for index, label in enumerate(USER_GROUPS):
        yield Subgroup("user activity", label, index, user_groups == index)


def list_time_groups(truth: GroundTruth, future: GroundTruth, cut: float) -> Iterator[Subgroup]:
    """Yield the time quartiles of `future`, or for another test, all of each quartile's users."""
    days = (future.interactions["time"].to_numpy() - cut) / SECONDS_PER_DAY
    quantiles = np.arange(1, TIME_BIN_COUNT + 1) / TIME_BIN_COUNT
    ends = np.unique(np.quantile(days, quantiles, method="lower"))
    bins = np.searchsorted(ends, days)
    for index, (start, end) in enumerate(zip([0, *ends[:-1]], ends, strict=True)):
        is_member = bins == index
        if truth is not future:
            user_ids = future.user_ids[np.unique(future.local_users[is_member])]
            is_member = truth.user_ids.isin(user_ids)[truth.local_users]
        yield Subgroup("time from cut", f"{start:.4g} to {end:.4g} days", index, is_member)


def _compute_terciles(keys: IndexArray, weights: IndexArray) -> IndexArray:
    """Return 0, 1 or 2 by the fraction of the weight on smaller keys. Ties stay together."""
    _, levels = np.unique(keys, return_inverse=True)
    level_weights = np.bincount(levels, weights).astype(np.int64)
    lower_weights = level_weights.cumsum() - level_weights
    return np.minimum(3 * lower_weights // level_weights.sum(), 2)[levels]
