"""The CPU backend, on Numba kernels whose results do not depend on the thread count."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from numba import prange
from scipy.sparse import csr_array
from torch import Tensor

from ...common.arrays import BoolArray, IndexArray
from .base import NO_ITEM, Backend, ComplementIndex, NaNScoreError, PairGroups, ScoreTile, TopItems
from .kernels import Array, Kernel
from .top_k import merge_top_items


class CpuBackend(Backend):
    """Kernels that copy no embedding rows, and work on tiles that fit in the cache."""

    shares_memory_with_numpy = True
    loss_read_interval = 1
    keys_per_tile = 512

    def compute_row_dots(self, x: Tensor, y: Tensor, a: Tensor, b: Tensor) -> Tensor:
        dots = x.new_empty(len(a))
        write_row_dots(x.contiguous(), y.contiguous(), a.contiguous(), b.contiguous(), dots)
        return dots

    def sort_pairs(self, a: Tensor, b: Tensor, n_nodes: int) -> tuple[Tensor, Tensor, Tensor]:
        offsets = torch.zeros(n_nodes + 1, dtype=torch.int32)
        neighbors, pair_indices = offsets.new_empty(2, 2 * len(a))
        _sort_pairs(torch.get_num_threads(), a, b, offsets, neighbors, pair_indices)
        return offsets, neighbors, pair_indices

    def create_complement_index(self, matrix: csr_array, device: torch.device) -> ComplementIndex:
        return _ComplementIndex(matrix)

    def compute_bpr_loss(
        self, positive: Tensor, negative: Tensor, pairs: PairGroups, weights: Tensor
    ) -> Tensor:
        if len(positive) > len(negative):
            loss = _GroupedBPR.apply(positive, negative, pairs.offsets, weights / negative.shape[1])
            if loss.isfinite():  # The kernel overflows on huge margins, which softplus does not.
                return loss
        return super().compute_bpr_loss(positive, negative, pairs, weights)

    def select_top_items(
        self,
        tiles: Iterable[ScoreTile],
        users: IndexArray,
        seen: csr_array,
        excluded_items: BoolArray,
        k: int,
        seed: int,
    ) -> TopItems:
        items, first_item = np.full((len(users), k), NO_ITEM, np.int32), 0
        mask = seen.indptr, seen.indices, excluded_items
        for tile in map(np.ascontiguousarray, tiles):
            if not first_item:
                scores = np.full(items.shape, -np.inf, tile.dtype)
            if not merge_top_items(tile, first_item, users, *mask, seed, items, scores):
                raise NaNScoreError
            first_item += tile.shape[1]
        return items, scores


class _ComplementIndex:
    """Answers each query by a binary search in its row."""

    def __init__(self, matrix: csr_array) -> None:
        self.offsets, self.columns = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64)

    def select_by_rank(self, rows: Tensor, ranks: Tensor) -> Tensor:
        columns = ranks.clone(memory_format=torch.contiguous_format)
        _select_absent(self.offsets, self.columns, rows, columns)
        return columns

    def count_below(self, rows: Tensor, columns: Tensor) -> Tensor:
        counts = columns.clone(memory_format=torch.contiguous_format)
        _count_absent(self.offsets, self.columns, rows, counts)
        return counts


class _GroupedBPR(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, positive: Tensor, negative: Tensor, offsets: Tensor, weights: Tensor
    ) -> Tensor:
        exponentials = (-positive).double().exp_(), negative.contiguous().double().exp()
        products = torch.empty_like(exponentials[0])
        ctx.gradients = torch.empty_like(positive), torch.zeros_like(exponentials[1])
        _compute_bpr_terms(offsets, weights, *exponentials, products, *ctx.gradients)
        return products.log_().to(weights.dtype) @ weights

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        return grad * ctx.gradients[0], grad * ctx.gradients[1].to(grad.dtype), None, None


@Kernel
def write_row_dots(x: Array, y: Array, a: Array, b: Array, out: Array) -> None:
    """Set `out` to `(x[a] * y[b]).sum(1)`."""
    for pair in prange(len(a)):
        left, right, total = np.uint64(a[pair]), np.uint64(b[pair]), x.dtype.type(0)
        for k in range(x.shape[1]):
            total += x[left, k] * y[right, k]
        out[pair] = total


@Kernel
def _sort_pairs(
    chunk_count: int, a: Array, b: Array, offsets: Array, neighbors: Array, pair_indices: Array
) -> None:
    """Run a counting sort in which each thread writes the lists of one chunk of nodes."""
    for pair in range(len(a)):
        offsets[a[pair] + 1] += 1
        offsets[b[pair] + 1] += 1
    for node in range(1, len(offsets)):
        offsets[node] += offsets[node - 1]
    ends = offsets.copy()
    for chunk in prange(chunk_count):
        start, stop = len(ends) * chunk // chunk_count, len(ends) * (chunk + 1) // chunk_count
        for pair in range(len(a)):
            for node, neighbor in ((a[pair], b[pair]), (b[pair], a[pair])):
                if start <= node < stop:
                    index = ends[node]
                    neighbors[index], pair_indices[index], ends[node] = neighbor, pair, index + 1


@Kernel
def _compute_bpr_terms(
    offsets: Array,
    weights: Array,
    exp_minus_positive: Array,
    exp_negative: Array,
    products: Array,
    positive_gradients: Array,
    negative_gradients: Array,
) -> None:
    """Write each pair's product of 1 + exp(n - p) over its group's negatives, and the gradients.

    exp(n - p) factorizes, and a sum of logs is the log of a product, so a term costs one division.
    """
    for group in prange(len(exp_negative)):
        negatives, gradients = exp_negative[group], negative_gradients[group]
        for pair in range(offsets[group], offsets[group + 1]):
            scale, weight, product, total = exp_minus_positive[pair], weights[pair], 1.0, 0.0
            for k in range(len(negatives)):
                odds = negatives[k] * scale
                gradient = weight * odds / (1.0 + odds)
                product *= 1.0 + odds
                total += gradient
                gradients[k] += gradient
            products[pair], positive_gradients[pair] = product, -total


@Kernel
def _select_absent(offsets: Array, columns: Array, rows: Array, ranks: Array) -> None:
    """Replace each rank r by the r-th column that is absent from its row."""
    for query in prange(len(rows)):
        stored = columns[offsets[rows[query]] : offsets[rows[query] + 1]]
        for k in range(ranks.shape[1]):
            rank, skipped, length = ranks[query, k], 0, len(stored)
            while length > 0:
                middle = skipped + length // 2
                is_below = stored[middle] - middle <= rank
                skipped += is_below * (length // 2 + 1)
                length = (length - is_below) // 2
            ranks[query, k] = rank + skipped


@Kernel
def _count_absent(offsets: Array, columns: Array, rows: Array, bounds: Array) -> None:
    """Replace each bound by the number of smaller columns that are absent from its row."""
    for query in prange(len(rows)):
        stored = columns[offsets[rows[query]] : offsets[rows[query] + 1]]
        for k in range(bounds.shape[1]):
            bounds[query, k] -= np.searchsorted(stored, bounds[query, k])
