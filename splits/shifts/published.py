"""The popularity shifts of published papers, each with the paper's own protocol."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ...common.arrays import FloatArray, IndexArray
from ...common.citations import CAUSALDIFFREC, DCCF, DICE, MACR
from ..dataset import Dataset
from ..interactions import count_degrees, get_codes, get_times, select_rows
from ..partitions import TEST_FRACTION, VALIDATION_FRACTION, Partitions
from ..recency import find_latest_per_group
from ..sampling import HashSampler, rank_within_groups, select_smallest_keys
from .base import Shift, UnsupportedShift, suggest_shift
from .config import MACRConfig
from .holdout import ensure_item_coverage, hold_out_control, hold_out_globally

LONGTAIL_MAX_ITEM_DEGREE = 20
SKEW_MAX_WEIGHT = 0.9
SKEW_MIN_USER_DEGREE = 3
DICE_SAMPLE_FRACTION = 0.4
DICE_CAP_PERCENTILE = 90


class LongtailShift(Shift):
    """The rule of CausalDiffRec's released Yelp files: 20% of low-degree items' interactions."""

    citations = (CAUSALDIFFREC,)
    is_published = True

    def partition_dataset(self, dataset: Dataset, sampler: HashSampler) -> Partitions:
        log = dataset.log
        item_degrees = count_degrees(log, "item")[get_codes(log, "item")]
        is_low_degree = item_degrees <= LONGTAIL_MAX_ITEM_DEGREE
        if not is_low_degree.any():
            raise UnsupportedShift(
                f"The longtail shift tests items with at most {LONGTAIL_MAX_ITEM_DEGREE} "
                f"interactions, and {dataset.name} has none. Use {suggest_shift(dataset)}, or the "
                "uniform shift."
            )
        sort_keys = sampler.compute_sort_keys(select_rows(log, is_low_degree), "tail")
        is_ood = is_low_degree.copy()
        is_ood[is_low_degree] = select_smallest_keys(sort_keys, TEST_FRACTION)
        is_ood = ensure_item_coverage(log, is_ood, sampler)
        partitions = hold_out_globally(
            select_rows(log, ~is_ood), sampler, validation_fraction=0.125, test_fraction=0.25
        )
        return replace(partitions, pool_ood=select_rows(log, is_ood))


class UniformShift(Shift):
    """The split of CausalDiffRec's paper: equally many interactions per item, and 20% in total."""

    citations = (CAUSALDIFFREC,)
    is_published = True

    def partition_dataset(self, dataset: Dataset, sampler: HashSampler) -> Partitions:
        log = dataset.log
        items, available = get_codes(log, "item"), (count_degrees(log, "item") - 1).clip(min=0)
        quotas = np.minimum(available, find_closest_cap(available, TEST_FRACTION * len(log)))
        ranks = rank_within_groups(items, sampler.compute_sort_keys(log, "uniform"))
        is_ood = ranks < quotas[items]
        remaining = select_rows(log, ~is_ood)
        partitions = hold_out_globally(remaining, sampler, VALIDATION_FRACTION, TEST_FRACTION)
        return replace(partitions, pool_ood=select_rows(log, is_ood))


class SkewShift(Shift):
    """DCCF's SKEW split: each user's OOD pool and validation, sampled by inverse popularity."""

    citations = (DCCF,)
    is_published = True

    def partition_dataset(self, dataset: Dataset, sampler: HashSampler) -> Partitions:
        log = dataset.log
        weights = compute_skew_weights(count_degrees(log, "item"))
        user_degrees = count_degrees(log, "user")
        is_eligible = user_degrees >= SKEW_MIN_USER_DEGREE
        test_counts = np.maximum(1, user_degrees // 5) * is_eligible
        validation_counts = np.maximum(1, (user_degrees - test_counts) // 8) * is_eligible
        is_test = sampler.sample_per_user(log, test_counts, "skew test", weights)
        pool_ood, remaining = select_rows(log, is_test), select_rows(log, ~is_test)
        is_validation = sampler.sample_per_user(
            remaining, validation_counts, "skew validation", weights
        )
        partitions = hold_out_control(select_rows(remaining, ~is_validation), pool_ood, sampler)
        return replace(partitions, valid_ood=select_rows(remaining, is_validation))


class MACRShift(Shift):
    """MACR's split: equally many interactions per item, the latest ones if there are times."""

    Config = MACRConfig
    config: MACRConfig
    citations = (MACR,)
    is_published = True

    def partition_dataset(self, dataset: Dataset, sampler: HashSampler) -> Partitions:
        per_item = self.config.per_item
        remaining, pool_ood = _hold_out_per_item(dataset.log, per_item, sampler)
        remaining, valid_ood = _hold_out_per_item(remaining, max(1, per_item // 2), sampler)
        return replace(hold_out_control(remaining, pool_ood, sampler), valid_ood=valid_ood)


class DICEShift(Shift):
    """DICE's split: a 40% sample by capped inverse popularity, divided 1:1:2."""

    citations = (DICE,)
    is_published = True

    def partition_dataset(self, dataset: Dataset, sampler: HashSampler) -> Partitions:
        log = dataset.log
        weights = compute_dice_weights(count_degrees(log, "item"))
        sort_keys = sampler.compute_sort_keys(log, "dice", weights)
        is_sampled = select_smallest_keys(sort_keys, DICE_SAMPLE_FRACTION)
        sort_keys = sampler.compute_sort_keys(select_rows(log, is_sampled), "dice parts")
        is_test, is_held = is_sampled.copy(), is_sampled.copy()
        is_test[is_sampled] = select_smallest_keys(sort_keys, 0.5)
        is_held[is_sampled] = select_smallest_keys(sort_keys, 0.75)
        is_held = ensure_item_coverage(log, is_held, sampler)
        pool_ood = select_rows(log, is_held & is_test)
        partitions = hold_out_control(select_rows(log, ~is_held), pool_ood, sampler)
        return replace(partitions, valid_ood=select_rows(log, is_held & ~is_test))


def find_closest_cap(counts: IndexArray, total: float) -> int:
    """Return the cap, at least 1, that brings the sum of the capped `counts` closest to `total`."""
    exceeding_counts = len(counts) - np.bincount(counts).cumsum()
    return int(np.abs(exceeding_counts.cumsum() - total).argmin()) + 1


def compute_skew_weights(item_degrees: IndexArray) -> FloatArray:
    """Return min(0.9, d_min / (d - d_min)) for each item degree d."""
    min_degree = item_degrees[item_degrees > 0].min()
    return np.minimum(SKEW_MAX_WEIGHT, min_degree / (item_degrees - min_degree).clip(min=1))


def compute_dice_weights(item_degrees: IndexArray) -> FloatArray:
    """Return the inverse degrees, capped at the 90th percentile of their distinct values."""
    cap = np.percentile(1 / np.unique(item_degrees[item_degrees > 0]), DICE_CAP_PERCENTILE)
    return np.minimum(cap, 1 / item_degrees.clip(min=1))


def _hold_out_per_item(
    interactions: pd.DataFrame, per_item: int, sampler: HashSampler
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the remaining and the held-out interactions. At most 90% of an item's are held out."""
    quotas = np.minimum(per_item, count_degrees(interactions, "item") * 9 // 10)
    if get_times(interactions) is None:
        items = get_codes(interactions, "item")
        ranks = rank_within_groups(items, sampler.compute_sort_keys(interactions, "macr"))
        is_held = ranks < quotas[items]
    else:
        is_held = find_latest_per_group(interactions, "item", quotas, sampler)
    return select_rows(interactions, ~is_held), select_rows(interactions, is_held)
