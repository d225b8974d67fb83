"""Random sampling that depends only on the ids, the seed and the name of the draw.

Each interaction is hashed to a sort key, and a sample consists of the smallest keys. No sample
therefore depends on the row order, the machine or a library's random number generator.
"""

from dataclasses import dataclass
from hashlib import sha256

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.util import hash_array

from ..common.arrays import BoolArray, FloatArray, IndexArray
from .interactions import get_codes, get_ids


@dataclass(frozen=True)
class HashSampler:
    """A stateless source of random numbers. Draws with different `purpose`s are independent."""

    seed: int

    def draw_uniform(self, values: NDArray[np.integer], purpose: str) -> FloatArray:
        """Return a number in the open interval (0, 1) per value, equal for equal values."""
        salt = int.from_bytes(sha256(f"{self.seed} {purpose}".encode()).digest()[:8])
        bits = hash_array(hash_array(values.astype(np.uint64)) ^ np.uint64(salt))
        return ((bits >> np.uint64(12)) + 0.5) / 2**52

    def compute_sort_keys(
        self, interactions: pd.DataFrame, purpose: str, weights: FloatArray | None = None
    ) -> FloatArray:
        """Return a random key per interaction. The n smallest are a sample without replacement.

        Args:
            interactions: A frame with categorical `user` and `item` columns.
            purpose: The name of the draw.
            weights: Sampling weights by item code, of shape (n_items,). Without them, the keys
                are uniform in (0, 1).
        """
        pair_hashes = hash_array(hash_ids(interactions, "user")) + hash_ids(interactions, "item")
        keys = self.draw_uniform(pair_hashes, purpose)
        if weights is None:
            return keys
        return -np.log1p(-keys) / weights[get_codes(interactions, "item")]

    def sample_per_user(
        self,
        interactions: pd.DataFrame,
        sizes: IndexArray,
        purpose: str,
        weights: FloatArray | None = None,
    ) -> BoolArray:
        """Return the mask of a sample of each user's interactions, without replacement.

        Args:
            sizes: The sample size by user code, of shape (n_users,). The other arguments are
                those of `compute_sort_keys`.
        """
        users = get_codes(interactions, "user")
        keys = self.compute_sort_keys(interactions, purpose, weights)
        return rank_within_groups(users, keys) < sizes[users]


def hash_ids(interactions: pd.DataFrame, column: str) -> NDArray[np.uint64]:
    """Return the hash of each interaction's user id or item id."""
    hashes = hash_array(get_ids(interactions, column).to_numpy(object), categorize=False)
    return hashes[get_codes(interactions, column)]


def rank_within_groups(
    groups: NDArray[np.integer], keys: FloatArray, tie_breakers: FloatArray | None = None
) -> IndexArray:
    """Return each element's 0-based rank in its group, by ascending key and then tie breaker."""
    if tie_breakers is None:
        order = argsort_within_groups(groups, keys)
    else:
        order = argsort_within_groups(groups, tie_breakers)
        order = order[argsort_within_groups(groups[order], keys[order])]
    sizes = np.bincount(groups)
    ranks = np.empty(len(groups), np.int64)
    ranks[order] = np.arange(len(groups)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return ranks


def argsort_within_groups(groups: NDArray[np.integer], keys: FloatArray) -> IndexArray:
    """Return the indices that sort the elements by group, and then by key."""
    # Complex numbers sort lexicographically. On grouped input, this is much faster than lexsort.
    pairs = np.empty(len(groups), np.complex128)
    pairs.real, pairs.imag = groups, keys
    return np.argsort(pairs, kind="stable")


def select_smallest_keys(sort_keys: FloatArray, fraction: float) -> BoolArray:
    """Return the mask of the smallest `fraction` of `sort_keys`."""
    count = round(fraction * len(sort_keys))
    threshold = np.partition(sort_keys, count - 1)[count - 1] if count else -np.inf
    return sort_keys <= threshold


def scale_counts(fraction: float, counts: IndexArray) -> IndexArray:
    """Return `fraction * counts`, rounded to the nearest integer with halves rounded up."""
    return np.floor(fraction * counts + 0.5).astype(np.int64)
