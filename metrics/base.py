"""The base classes of metrics, and their inputs."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ..common.arrays import BoolArray, FloatArray, IndexArray, make_read_only
from ..common.records import MetricKind


class _ReadOnlyArrays:
    """All metrics receive the same object, so none may write to its arrays."""

    def __post_init__(self) -> None:
        for name, value in list(vars(self).items()):
            if isinstance(value, np.ndarray):
                vars(self)[name] = make_read_only(value)


@dataclass(frozen=True, eq=False)
class RankedTest(_ReadOnlyArrays):
    """The interactions of a test, each with its rank in its user's list.

    All fields but `cutoff` have shape (n_interactions,).
    """

    users: IndexArray
    """The index of the interaction's user, from 0 to n_users - 1."""
    ranks: IndexArray
    """The 1-based rank of the item. It is `cutoff + 1` if the item is not in the top list."""
    item_degrees: IndexArray
    """The item's number of training interactions, which is 0 for a cold item."""
    cutoff: int
    inverse_propensities: FloatArray | None = None
    """Available for IID tests only."""

    @cached_property
    def is_hit(self) -> BoolArray:
        return make_read_only(self.ranks <= self.cutoff)

    @cached_property
    def relevant_counts(self) -> IndexArray:
        """Each user's number of test interactions, of shape (n_users,)."""
        return make_read_only(np.bincount(self.users))

    @cached_property
    def hit_indices(self) -> IndexArray:
        """The indices of the hits, sorted by user and then by rank, of shape (n_hits,)."""
        indices = np.flatnonzero(self.is_hit)
        order = np.argsort(self.users[indices] * self.cutoff + self.ranks[indices])
        return make_read_only(indices[order])

    @property
    def hit_ranks(self) -> IndexArray:
        """The rank of each hit, of shape (n_hits,)."""
        return self.ranks[self.hit_indices]

    @property
    def cumulative_hit_counts(self) -> IndexArray:
        """For each hit, its user's number of hits up to and including it, of shape (n_hits,)."""
        users = self.users[self.hit_indices]
        return np.arange(1, len(users) + 1) - np.searchsorted(users, users)

    def sum_hits(self, gains: FloatArray | None = None) -> FloatArray:
        """Return each user's sum of `gains`, of shape (n_hits,), or by default the hit count."""
        users = self.users[self.hit_indices]
        return np.bincount(users, gains, len(self.relevant_counts)).astype(float)

    def compute_weighted_recall(self, weights: FloatArray | BoolArray) -> FloatArray:
        """Return each user's fraction of the total weight that is on hits.

        Args:
            weights: The weight of each test interaction, of shape (n_interactions,).
        Returns:
            An array of shape (n_users,), with NaN for a user whose weights are all 0.
        """
        totals = np.bincount(self.users, weights)
        return np.bincount(self.users, weights * self.is_hit) / np.where(totals > 0, totals, np.nan)


@dataclass(frozen=True, eq=False)
class TopLists(_ReadOnlyArrays):
    """The top lists of a test's users, with the properties of all items."""

    items: NDArray[np.int32]
    """Item indices of shape (n_users, cutoff). A short list is padded with -1."""
    item_degrees: IndexArray
    """Each item's number of training interactions, of shape (n_items,)."""
    is_tail: BoolArray
    """Whether the item is among the rarest that have a third of the training interactions."""
    is_candidate: BoolArray
    """Whether the split allows the item to be recommended."""

    @cached_property
    def is_filled(self) -> BoolArray:
        """Whether each position of `items` holds an item."""
        return make_read_only(self.items >= 0)

    @cached_property
    def candidate_counts(self) -> IndexArray:
        """The number of lists that contain each candidate item, of shape (n_candidates,)."""
        counts = np.bincount(self.items[self.is_filled], minlength=len(self.item_degrees))
        return make_read_only(counts[self.is_candidate])

    def average_item_values(self, item_values: ArrayLike) -> FloatArray:
        """Return the mean of `item_values`, of shape (n_items,), over each user's list.

        The result has shape (n_users,), with NaN for an empty list.
        """
        lengths = np.where(self.is_filled[:, 0], self.is_filled.sum(axis=1), np.nan)
        return np.where(self.is_filled, np.asarray(item_values)[self.items], 0).sum(1) / lengths


class Metric:
    """The common base of the three kinds of metric. A metric has no constructor arguments."""

    kind: ClassVar[MetricKind]


class AccuracyMetric(Metric):
    """A per-user metric of the test items' ranks, for which higher is better.

    It has a drop, and can rank models and select checkpoints.
    """

    kind: ClassVar[MetricKind] = "accuracy"

    def is_applicable(self, test: RankedTest) -> bool:
        """Return whether the metric is computed for `test`."""
        return True

    def compute_values(self, test: RankedTest) -> FloatArray:
        """Return a finite value for each user, of shape (n_users,)."""
        raise NotImplementedError(f"{type(self).__name__} must define compute_values().")

    def compute_checked_values(self, test: RankedTest) -> FloatArray:
        """Return `compute_values(test)`, or raise `ValueError` if it breaks its contract."""
        values = np.asarray(self.compute_values(test), float)
        if values.shape != test.relevant_counts.shape or not np.isfinite(values).all():
            raise ValueError(
                f"{type(self).__name__}.compute_values returned shape {values.shape} with "
                f"{np.sum(~np.isfinite(values))} non-finite value(s); expected one finite value "
                f"for each of the {len(test.relevant_counts)} users."
            )
        return values


class ListMetric(Metric):
    """A metric of the recommended items, which ignores the test items and so has no drop."""

    kind = "list"

    def compute_values(self, lists: TopLists) -> FloatArray | float:
        """Return one value for all the lists, or shape (n_users,) with NaN where undefined."""
        raise NotImplementedError(f"{type(self).__name__} must define compute_values().")


class ExposureMetric(Metric):
    """A metric of the order of each user's randomly exposed items."""

    kind = "debiased"
    cutoff: ClassVar[int | None] = None
    """The cut-off in the metric's stored name. It is independent of the study's cut-offs."""

    def compute_values(self, pairs: pd.DataFrame) -> pd.Series:
        """Return a value for each user, indexed by user, with NaN where it is undefined.

        Args:
            pairs: The columns `user`, `relevant` and `score`, sorted by user and then by rank.
                Each user has at least one relevant pair.
        """
        raise NotImplementedError(f"{type(self).__name__} must define compute_values().")
