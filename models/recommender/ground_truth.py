"""Held-out interactions and exclusion masks, in the indices of a trained model."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ...common.arrays import BoolArray, FloatArray, IndexArray
from ...metrics.base import RankedTest
from ...splits.indexing import IdIndex
from ..backends.top_k import find_ranks
from ..ranking import ExclusionMask, Ranking


def encode_warm_pairs(pairs: pd.DataFrame, id_index: IdIndex) -> tuple[IndexArray, IndexArray]:
    """Return the user and item indices of the `pairs` whose ids are both in `id_index`."""
    users, items = id_index.encode_pairs(pairs)
    is_warm = (users >= 0) & (items >= 0)
    return users[is_warm], items[is_warm]


def build_exclusion_mask(
    id_index: IdIndex, seen: pd.DataFrame, candidates: pd.Index | None
) -> ExclusionMask:
    """Return the mask of the `seen` pairs and of the items that are not among the `candidates`."""
    users, items = encode_warm_pairs(seen, id_index)
    shape = len(id_index.user_ids), len(id_index.item_ids)
    is_excluded = (
        np.zeros(shape[1], bool) if candidates is None else ~id_index.item_ids.isin(candidates)
    )
    return ExclusionMask(csr_array((np.ones(len(users), bool), (users, items)), shape), is_excluded)


class GroundTruth:
    """The interactions of a test or validation set. A cold interaction counts as a miss.

    Args:
        interactions: A frame with categorical `user` and `item` columns.
        item_degrees: The training degree of each item of `id_index`.
    """

    def __init__(
        self, interactions: pd.DataFrame, id_index: IdIndex, item_degrees: IndexArray
    ) -> None:
        self.interactions = interactions
        self.users, self.items = id_index.encode_pairs(interactions)
        self.is_warm: BoolArray = (self.users >= 0) & (self.items >= 0)
        self.item_degrees: IndexArray = np.where(self.items >= 0, item_degrees[self.items], 0)
        column = interactions["user"].cat
        codes = column.codes.to_numpy()
        is_present = np.bincount(codes, minlength=len(column.categories)) > 0
        self.user_ids = column.categories[is_present].rename("user")
        self.local_users: IndexArray = (is_present.cumsum() - 1)[codes]
        """Each interaction's index into `user_ids`."""
        self.distinct_users = np.empty(len(self.user_ids), np.int64)
        """The model's index of each of `user_ids`, or -1 for a cold user."""
        self.distinct_users[self.local_users] = self.users

    def rank_interactions(
        self, ranking: Ranking, cutoff: int, inverse_propensities: FloatArray | None = None
    ) -> RankedTest:
        """Return the rank of each interaction in its user's list, as the input of a metric."""
        ranks = find_ranks(ranking.lists, np.where(self.is_warm, self.users, -1), self.items)
        ranks = np.minimum(ranks, cutoff + 1)
        return RankedTest(self.local_users, ranks, self.item_degrees, cutoff, inverse_propensities)
