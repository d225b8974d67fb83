"""The shift that keeps a dataset's predefined training and test files."""

import numpy as np
import pandas as pd

from ...common.arrays import FloatArray
from ..dataset import Dataset
from ..interactions import compute_latest_times, exclude_pairs, get_codes, get_ids, get_times
from ..invariants import is_after_user_history
from ..partitions import Frames, Partitions
from ..recency import compute_user_cuts
from ..sampling import HashSampler
from ..side_times import cut_side_information
from .base import Shift, UnsupportedShift
from .holdout import hold_out_control, separate_validation
from .temporal_control import hold_out_temporal_control


class GivenShift(Shift):
    """The predefined partitions. A missing IID pool or validation is held out from training."""

    def partition_dataset(self, dataset: Dataset, sampler: HashSampler) -> Partitions:
        if "train" not in dataset.given or not {"test_iid", "test_ood"} & dataset.given.keys():
            available = f"only {', '.join(dataset.given)}" if dataset.given else "none"
            raise UnsupportedShift(
                f"The given shift needs predefined training and test files, and {dataset.name} has "
                f"{available}. State each file's role, as in "
                "`files={'test.txt': {'role': 'test_ood'}}`, or use a shift such as popularity."
            )
        frames, counts = remove_overlaps(dataset.given)
        train, valid_iid, pool_iid = (
            frames["train"],
            frames.get("valid_iid"),
            frames.get("test_iid"),
        )
        test, side, bursts = frames.get("test_ood", pool_iid), None, None
        if (user_cuts := _find_user_cuts(train, test)) is not None:
            side_cut = max(train["time"].max(), user_cuts.min())
            cuts_by_id = pd.Series(user_cuts, get_ids(train, "user"))
            side, side_counts = cut_side_information(dataset.side, side_cut, cuts_by_id)
            counts |= side_counts
        if pool_iid is None:
            if user_cuts is None:
                control = hold_out_control(train, test, sampler)
            else:
                control = hold_out_temporal_control(train, test, user_cuts, "bursts", sampler)
            pool_iid, bursts = control.pool_iid, control.bursts
            train = exclude_pairs(train, pool_iid)
        if valid_iid is None:
            train, valid_iid = separate_validation(train, sampler)
        return Partitions(
            train,
            valid_iid,
            pool_iid,
            pool_ood=frames.get("test_ood"),
            valid_ood=frames.get("valid_ood"),
            may_stay_unmatched=True,
            iid_test_known=dataset.iid_test_known,
            bursts=bursts,
            side=side,
            counts=counts,
        )


def remove_overlaps(given: Frames) -> tuple[dict[str, pd.DataFrame], dict[str, int]]:
    """Return the predefined partitions without overlaps, and the counts of removed pairs.

    A held-out pair that is also in training cannot be recommended, so it is removed. A validation
    pair that is also in a test would select on that test, so it is removed from validation. A
    validation partition that is then empty is omitted.
    """
    train = given["train"]
    tests = {name: frame for name, frame in given.items() if name.startswith("test")}
    frames, counts = {"train": train}, {}
    for name, frame in given.items():
        if name == "train":
            continue
        kept = exclude_pairs(frame, train, *(() if name in tests else tests.values()))
        if len(kept) < len(frame):
            counts[f"leaks_removed_{name}"] = len(frame) - len(kept)
        if len(kept) or name in tests:
            frames[name] = kept
    return frames, counts


def _find_user_cuts(train: pd.DataFrame, test: pd.DataFrame) -> FloatArray | None:
    """Return each user's cut by code, if the times show that `test` follows `train`."""
    train_times, test_times = get_times(train), get_times(test)
    if train_times is None or test_times is None or test.empty:
        return None
    is_strictly_later = compute_latest_times(train)[get_codes(test, "user")] < test_times
    if not (is_after_user_history(train, test) and is_strictly_later.any()):
        return None
    if train_times.max() <= test_times.min():
        return np.full(len(get_ids(train, "user")), test_times.min())
    interactions = pd.concat([train, test])
    return compute_user_cuts(interactions, np.arange(len(interactions)) >= len(train))
