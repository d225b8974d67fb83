"""The IID pool and IID validation of the temporal shifts, which depend only on the past."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ...common.arrays import FloatArray, IndexArray
from ..bursts import compute_max_gaps, label_bursts, list_matchable_interactions
from ..interactions import SECONDS_PER_DAY, count_degrees, select_rows
from ..partitions import Partitions
from ..sampling import HashSampler, scale_counts
from .config import Control
from .holdout import draw_control_masks, ensure_item_coverage, select_partitions

MIN_VALIDATION_FRACTION = 0.15
"""Of the held-out groups. A user with fewer than 6 groups contributes only to the test."""


def hold_out_temporal_control(
    past: pd.DataFrame,
    future: pd.DataFrame,
    user_cuts: FloatArray,
    control: Control,
    sampler: HashSampler,
) -> Partitions:
    """Hold out a random third of each user's past groups: 2 for the test to 1 for validation.

    The sample ignores the groups' sizes, because size can correlate with difficulty.

    Args:
        future: The OOD pool.
        user_cuts: The time at which each user's future starts, by user code.
        control: The unit of a group.
    """
    max_gaps = compute_max_gaps(past, user_cuts)
    groups = _label_groups(past, control, max_gaps)
    first_rows = select_rows(past, ~pd.Index(groups).duplicated())
    held_counts = count_degrees(first_rows, "user") // 3
    test_counts = scale_counts(2 / 3, held_counts)
    is_held, is_test = draw_control_masks(
        first_rows, test_counts, held_counts - test_counts, sampler
    )
    if (excess := is_test.sum() - (1 - MIN_VALIDATION_FRACTION) * is_held.sum()) > 0:
        sort_keys = sampler.compute_sort_keys(first_rows, "control transfer")
        is_test &= sort_keys > excess / is_test.sum()
    is_held, is_test = is_held[groups], is_test[groups]
    # Returning a larger group to training for a rare item would bias the test to popular items.
    is_in_larger_group = np.bincount(groups)[groups] > 1
    is_held = ensure_item_coverage(past, is_held, sampler) | (is_held & is_in_larger_group)
    partitions, bursts = select_partitions(past, is_held, is_test), None
    if control == "bursts":
        bursts = list_matchable_interactions(past, partitions.pool_iid, future, max_gaps)
    return replace(partitions, pool_ood=future, bursts=bursts)


def _label_groups(past: pd.DataFrame, control: Control, max_gaps: FloatArray) -> IndexArray:
    """Return each interaction's group index. Groups are numbered in order of first occurrence."""
    if control == "rows":
        return np.arange(len(past))
    if control == "days":
        past, max_gaps = past.assign(time=past["time"] // SECONDS_PER_DAY), np.zeros_like(max_gaps)
    return pd.factorize(label_bursts(past, max_gaps))[0]
