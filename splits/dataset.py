"""A dataset as it was read, before any split.

In every frame, ids are the input's exact strings, and `time` is in Unix seconds as float64, with
NaN for a missing time. The `user` and `item` columns are categorical.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import pandas as pd

from ..common.citations import Citation

LINK_COLUMNS = ["user", "friend"]


@dataclass(frozen=True, eq=False)
class SideInformation:
    """Each frame may have a `time` column, by which the temporal shifts filter it."""

    social: pd.DataFrame | None = None
    """`user`, `friend` and, if it is known which links are noise, the Boolean `false`."""
    knowledge: pd.DataFrame | None = None
    """`head`, `relation`, `tail`."""
    item_entities: pd.DataFrame | None = None
    """`item`, `entity`. Without this frame, an item is the entity with the same id."""
    item_features: pd.DataFrame | None = None
    """`item`, then numeric, categorical and text columns, which their dtypes distinguish."""

    @property
    def frames(self) -> dict[str, pd.DataFrame]:
        """The frames that are not None, by field name."""
        return {name: frame for name, frame in vars(self).items() if frame is not None}


class ReadNote(NamedTuple):
    """A message about the input files, which is logged and included in the audit."""

    check: str
    status: Literal["note", "warning"]
    detail: str


@dataclass(frozen=True, eq=False)
class Dataset:
    """Interactions with their optional predefined split, unbiased sample and side information."""

    name: str
    log: pd.DataFrame
    """The distinct self-selected positive interactions: `user`, `item` and, optionally, `time`."""
    given: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    """The partitions of a predefined split, duplicates included, under the names `train`,
    `valid_iid`, `valid_ood`, `test_iid` and `test_ood`. A single test file is `test_iid`."""
    unbiased: pd.DataFrame | None = None
    """Randomly or fully exposed pairs: `user`, `item`, `relevant`."""
    propensities: pd.DataFrame | None = None
    """`user`, `item`, `propensity`: the exposure probability of each interaction, if known."""
    side: SideInformation = field(default_factory=SideInformation)
    counts: Mapping[str, int] = field(default_factory=dict)
    """The number of rows that were read, and the number that each filter removed."""
    citations: tuple[Citation, ...] = ()
    simulated: bool = False
    iid_test_known: bool = True
    """False if `given["test_iid"]` is a single test whose distribution was not stated."""
    linked_only: bool = False
    """Whether only the items of the knowledge graph are kept."""
    core: int | None = None
    """The k of the k-core filter that was applied to `log` and `given`."""
    outside_core: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    """The interactions that the k-core filter removed from `log` and from each frame of `given`."""
    notes: tuple[ReadNote, ...] = ()
