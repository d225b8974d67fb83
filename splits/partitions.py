"""The partitions that a shift produces, from which `make_split` draws the matched tests."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from .dataset import SideInformation

TEST_FRACTION = 0.2
VALIDATION_FRACTION = 0.1
HELD_OUT_NAMES = ("valid_iid", "valid_ood", "pool_iid", "pool_ood")

Frames = Mapping[str, pd.DataFrame]
"""Frames of interactions by partition name."""


@dataclass(frozen=True, eq=False)
class Partitions:
    """The result of `Shift.partition_dataset`.

    Each frame has the columns `user`, `item` and, optionally, `time`. Training, validation and the
    test pools must be pairwise disjoint. The two pools may overlap, and so may the two validations.
    """

    train: pd.DataFrame
    valid_iid: pd.DataFrame
    pool_iid: pd.DataFrame
    """The held-out interactions that the IID test is drawn from."""
    pool_ood: pd.DataFrame | None = None
    """The held-out interactions that the OOD test is drawn from."""
    valid_ood: pd.DataFrame | None = None
    exposed: pd.DataFrame | None = None
    """`user`, `item`, `relevant`: the randomly exposed pairs that are held out for testing."""
    bursts: pd.DataFrame | None = None
    """The pool interactions that may be matched, with the start of their burst as `time`."""
    candidates: pd.Index | None = None
    """The ids of the items to rank, if not all."""
    cut: float | None = None
    """The time that separates `train` from `pool_ood`, if it is the same for all users."""
    refits: bool = False
    """Whether OOD validation is the latest tenth of `train`, so that selection ends in a refit."""
    iid_test_known: bool = True
    may_stay_unmatched: bool = False
    """Whether the pools are scored without a drop if no user can be matched."""
    side: SideInformation | None = None
    """The side information, if the shift restricts it."""
    counts: Mapping[str, int] = field(default_factory=dict)
    """Counts to add to `Split.counts`, such as those of removed interactions."""

    @property
    def frames(self) -> dict[str, pd.DataFrame]:
        """The frames that are not None, by name."""
        names = ("train", *HELD_OUT_NAMES, "exposed", "bursts")
        return {name: frame for name in names if (frame := getattr(self, name)) is not None}
