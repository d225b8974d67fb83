"""The `Backend` protocol: the operations whose best implementation depends on the device."""

from collections.abc import Iterable
from typing import NamedTuple, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn.functional import embedding_bag, softplus

from ...common.arrays import BoolArray, IndexArray

NO_ITEM = -1
"""The item index that pads a top-k list."""
ScoreTile = NDArray[np.floating] | Tensor
"""The scores of a block of users for consecutive items, of shape (n_users, n_tile_items)."""
TopItems = tuple[NDArray[np.int32], NDArray[np.floating]]
"""Item indices and their scores, both of shape (n_users, k)."""


class NaNScoreError(FloatingPointError):
    """A model gave a NaN score, which has no rank."""

    def __str__(self) -> str:
        return "The model's scores contain NaN. Try a lower lr."


class CsrAdjacency(NamedTuple):
    """A sparse matrix in CSR format. Row r lists `senders[offsets[r] : offsets[r + 1]]`."""

    offsets: Tensor
    senders: Tensor
    weights: Tensor | None

    @classmethod
    def from_scipy(cls, matrix: csr_array) -> "CsrAdjacency":
        return cls(*map(torch.from_numpy, (matrix.indptr, matrix.indices, matrix.data)))

    def to_scipy(self) -> csr_array:
        """Return a square matrix that shares the memory of these CPU tensors."""
        weights = torch.ones(len(self.senders)) if self.weights is None else self.weights
        arrays = weights.numpy(), self.senders.numpy(), self.offsets.numpy()
        return csr_array(arrays, shape=(len(self.offsets) - 1,) * 2)


class PairGroups(Protocol):
    """A partition of positive pairs into consecutive groups, which share their negatives."""

    @property
    def groups(self) -> Tensor:
        """The group index of each pair, of shape (n_pairs,)."""

    @property
    def offsets(self) -> Tensor:
        """The index of each group's first pair, followed by n_pairs."""


class ComplementIndex(Protocol):
    """Rank and select queries on the columns that each row of a sparse matrix does not store.

    `rows` has shape (n,). The other argument and the result have shape (n, any).
    """

    def select_by_rank(self, rows: Tensor, ranks: Tensor) -> Tensor:
        """Return each row's absent columns with these 0-based ranks."""

    def count_below(self, rows: Tensor, columns: Tensor) -> Tensor:
        """Return the number of each row's absent columns that are less than `columns`."""


class Backend(Protocol):
    """The kernels of one device type. Only `compute_bpr_loss` is differentiable."""

    shares_memory_with_numpy: bool
    """Whether NumPy and SciPy can compute on the device's tensors without a transfer."""
    loss_read_interval: int
    """The number of steps between reads of the loss, each of which waits for the device."""
    keys_per_tile: int
    """The number of keys whose logits a contrastive loss computes at once."""

    def sum_neighbors(self, adjacency: CsrAdjacency, x: Tensor) -> Tensor:
        """Return `adjacency @ x`. Summing each row's list is faster than scattering edges."""
        x, starts = x.detach().contiguous(), adjacency.offsets[:-1]
        return embedding_bag(
            adjacency.senders, x, starts, mode="sum", per_sample_weights=adjacency.weights
        )

    def compute_row_dots(self, x: Tensor, y: Tensor, a: Tensor, b: Tensor) -> Tensor:
        """Return `(x[a] * y[b]).sum(1)`, of shape (n_pairs,)."""

    def sort_pairs(self, a: Tensor, b: Tensor, n_nodes: int) -> tuple[Tensor, Tensor, Tensor]:
        """List each pair under both of its nodes, in the order of the pairs.

        Returns:
            Three int32 tensors: the CSR offsets, of shape (n_nodes + 1,), and each entry's other
            node and pair index, both of shape (2 * n_pairs,).
        """

    def create_complement_index(self, matrix: csr_array, device: torch.device) -> ComplementIndex:
        """Index a `matrix` with sorted, distinct column indices for queries on `device`."""

    def compute_bpr_loss(
        self, positive: Tensor, negative: Tensor, pairs: PairGroups, weights: Tensor
    ) -> Tensor:
        """Return the weighted sum over pairs of the mean of softplus(negative - positive).

        Args:
            positive, weights: Shape (n_pairs,).
            negative: Shape (n_groups, n_negatives).
        """
        return weights @ softplus(compute_margins(positive, negative, pairs)).mean(1)

    def select_top_items(
        self,
        tiles: Iterable[ScoreTile],
        users: IndexArray,
        seen: csr_array,
        excluded_items: BoolArray,
        k: int,
        seed: int,
    ) -> TopItems:
        """Return each user's `k` highest-scored items, padded with NO_ITEM and the score -inf.

        Items with equal scores are in descending order of `hash_pair(seed, user, item)`.

        Args:
            tiles: The float32 or float64 scores of `users`, which together cover all items.
            seen: The pairs to omit, of shape (all users, n_items), with sorted column indices.
            excluded_items: The items to omit for all users, of shape (n_items,).

        Raises:
            NaNScoreError: If any score is NaN.
        """


def compute_margins(positive: Tensor, negative: Tensor, pairs: PairGroups) -> Tensor:
    """Return each negative score minus its pair's score, of shape (n_pairs, n_negatives)."""
    return negative.index_select(0, pairs.groups) - positive[:, None]
