"""A fused CPU kernel for DCCF's one-layer network, which allocates no four-dimensional array."""

from typing import Any

import torch
from numba import prange
from torch import Tensor

from ....backends.kernels import Array, Kernel


def compute_weighted_relu_sum(item_terms: Tensor, feature_terms: Tensor, weights: Tensor) -> Tensor:
    """Return the sum of weight * ReLU(item term + feature term) over candidates and draws.

    Args:
        item_terms: Of shape (n_pairs, n_candidates, dim).
        feature_terms: Of shape (n_pairs, n_draws, dim).
        weights: Of shape (n_pairs, n_candidates). They receive no gradient.

    Returns:
        A tensor of shape (n_pairs, dim).
    """
    return _WeightedReLUSum.apply(item_terms, feature_terms, weights)


class _WeightedReLUSum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, item_terms: Tensor, feature_terms: Tensor, weights: Tensor) -> Tensor:
        outputs = item_terms.new_zeros(len(item_terms), item_terms.shape[2])
        ctx.derivatives = torch.zeros_like(item_terms), torch.zeros_like(feature_terms)
        _accumulate_relu_sums(item_terms, feature_terms, weights, outputs, *ctx.derivatives)
        return outputs

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        return *(derivatives * grad[:, None] for derivatives in ctx.derivatives), None


@Kernel
def _accumulate_relu_sums(
    item_terms: Array,
    feature_terms: Array,
    weights: Array,
    outputs: Array,
    item_derivatives: Array,
    feature_derivatives: Array,
) -> None:
    for pair in prange(len(item_terms)):
        for candidate in range(item_terms.shape[1]):
            weight = weights[pair, candidate]
            for draw in range(feature_terms.shape[1]):
                for k in range(item_terms.shape[2]):
                    value = item_terms[pair, candidate, k] + feature_terms[pair, draw, k]
                    derivative = weight * (value > 0)
                    outputs[pair, k] += derivative * value
                    item_derivatives[pair, candidate, k] += derivative
                    feature_derivatives[pair, draw, k] += derivative
