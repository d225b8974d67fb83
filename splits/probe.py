"""A probe that ranks the rarest training items first.

It uses no information about users, so it should score below a random ranking. If it scores above,
a low training degree predicts held-out interactions, and any method that favours rare items gains.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..common.arrays import BoolArray, IndexArray
from .interactions import count_degrees, get_codes, select_rows

CUTOFF = 20


class ProbeScore(NamedTuple):
    recall: float
    chance: float
    """The expected recall of a random ranking."""
    standard_error: float
    """The standard error of `recall - chance`, over users."""


class RarestFirstProbe:
    """Computes the expected Recall@20 over all orders of the items that have equal degrees.

    Args:
        seen: The training interactions, then any validation interactions, all distinct.
        is_candidate: The mask of the items to rank, of shape (n_items,).
    """

    def __init__(self, seen: Sequence[pd.DataFrame], is_candidate: BoolArray) -> None:
        self.degrees = count_degrees(seen[0], "item")
        is_candidate = is_candidate & (self.degrees > 0)
        self.candidate_degrees = np.sort(self.degrees[is_candidate])
        self.stride = self.degrees.max() + 1
        seen = [select_rows(frame, is_candidate[get_codes(frame, "item")]) for frame in seen]
        self.seen_keys = np.sort(np.concatenate([self._compute_keys(frame) for frame in seen]))

    def score_test(self, test: pd.DataFrame) -> ProbeScore:
        """Score the interactions of `test`, whose items must be candidates."""
        item_degrees = self.degrees[get_codes(test, "item")]
        user_keys = self._compute_keys(test) - item_degrees

        def count_unseen_below(bounds: IndexArray | int) -> IndexArray:
            first, last = np.searchsorted(self.seen_keys, [user_keys, user_keys + bounds])
            return np.searchsorted(self.candidate_degrees, bounds) - (last - first)

        rarer_count = count_unseen_below(item_degrees)
        tie_count = (count_unseen_below(item_degrees + 1) - rarer_count).clip(min=1)
        probabilities = {
            "recall": (CUTOFF - rarer_count) / tie_count,
            "chance": CUTOFF / count_unseen_below(self.stride).clip(min=1),
        }
        by_user = pd.DataFrame(probabilities).clip(0, 1).groupby(user_keys).mean()
        recall, chance = by_user["recall"], by_user["chance"]
        return ProbeScore(recall.mean(), chance.mean(), (recall - chance).sem())

    def _compute_keys(self, interactions: pd.DataFrame) -> IndexArray:
        """Return keys that sort by user, and then by the item's degree."""
        users = get_codes(interactions, "user").astype(np.int64)
        return users * self.stride + self.degrees[get_codes(interactions, "item")]
