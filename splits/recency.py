"""Selection of the latest interactions: overall, per user or per item."""

import numpy as np
import pandas as pd

from ..common.arrays import BoolArray, FloatArray, IndexArray
from .bursts import compute_max_gaps, label_bursts
from .interactions import count_degrees, get_codes, get_ids
from .partitions import VALIDATION_FRACTION
from .sampling import HashSampler, rank_within_groups, scale_counts


def compute_time_quantile(times: FloatArray, quantile: float) -> float:
    """Return a cut at that quantile of `times`, but after the earliest time if possible."""
    later_times = times[times > times.min()]
    cut = np.quantile(times, quantile, method="higher")
    return float(max(cut, later_times.min()) if len(later_times) else cut)


def compute_user_cuts(interactions: pd.DataFrame, is_future: BoolArray) -> FloatArray:
    """Return the time of each user's first future interaction, or else the latest past time."""
    users, times = get_codes(interactions, "user"), interactions["time"].to_numpy()
    cuts = np.full(len(get_ids(interactions, "user")), np.inf)
    np.minimum.at(cuts, users[is_future], times[is_future])
    return np.where(np.isinf(cuts), times[~is_future].max(), cuts)


def find_latest_per_group(
    interactions: pd.DataFrame, column: str, sizes: IndexArray, sampler: HashSampler
) -> BoolArray:
    """Return the mask of each user's or item's latest `sizes` interactions, with seeded ties."""
    groups, times = get_codes(interactions, column), interactions["time"].to_numpy()
    ranks = rank_within_groups(groups, -times, sampler.compute_sort_keys(interactions, "ties"))
    return ranks < sizes[groups]


def find_latest_per_user(
    interactions: pd.DataFrame, fraction: float, control: str, sampler: HashSampler
) -> BoolArray:
    """Return the mask of the latest `fraction` of each user's interactions.

    With `control="bursts"`, the fraction is of the user's bursts. They are counted regardless of
    their sizes, because size can correlate with difficulty.
    """
    sizes = scale_counts(fraction, count_degrees(interactions, "user"))
    is_latest = find_latest_per_group(interactions, "user", sizes, sampler)
    if control != "bursts":
        return is_latest
    user_cuts = compute_user_cuts(interactions, is_latest)
    max_gaps = compute_max_gaps(interactions[~is_latest], user_cuts)
    users, bursts = get_codes(interactions, "user"), label_bursts(interactions, max_gaps)
    last_bursts = np.full(len(max_gaps), -1)
    np.maximum.at(last_bursts, users, bursts)
    burst_counts = np.diff(np.maximum.accumulate(last_bursts), prepend=-1)
    return bursts > (last_bursts - scale_counts(fraction, burst_counts))[users]


def find_latest_slice(
    train: pd.DataFrame, control: str, sampler: HashSampler, per_user: bool
) -> BoolArray:
    """Return the mask of the latest tenth of `train`, overall or per user, for OOD validation."""
    if per_user:
        return find_latest_per_user(train, VALIDATION_FRACTION, control, sampler)
    times = train["time"].to_numpy()
    return (times >= compute_time_quantile(times, 1 - VALIDATION_FRACTION)) & (times > times.min())
