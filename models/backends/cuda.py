"""The CUDA backend, in torch operations that keep data on the device. It also runs on a CPU."""

from collections.abc import Iterable

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from ...common.arrays import BoolArray, IndexArray
from .base import NO_ITEM, Backend, ComplementIndex, NaNScoreError, ScoreTile, TopItems
from .top_k import HASH_INCREMENT, HASH_MULTIPLIERS

MAX_GATHERED_VALUES = 2**26
"""The size of the largest copy of embedding rows that `compute_row_dots` makes."""


class CudaBackend(Backend):
    """Vectorized kernels. Only `select_top_items` waits for the device."""

    shares_memory_with_numpy = False
    loss_read_interval = 50
    keys_per_tile = 32_768

    def compute_row_dots(self, x: Tensor, y: Tensor, a: Tensor, b: Tensor) -> Tensor:
        x, y, chunk_size = x.detach(), y.detach(), max(MAX_GATHERED_VALUES // x.shape[1], 1)
        chunks = zip(a.split(chunk_size), b.split(chunk_size), strict=True)
        return torch.cat([x[left].mul_(y[right]).sum(1) for left, right in chunks])

    def sort_pairs(self, a: Tensor, b: Tensor, n_nodes: int) -> tuple[Tensor, Tensor, Tensor]:
        # Entries 2p and 2p + 1 are the two nodes of pair p.
        nodes = torch.stack([a, b], 1).flatten().int()
        sorted_nodes, order = nodes.sort(stable=True)
        bounds = torch.arange(n_nodes + 1, dtype=torch.int32, device=nodes.device)
        offsets = torch.searchsorted(sorted_nodes, bounds, out_int32=True)
        return offsets, nodes[order ^ 1], (order // 2).int()

    def create_complement_index(self, matrix: csr_array, device: torch.device) -> ComplementIndex:
        return _ComplementIndex(matrix, device)

    def select_top_items(
        self,
        tiles: Iterable[ScoreTile],
        users: IndexArray,
        seen: csr_array,
        excluded_items: BoolArray,
        k: int,
        seed: int,
    ) -> TopItems:
        scores = torch.cat([torch.as_tensor(tile) for tile in tiles], 1)
        if scores.isnan().any():
            raise NaNScoreError
        device, width = scores.device, min(k, scores.shape[1])
        is_masked = torch.tensor(excluded_items, device=device).repeat(len(users), 1)
        rows, columns = torch.tensor(np.stack(seen[users].tocoo().coords), device=device).long()
        is_masked[rows, columns] = True
        scores.masked_fill_(is_masked, -torch.inf)

        # Any item that ties with the k-th score can enter the list, depending on its hash.
        thresholds = scores.topk(width).values[:, -1:]
        items = scores.topk(int((scores >= thresholds).sum(1).max()), sorted=False).indices
        hashes = _hash_pairs(seed, torch.tensor(users, device=device)[:, None], items)
        items = _sort_by_keys(items, hashes)
        # Adding 0 turns -0.0 into 0.0, which a radix sort would otherwise order separately.
        items = _sort_by_keys(items, scores.gather(1, items) + 0)
        items = _sort_by_keys(items, (~is_masked.gather(1, items)).byte())[:, :width]

        top_scores = scores.gather(1, items).cpu().numpy()
        top_items = items.masked_fill(is_masked.gather(1, items), NO_ITEM).int().cpu().numpy()
        padding = (0, 0), (0, k - width)
        return (
            np.pad(top_items, padding, constant_values=NO_ITEM),
            np.pad(top_scores, padding, constant_values=-np.inf),
        )


class _ComplementIndex:
    """Answers all queries by one `searchsorted`, on keys that ascend across the rows."""

    def __init__(self, matrix: csr_array, device: torch.device) -> None:
        self.row_stride = matrix.shape[1] + 1
        self.offsets = torch.tensor(matrix.indptr, dtype=torch.int64, device=device)
        rows, columns = torch.tensor(np.stack(matrix.tocoo().coords), device=device).long()
        self.column_keys = rows * self.row_stride + columns
        # A stored column, minus its index in the row, is the number of absent columns before it.
        indices_in_row = torch.arange(len(rows), device=device) - self.offsets[rows]
        self.rank_keys = self.column_keys - indices_in_row

    def select_by_rank(self, rows: Tensor, ranks: Tensor) -> Tensor:
        return ranks + self._count_keys_below(self.rank_keys, rows, ranks + 1)

    def count_below(self, rows: Tensor, columns: Tensor) -> Tensor:
        return columns - self._count_keys_below(self.column_keys, rows, columns)

    def _count_keys_below(self, keys: Tensor, rows: Tensor, bounds: Tensor) -> Tensor:
        queries = (rows[:, None] * self.row_stride + bounds).contiguous()
        return torch.searchsorted(keys, queries) - self.offsets[rows, None]


def _sort_by_keys(items: Tensor, keys: Tensor) -> Tensor:
    """Sort each row of `items` stably, by descending `keys`."""
    return items.gather(1, keys.argsort(dim=1, descending=True, stable=True))


def _hash_pairs(seed: int, users: Tensor, items: Tensor) -> Tensor:
    """Return int64 keys in the order of `top_k.hash_pair`, since torch has no uint64 arithmetic."""
    increment, *multipliers = map(_convert_to_int64, (HASH_INCREMENT, *HASH_MULTIPLIERS))
    state = users.new_zeros(())
    for word in (_convert_to_int64(seed), users, items):
        state = state + word + increment
        state = _apply_xor_shift(state, 30) * multipliers[0]
        state = _apply_xor_shift(state, 27) * multipliers[1]
        state = _apply_xor_shift(state, 31)
    # Flipping the sign bit makes the signed order equal to the unsigned order.
    return state ^ torch.iinfo(torch.int64).min


def _apply_xor_shift(state: Tensor, bit_count: int) -> Tensor:
    # The mask turns the arithmetic shift of a signed integer into a logical shift.
    return state ^ ((state >> bit_count) & (2 ** (64 - bit_count) - 1))


def _convert_to_int64(value: int) -> int:
    """Return the signed integer with the same 64 bits."""
    return (int(value) + 2**63) % 2**64 - 2**63
