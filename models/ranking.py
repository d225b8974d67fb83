"""Top-k retrieval over all items, in blocks of users."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from multiprocessing.pool import ThreadPool
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array

from ..common.arrays import BoolArray, FloatArray, IndexArray
from ..common.progress import log_progress
from .backends.base import NO_ITEM, ScoreTile
from .backends.dispatch import get_backend
from .backends.runtime import limit_threads
from .scorers import DeviceScorer, InnerProductScorer, Scorer

MAX_BLOCK_USERS = 512
MAX_BLOCK_SCORES, MAX_DEVICE_BLOCK_SCORES = 6_000_000, 2**26
MIN_TIED_DEPTH = 10
"""In a shorter list, equal scores do not indicate a degenerate model."""

QueryPairs = tuple[IndexArray, IndexArray]
"""User indices in ascending order, and an item index for each."""


@dataclass(frozen=True, eq=False)
class Ranking:
    """The top-k lists of a model."""

    lists: NDArray[np.int32]
    """Shape (n_users, depth). Row u has user u's items from best to worst, padded with NO_ITEM."""
    query_scores: NDArray[np.floating]
    """The score of each query pair."""
    tied_fraction: float = 0.0
    """The fraction of the ranked users whose full list has only one distinct score."""


@dataclass(frozen=True, eq=False)
class ExclusionMask:
    """The (user, item) pairs that are never recommended."""

    seen: csr_array
    """The known interactions, of shape (n_users, n_items)."""
    excluded_items: BoolArray
    """True for the items that are not candidates, of shape (n_items,)."""

    @cached_property
    def sorted_seen(self) -> csr_array:
        return self.seen.sorted_indices()

    def count_candidates(self) -> IndexArray:
        """Return the number of items that each user can be recommended, of shape (n_users,)."""
        is_candidate = (~self.excluded_items).astype(np.int64)
        return is_candidate.sum() - self.seen @ is_candidate


class _RankedBlock(NamedTuple):
    users: IndexArray
    items: NDArray[np.int32]
    scores: NDArray[np.floating]


@dataclass(frozen=True, eq=False)
class Ranker:
    """Retrieves the `depth` highest-scored items outside `mask`, and breaks ties by `seed`.

    Its methods raise `FloatingPointError` if a score is NaN, or a list has several of +inf.
    """

    mask: ExclusionMask
    depth: int
    seed: int
    threads: int

    def rank_items(
        self, scorer: Scorer, users: IndexArray, query_pairs: QueryPairs | None = None
    ) -> Ranking:
        """Return the lists of `users`, and the scores of `query_pairs`.

        Args:
            users: Distinct user indices in ascending order. Other users get empty lists.
            query_pairs: Pairs of these users and any items, including masked ones.
        """
        lists = np.full((self.mask.seen.shape[0], self.depth), NO_ITEM, np.int32)
        query_pairs = query_pairs or (users[:0], users[:0])
        query_scores, tied_count = np.zeros(len(query_pairs[0])), 0
        for block, items, scores in self._rank_blocks(scorer, users, query_pairs, query_scores):
            lists[block] = items
            tied_count += np.sum((scores[:, 0] == scores[:, -1]) & (items[:, -1] != NO_ITEM))
        tied_fraction = tied_count / max(len(users), 1) if self.depth >= MIN_TIED_DEPTH else 0.0
        return Ranking(lists, query_scores, tied_fraction)

    def retrieve_top_items(
        self, scorer: Scorer, users: IndexArray
    ) -> tuple[NDArray[np.int32], FloatArray]:
        """Return the item indices and the scores, both of shape (len(users), depth).

        `users` are distinct, in any order. A short list is padded with NO_ITEM.
        """
        order, shape = np.argsort(users), (len(users), self.depth)
        items, scores, sorted_users = np.empty(shape, np.int32), np.empty(shape), users[order]
        for block in self._rank_blocks(scorer, sorted_users, (users[:0], users[:0]), np.empty(0)):
            rows = order[np.searchsorted(sorted_users, block.users)]
            items[rows], scores[rows] = block.items, block.scores
        return items, scores

    def _rank_blocks(
        self, scorer: Scorer, users: IndexArray, query_pairs: QueryPairs, query_scores: FloatArray
    ) -> Iterator[_RankedBlock]:
        """Yield the ranked blocks of `users` in any order, and fill `query_scores`."""
        seen, n_items = self.mask.sorted_seen, self.mask.seen.shape[1]
        backend = get_backend(scorer.device if isinstance(scorer, DeviceScorer) else "cpu")

        def rank_block(block: IndexArray) -> _RankedBlock:
            tiles = _compute_tiles(scorer, block, n_items)
            tiles = _record_query_scores(tiles, block, query_pairs, query_scores)
            items, scores = backend.select_top_items(
                tiles, block, seen, self.mask.excluded_items, self.depth, self.seed
            )
            if np.isposinf(scores[:, 1:]).any():
                raise FloatingPointError(
                    "The model gives several items the score +inf, so their order is undefined. "
                    "Check its scorer for overflow."
                )
            return _RankedBlock(block, items, scores)

        # The blocks do not depend on the thread count, so neither do the scores.
        size = _get_block_size(scorer, n_items)
        blocks = [users[start : start + size] for start in range(0, len(users), size)]
        # On a GPU, more threads would only keep more blocks in its memory.
        thread_count = self.threads if backend.shares_memory_with_numpy else 1
        # This pool's threads are daemons, so a scorer that hangs cannot block Ctrl-C.
        with limit_threads(1), ThreadPool(thread_count) as pool:
            ranked_blocks = pool.imap_unordered(partial(_convert_exit, rank_block), blocks)
            yield from log_progress(ranked_blocks, len(blocks), "Ranking, blocks of users")


