"""Bursts: sequences of one user's interactions that are close in time.

Interactions of one burst predict each other, so a burst must not span training and a test.
"""

import numpy as np
import pandas as pd

from ..common.arrays import FloatArray, IndexArray
from .interactions import compute_latest_times, count_degrees, get_codes, merge_frames, select_rows
from .sampling import argsort_within_groups

MAX_GAP_FRACTION = 0.5
"""The longest gap inside a burst, as a fraction of the user's mean gap."""


def compute_max_gaps(past: pd.DataFrame, user_cuts: FloatArray) -> FloatArray:
    """Return each user's longest gap inside a burst, in seconds, or 0 for a user not in `past`.

    The mean gap includes the interval from the last interaction to the user's cut. Without that
    interval, a history that consists of one burst would be divided at the time scale of that burst.
    """
    first_times = user_cuts.copy()
    np.minimum.at(first_times, get_codes(past, "user"), past["time"].to_numpy())
    return MAX_GAP_FRACTION * (user_cuts - first_times) / count_degrees(past, "user").clip(min=1)


def label_bursts(interactions: pd.DataFrame, max_gaps: FloatArray) -> IndexArray:
    """Return each interaction's burst index. Indices ascend by user code, and then by time."""
    users, times = get_codes(interactions, "user"), interactions["time"].to_numpy()
    order = argsort_within_groups(users, times)
    users, times = users[order], times[order]
    is_start = (np.diff(users, prepend=-1) != 0) | (np.diff(times, prepend=0) > max_gaps[users])
    bursts = np.empty(len(interactions), np.int64)
    bursts[order] = is_start.cumsum() - 1
    return bursts


def list_matchable_interactions(
    past: pd.DataFrame, pool_iid: pd.DataFrame, future: pd.DataFrame, max_gaps: FloatArray
) -> pd.DataFrame:
    """Return the interactions of both pools, each with the start of its burst as `time`.

    Interactions of `future` that continue a burst of `past` are omitted.
    """

    def assign_start_times(pool: pd.DataFrame) -> pd.DataFrame:
        return pool.assign(time=pool["time"].groupby(label_bursts(pool, max_gaps)).transform("min"))

    future, users = assign_start_times(future), get_codes(future, "user")
    is_new_burst = future["time"].to_numpy() - compute_latest_times(past)[users] > max_gaps[users]
    return merge_frames(assign_start_times(pool_iid), select_rows(future, is_new_burst))
