"""The temporal shifts, whose OOD pool is the future and whose training extends up to the cut."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ...common.arrays import BoolArray, FloatArray
from ...common.errors import ShiftrecError
from ..dataset import Dataset
from ..datasets.filters import list_linked_items
from ..interactions import get_ids, select_rows
from ..partitions import TEST_FRACTION, Partitions
from ..recency import compute_time_quantile, compute_user_cuts, find_latest_per_user
from ..sampling import HashSampler
from ..side_times import cut_side_information
from .base import Shift, UnsupportedShift, suggest_shift
from .config import Control, TemporalConfig, TemporalUserConfig
from .temporal_control import hold_out_temporal_control


class TemporalShift(Shift):
    """One cut in time for all users."""

    Config = TemporalConfig
    config: TemporalConfig

    def partition_dataset(self, dataset: Dataset, sampler: HashSampler) -> Partitions:
        log = _select_timed_interactions(dataset, self.config.drop_untimed)
        times, cut = log["time"].to_numpy(), self.config.cut
        if 0 < cut < 1:
            cut = compute_time_quantile(times, cut)
        if not times.min() < cut <= times.max():
            first, last = (
                f"{pd.Timestamp(time, unit='s')} ({time:.0f})"
                for time in (times.min(), times.max())
            )
            raise ShiftrecError(
                f"A cut at {cut:.0f} seconds leaves no past or no future: {dataset.name} runs from "
                f"{first} to {last} UTC. Set `cut` to a date in that range, or to a quantile such "
                "as 0.8."
            )
        user_cuts = np.full(len(get_ids(log, "user")), cut)
        partitions = _hold_out_future(
            dataset, log, times >= cut, user_cuts, cut, self.config.control, sampler
        )
        return replace(partitions, cut=cut)


class TemporalUserShift(Shift):
    """One cut per user. Training therefore contains the futures of other users."""

    Config = TemporalUserConfig
    config: TemporalUserConfig

    def partition_dataset(self, dataset: Dataset, sampler: HashSampler) -> Partitions:
        log = _select_timed_interactions(dataset, self.config.drop_untimed)
        control = self.config.control
        is_future = find_latest_per_user(log, TEST_FRACTION, control, sampler)
        user_cuts, side_cut = compute_user_cuts(log, is_future), log["time"][~is_future].max()
        return _hold_out_future(dataset, log, is_future, user_cuts, side_cut, control, sampler)


def _select_timed_interactions(dataset: Dataset, drop_untimed: bool) -> pd.DataFrame:
    log = dataset.log
    if "time" not in log or not log["time"].min() < log["time"].max():
        raise UnsupportedShift(
            f"A temporal shift needs times that differ, and {dataset.name} has none. Name its "
            f"time column in `time_column` if it has one, or use {suggest_shift(dataset)}."
        )
    has_time = log["time"].notna().to_numpy()
    if has_time.all():
        return log
    if not drop_untimed:
        raise ShiftrecError(
            f"{(~has_time).sum():,} of the {len(log):,} interactions of {dataset.name} have no "
            "time, so a temporal shift cannot assign them. Pass `drop_untimed=True` to omit them."
        )
    return select_rows(log, has_time)


def _hold_out_future(
    dataset: Dataset,
    log: pd.DataFrame,
    is_future: BoolArray,
    user_cuts: FloatArray,
    side_cut: float,
    control: Control,
    sampler: HashSampler,
) -> Partitions:
    """Partition `log` into the OOD pool and the past, and hold out the control from the past.

    Args:
        log: The interactions of `dataset` that have a time.
        user_cuts: The time at which each user's future starts, by user code.
        side_cut: The time from which side information that has no user cut is removed.
    """
    cuts_by_id = pd.Series(user_cuts, get_ids(log, "user"))
    side, counts = cut_side_information(dataset.side, side_cut, cuts_by_id)
    counts["untimed_removed"] = len(dataset.log) - len(log)
    if dataset.linked_only:
        is_linked = log["item"].isin(list_linked_items(side)).to_numpy()
        counts["removed_unlinked_at_cut"] = int((~is_linked).sum())
        log, is_future = select_rows(log, is_linked), is_future[is_linked]
    past, future = select_rows(log, ~is_future), select_rows(log, is_future)
    partitions = hold_out_temporal_control(past, future, user_cuts, control, sampler)
    return replace(partitions, refits=True, side=side, counts=counts)