def _get_block_size(scorer: Scorer, n_items: int) -> int:
    if isinstance(scorer, InnerProductScorer):
        return MAX_BLOCK_USERS
    if isinstance(scorer, DeviceScorer):
        return max(MAX_DEVICE_BLOCK_SCORES // n_items, 1)
    return min(max(MAX_BLOCK_SCORES // n_items, 1), MAX_BLOCK_USERS)


def _convert_exit(
    rank_block: Callable[[IndexArray], _RankedBlock], block: IndexArray
) -> _RankedBlock:
    """Convert an exit to an `Exception`. `ThreadPool` forwards nothing else, and would hang."""
    try:
        return rank_block(block)
    except (SystemExit, KeyboardInterrupt) as error:
        raise RuntimeError(f"The model's scorer raised {error!r}.") from error


def _compute_tiles(scorer: Scorer, block: IndexArray, n_items: int) -> Iterable[ScoreTile]:
    tiles: Iterable[ScoreTile]
    shape: tuple[int, ...]
    if isinstance(scorer, InnerProductScorer):
        tiles, shape = scorer.iterate_tiles(block), (len(block), scorer.n_items)
    elif isinstance(scorer, DeviceScorer):
        tiles, shape = [tensor := scorer.compute_scores(block)], tuple(tensor.shape)
    else:
        tiles, shape = [array := np.asarray(scorer(block))], array.shape
    if shape != (len(block), n_items):
        raise ValueError(f"The model's scores have shape {shape}; expected {len(block), n_items}.")
    return map(_convert_to_float, tiles)


def _convert_to_float(tile: ScoreTile) -> ScoreTile:
    """Convert any type but float32 to float64, so that distinct scores do not become ties."""
    if isinstance(tile, torch.Tensor):
        return tile if tile.dtype == torch.float32 else tile.double()
    return tile if tile.dtype == np.float32 else tile.astype(float, copy=False)


def _record_query_scores(
    tiles: Iterable[ScoreTile], block: IndexArray, query_pairs: QueryPairs, out: FloatArray
) -> Iterator[ScoreTile]:
    """Yield `tiles`, and write the scores of the block's query pairs to `out`."""
    query_users, query_items = query_pairs
    queries = np.arange(*np.searchsorted(query_users, [block[0], block[-1] + 1]))
    rows, first_item = np.searchsorted(block, query_users[queries]), 0
    for tile in tiles:
        if len(queries):
            columns = query_items[queries] - first_item
            in_tile = (columns >= 0) & (columns < tile.shape[1])
            scores = tile[rows[in_tile], columns[in_tile]]
            out[queries[in_tile]] = torch.as_tensor(scores).cpu().numpy()
        first_item += tile.shape[1]
        yield tile
