"""Side information that has a `time` column. A row without a time is valid at all times."""

import numpy as np
import pandas as pd

from .dataset import LINK_COLUMNS, SideInformation


def cut_side_information(
    side: SideInformation, cut: float | None = None, user_cuts: pd.Series | None = None
) -> tuple[SideInformation, dict[str, int]]:
    """Return the side information as it was before `cut`, without its `time` columns.

    Args:
        cut: A time in Unix seconds. With None, rows of all times are kept.
        user_cuts: Cuts by user id. A social link must precede the cuts of both its users.

    Returns:
        The side information, with each item's latest features, and the counts of removed rows.
    """
    frames, counts = {}, {}
    for name, frame in side.frames.items():
        if "time" not in frame:
            frames[name] = frame.reset_index(drop=True)
            continue
        cuts = np.full(len(frame), np.inf if cut is None else cut)
        if name == "social" and user_cuts is not None:
            for column in LINK_COLUMNS:
                cuts = np.fmin(cuts, user_cuts.reindex(frame[column].astype("str")).to_numpy())
        is_future = frame["time"].to_numpy() >= cuts
        if is_future.any():
            counts[f"{name}_removed_after_cut"] = int(is_future.sum())
        frame = frame[~is_future].sort_values("time", kind="stable", na_position="first")
        key_columns = ["item"] if name == "item_features" else None
        frame = frame.drop(columns="time")
        frames[name] = frame.drop_duplicates(key_columns, keep="last", ignore_index=True)
    return SideInformation(**frames), counts
