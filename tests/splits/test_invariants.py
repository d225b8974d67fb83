from dataclasses import replace

import pandas as pd
import pytest

from shiftrec.common.errors import ShiftrecError
from shiftrec.splits import make_split


def append_rows(frame, rows):
    return pd.concat([frame, rows], ignore_index=True)


CHANGES_BY_MESSAGE = {
    "train has 1 duplicate": lambda s: {"train": append_rows(s.train, s.train[:1])},
    "train and test_iid overlap in 2": lambda s: {"train": append_rows(s.train, s.test_iid[:2])},
    "valid_iid and test_iid overlap": lambda s: {"valid_iid": s.pool_iid},
    "differ in their users": lambda s: {"test_ood": s.test_ood[1:]},
    "no training interaction": lambda s: {
        "test_ood": append_rows(s.test_ood, s.test_ood[:1].assign(item="?"))
    },
    "not candidates": lambda s: {"candidates": pd.Index(["i000"])},
    "without a user": lambda s: {"train": append_rows(s.train, s.train[:1].assign(user=None))},
    "test_iid is empty": lambda s: {"test_iid": s.test_iid[:0]},
    "temporal split needs pool_ood": lambda s: {"refits": True},
}


@pytest.mark.parametrize("message", CHANGES_BY_MESSAGE)
def test_split_raises_when_invariant_is_violated(small_split, message):
    with pytest.raises(ShiftrecError, match=message):
        replace(small_split, **CHANGES_BY_MESSAGE[message](small_split))


@pytest.mark.parametrize(
    ("shift", "message"), [("temporal", "cut does not separate"), ("temporal-user", "later than")]
)
def test_temporal_split_raises_when_training_follows_test(small_dataset, shift, message):
    split = make_split(small_dataset, shift)
    with pytest.raises(ShiftrecError, match=message):
        replace(split, train=split.train.assign(time=split.train["time"] + 1e7))
