"""Numba kernels that build and search top-k lists, and the hash that breaks ties in them."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ...common.arrays import BoolArray, IndexArray

CHUNK_SIZE = 64
HASH_INCREMENT, HASH_MULTIPLIERS = 0x9E3779B97F4A7C15, (0xBF58476D1CE4E5B9, 0x94D049BB133111EB)
"""The constants of SplitMix64."""


@njit(cache=True, nogil=True)
def hash_pair(seed: int, user: int, item: int) -> np.uint64:
    """Return a hash that orders equal scores independently of the test labels."""
    state = np.uint64(0)
    for word in (np.uint64(seed), np.uint64(user), np.uint64(item)):
        state += word + np.uint64(HASH_INCREMENT)
        state = (state ^ (state >> np.uint64(30))) * np.uint64(HASH_MULTIPLIERS[0])
        state = (state ^ (state >> np.uint64(27))) * np.uint64(HASH_MULTIPLIERS[1])
        state ^= state >> np.uint64(31)
    return state


@njit(cache=True, nogil=True)
def compute_tie_breakers(seed: int, users: IndexArray, items: IndexArray) -> NDArray[np.uint64]:
    """Return `hash_pair` of each (user, item) pair. Among equal scores, the highest ranks first."""
    return np.array([hash_pair(seed, users[pair], items[pair]) for pair in range(len(users))])


@njit(cache=True, nogil=True)
def _has_tie_priority(seed: int, user: int, item: int, other_item: int) -> bool:
    return bool(other_item < 0 or hash_pair(seed, user, item) > hash_pair(seed, user, other_item))


@njit(cache=True, nogil=True)
def _is_chunk_below(scores: NDArray[np.floating], start: int, threshold: np.floating) -> bool:
    # Counting, with no early exit, compiles to vector instructions. NaN is never below.
    count = np.int32(0)
    for index in range(CHUNK_SIZE):
        count = np.int32(count + np.int32(scores[np.uint64(start + index)] < threshold))
    return bool(count == CHUNK_SIZE)


@njit(cache=True, nogil=True)
def merge_top_items(
    tile: NDArray[np.floating],
    first_item: int,
    users: IndexArray,
    seen_offsets: NDArray[np.integer],
    seen_items: NDArray[np.integer],
    excluded_items: BoolArray,
    seed: int,
    top_items: NDArray[np.int32],
    top_scores: NDArray[np.floating],
) -> bool:
    """Merge a tile of scores into the users' top-k lists, in place.

    Args:
        tile: The scores of `users` for the items from `first_item` on.
        seen_offsets, seen_items: The pairs to omit, in CSR format with sorted rows.
        top_items, top_scores: Shape (len(users), k). An empty slot has a negative item and -inf.

    Returns:
        False if a score is NaN.
    """
    width, last = tile.shape[1], top_items.shape[1] - 1
    for row, user in enumerate(users):
        row_scores, items, scores = tile[row], top_items[row], top_scores[row]
        seen, seen_end, threshold = seen_offsets[user], seen_offsets[user + 1], scores[last]
        for start in range(0, width, CHUNK_SIZE):
            if start + CHUNK_SIZE <= width and _is_chunk_below(row_scores, start, threshold):
                continue
            for column in range(start, min(start + CHUNK_SIZE, width)):
                score, item = row_scores[np.uint64(column)], first_item + column
                if score < threshold:
                    continue
                if np.isnan(score):
                    return False
                while seen < seen_end and seen_items[seen] < item:
                    seen += 1
                if excluded_items[item] or (seen < seen_end and seen_items[seen] == item):
                    continue
                slot = last + 1
                while slot and (
                    score > scores[slot - 1]
                    or (
                        score == scores[slot - 1]
                        and _has_tie_priority(seed, user, item, items[slot - 1])
                    )
                ):
                    slot -= 1
                    if slot < last:
                        scores[slot + 1], items[slot + 1] = scores[slot], items[slot]
                if slot <= last:
                    scores[slot], items[slot] = score, item
                    threshold = scores[last]
    return True


@njit(cache=True, nogil=True)
def find_ranks(lists: NDArray[np.int32], users: IndexArray, items: IndexArray) -> IndexArray:
    """Return the 1-based rank of each (user, item) pair in `lists`, of shape (n_users, k).

    The rank is k + 1 if the item is not in the user's list, or if the user index is negative.
    """
    ranks = np.full(len(users), lists.shape[1] + 1)
    for pair, user in enumerate(users):
        for index in range(lists.shape[1] if user >= 0 else 0):
            if lists[user, index] == items[pair]:
                ranks[pair] = index + 1
    return ranks
