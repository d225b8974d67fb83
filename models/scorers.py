"""Scorers: functions from a block of users to their scores for all items."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..common.arrays import IndexArray
from .backends.dispatch import get_backend

ScoreArray = NDArray[np.float32]
Scorer = Callable[[IndexArray], ScoreArray]
"""Maps user indices to scores of shape (n_users, n_items). It may be called by several threads."""
ITEMS_PER_TILE = 1024


def create_inner_product_scorer(users: Tensor, items: Tensor) -> Scorer:
    """Return a scorer for `users @ items.T`, on copies that later training does not change.

    Args:
        users: Shape (n_users, dim).
        items: Shape (n_items, dim).
    """
    users, items = users.detach().clone(), items.detach().clone()
    if get_backend(users.device).shares_memory_with_numpy:
        return InnerProductScorer(users.numpy(), items.numpy())
    return DeviceScorer(lambda block: users[block] @ items.T, users.device, (users, items))


class InnerProductScorer:
    """A CPU scorer whose scores can be ranked tile by tile, while they are in the cache."""

    def __init__(self, users: ScoreArray, items: ScoreArray) -> None:
        self.n_items, starts = len(items), range(0, len(items), ITEMS_PER_TILE)
        self.users = users
        self.items = [items[start : start + ITEMS_PER_TILE].T.copy() for start in starts]
        """The item embeddings, as tiles of shape (dim, up to ITEMS_PER_TILE)."""

    def __call__(self, block: IndexArray) -> ScoreArray:
        return np.hstack(list(self.iterate_tiles(block)))

    def iterate_tiles(self, block: IndexArray) -> Iterator[ScoreArray]:
        """Yield the scores of the users in `block` for consecutive ranges of items."""
        # NumPy's BLAS is up to twice as fast as torch's on AMD processors.
        users = self.users[block]
        return (users @ items for items in self.items)


@dataclass(frozen=True, eq=False)
class DeviceScorer:
    """A scorer whose scores are ranked on `device`, so that only top-k lists reach the host."""

    score_users: Callable[[Tensor], Tensor]
    """Maps user indices on `device` to scores of shape (n_users, n_items) on `device`."""
    device: torch.device
    embeddings: tuple[Tensor, Tensor] | None = None
    """The users' and the items' vectors, if the scores are their inner products."""

    def __call__(self, block: IndexArray) -> ScoreArray:
        return self.compute_scores(block).cpu().numpy()

    @torch.no_grad()
    def compute_scores(self, block: IndexArray) -> Tensor:
        """Return the scores of the users in `block`, on `device`."""
        return self.score_users(torch.tensor(block, device=self.device))
