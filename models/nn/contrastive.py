"""Contrastive losses. Their cost is quadratic, so they use samples of nodes, in tiles."""

from math import log
from typing import Any

import torch
from torch import Tensor

from ..backends.dispatch import get_backend
from .layers import normalize_rows

ANCHORS_PER_TILE = 2048


def compute_info_nce(
    first: Tensor,
    second: Tensor,
    node_sets: list[Tensor],
    temperature: float,
    projection: Tensor | None = None,
) -> list[Tensor]:
    """Return the InfoNCE loss of each node, with the other nodes of its set as negatives.

    Args:
        first, second: Two views of all nodes, of shape (n_nodes, dim).
        node_sets: Tensors of distinct node indices.
        projection: A matrix of shape (dim, dim) that is applied to the normalized second view.

    Returns:
        For each set, a tensor of the set's shape.
    """
    losses = []
    views = gather_normalized_rows(first, node_sets), gather_normalized_rows(second, node_sets)
    for anchors, keys in zip(*views, strict=True):
        anchors, keys = anchors / temperature, keys if projection is None else keys @ projection
        losses.append(compute_log_partition(anchors, keys) - (anchors * keys).sum(1))
    return losses


def count_node_fractions(sample: Tensor) -> tuple[Tensor, Tensor]:
    """Return the distinct nodes and their fractions of `sample`, to contrast each only once."""
    nodes, counts = sample.unique(return_counts=True)
    return nodes, counts / len(sample)


def gather_normalized_rows(vectors: Tensor, node_sets: list[Tensor]) -> list[Tensor]:
    """Return each set's rows of `vectors`, normalized to unit length."""
    # The gradient of a gather has the size of `vectors`, so all sets share one gather.
    rows = normalize_rows(vectors.index_select(0, torch.cat(node_sets)))
    return list(rows.split([len(nodes) for nodes in node_sets]))


def compute_log_partition(anchors: Tensor, keys: Tensor) -> Tensor:
    """Return `(anchors @ keys.T).logsumexp(1)`, computed in tiles that fit in the cache."""
    # Powers of 2 take half as long to compute as powers of e.
    tiles = (anchors / log(2)).split(ANCHORS_PER_TILE)
    return log(2) * torch.cat([_Log2Partition.apply(tile, keys) for tile in tiles])


class _Log2Partition(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, anchors: Tensor, keys: Tensor) -> Tensor:
        ctx.tile_size = get_backend(keys.device).keys_per_tile
        ctx.powers, tile_maxima, tile_sums = [], [], []
        for tile in keys.split(ctx.tile_size):
            logits = anchors @ tile.T
            tile_maxima.append(logits.amax(1, keepdim=True))
            ctx.powers.append(logits.sub_(tile_maxima[-1]).exp2_())
            tile_sums.append(logits.sum(1, keepdim=True))
        maxima = torch.stack(tile_maxima).amax(0)
        scales = (torch.stack(tile_maxima) - maxima).exp2()
        sums = (scales * torch.stack(tile_sums)).sum(0)
        ctx.save_for_backward(anchors, keys, scales / sums)
        return (maxima + sums.log2())[:, 0]

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        anchors, keys, scales = ctx.saved_tensors
        anchor_grad, key_grads = torch.zeros_like(anchors), []
        for tile, powers, scaled_grad in zip(
            keys.split(ctx.tile_size), ctx.powers, scales * grad[:, None], strict=True
        ):
            anchor_grad.addcmul_(powers @ tile, scaled_grad)
            key_grads.append(((anchors * scaled_grad).T @ powers).T)
        return anchor_grad, torch.cat(key_grads)
