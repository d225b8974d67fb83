"""Procedures that hold out in-distribution interactions, which the shifts share."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ...common.arrays import BoolArray, IndexArray
from ...common.errors import ShiftrecError
from ..interactions import (
    PAIR_COLUMNS,
    count_degrees,
    get_codes,
    get_ids,
    select_rows,
    select_warm_interactions,
)
from ..partitions import TEST_FRACTION, VALIDATION_FRACTION, Partitions
from ..sampling import HashSampler, rank_within_groups, scale_counts, select_smallest_keys


def hold_out_per_user(interactions: pd.DataFrame, sampler: HashSampler) -> Partitions:
    """Hold out a random 20% of each user's interactions as `pool_iid`, and 10% as `valid_iid`.

    Args:
        interactions: Rows of the `dataset.log` that `Shift.partition_dataset` received.
        sampler: The sampler that it received.
    """
    _require_common_categories(interactions)
    users, degrees = get_codes(interactions, "user"), count_degrees(interactions, "user")
    ranks = rank_within_groups(users, sampler.compute_sort_keys(interactions, "pools"))
    test_counts = scale_counts(TEST_FRACTION, degrees)
    held_counts = test_counts + scale_counts(VALIDATION_FRACTION, degrees)
    return select_partitions(interactions, ranks < held_counts[users], ranks < test_counts[users])


def hold_out_control(
    remaining: pd.DataFrame, pool_ood: pd.DataFrame, sampler: HashSampler
) -> Partitions:
    """Complete an OOD pool with training, validation and an IID pool from the same users.

    A user's IID pool is as large as their warm OOD pool, up to 2/9 of their remaining
    interactions. Validation is as large again, up to a third for both together. Every item of
    `remaining` keeps a training interaction.

    Args:
        remaining: The rows of `dataset.log` to divide into `train`, `valid_iid` and `pool_iid`.
        pool_ood: The rows of `dataset.log` that the shift holds out.
        sampler: The sampler that `Shift.partition_dataset` received.
    """
    _require_common_categories(remaining, pool_ood)
    max_counts = count_degrees(remaining, "user") // 3
    ood_counts = count_degrees(select_warm_interactions(pool_ood, remaining), "user")
    test_counts = np.minimum(scale_counts(2 / 3, max_counts), ood_counts)
    validation_counts = np.minimum(test_counts, max_counts - test_counts)
    is_held, is_test = draw_control_masks(remaining, test_counts, validation_counts, sampler)
    is_held = ensure_item_coverage(remaining, is_held, sampler)
    return replace(select_partitions(remaining, is_held, is_test), pool_ood=pool_ood)


def hold_out_globally(
    interactions: pd.DataFrame,
    sampler: HashSampler,
    validation_fraction: float,
    test_fraction: float,
) -> Partitions:
    """Hold out random fractions regardless of user. Every item keeps a training interaction."""
    sort_keys = sampler.compute_sort_keys(interactions, "pools")
    is_held = select_smallest_keys(sort_keys, validation_fraction + test_fraction)
    is_held = ensure_item_coverage(interactions, is_held, sampler)
    return select_partitions(interactions, is_held, select_smallest_keys(sort_keys, test_fraction))


def draw_validation_mask(
    train: pd.DataFrame, user_totals: IndexArray, sampler: HashSampler
) -> BoolArray:
    """Return the mask of 10% of `user_totals` per user, leaving each a training interaction."""
    sizes = scale_counts(VALIDATION_FRACTION, user_totals)
    sizes = np.minimum(sizes, count_degrees(train, "user") - 1)
    return sampler.sample_per_user(train, sizes, "validation pool")


def separate_validation(
    train: pd.DataFrame, sampler: HashSampler, published_test: pd.DataFrame | None = None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return `train` divided into training and validation, for data without a validation file.

    Validation is 10% of each user's interactions, and every item keeps a training interaction.

    Args:
        published_test: A test pool that also counts towards each user's interactions. With it,
            items are not protected, so that the result is distributed as in `hold_out_per_user`.
    """
    user_totals = count_degrees(train, "user")
    if published_test is not None:
        user_totals += count_degrees(published_test, "user")
    is_held = draw_validation_mask(train, user_totals, sampler)
    if published_test is None:
        is_held = ensure_item_coverage(train, is_held, sampler)
    return select_rows(train, ~is_held), select_rows(train, is_held)


def draw_control_masks(
    interactions: pd.DataFrame,
    test_counts: IndexArray,
    validation_counts: IndexArray,
    sampler: HashSampler,
) -> tuple[BoolArray, BoolArray]:
    """Return the masks of all held-out interactions and of the test's, given counts per user."""
    is_test = sampler.sample_per_user(interactions, test_counts, "control test")
    is_held = is_test.copy()
    is_held[~is_test] = sampler.sample_per_user(
        select_rows(interactions, ~is_test), validation_counts, "control validation"
    )
    return is_held, is_test


def ensure_item_coverage(
    interactions: pd.DataFrame, is_held: BoolArray, sampler: HashSampler
) -> BoolArray:
    """Return `is_held` without one random interaction of each item that it holds out entirely."""
    train_degrees = count_degrees(select_rows(interactions, ~is_held), "item")
    is_uncovered = (train_degrees == 0)[get_codes(interactions, "item")]
    uncovered, is_held = select_rows(interactions, is_uncovered), is_held.copy()
    sort_keys = sampler.compute_sort_keys(uncovered, "spared")
    is_held[is_uncovered] = rank_within_groups(get_codes(uncovered, "item"), sort_keys) > 0
    return is_held


def select_partitions(
    interactions: pd.DataFrame, is_held: BoolArray, is_test: BoolArray
) -> Partitions:
    """Return training (not `is_held`), validation (`is_held` only) and the IID pool (both)."""
    return Partitions(
        select_rows(interactions, ~is_held),
        select_rows(interactions, is_held & ~is_test),
        select_rows(interactions, is_held & is_test),
    )


def _require_common_categories(*frames: pd.DataFrame) -> None:
    for column in PAIR_COLUMNS:
        if any(frame[column].dtype != "category" for frame in frames) or not all(
            get_ids(frame, column).equals(get_ids(frames[0], column)) for frame in frames
        ):
            raise ShiftrecError(
                f"The {column!r} column must keep the categorical dtype of dataset.log. "
                "Select interactions with a Boolean mask, as in dataset.log[mask]."
            )
