"""DCCF's deterministic scorer. All pairs share the reference sets, so the score factorizes."""

from collections.abc import Callable
from math import sqrt, tau

import torch
from torch import Tensor

from .....common.arrays import IndexArray
from ....scorers import ScoreArray, Scorer
from .exposure import ExposureModel


def compute_expected_relu(x: Tensor, std: Tensor) -> Tensor:
    """Return E[ReLU(x + noise)] for Gaussian noise with mean 0 and standard deviation `std`."""
    z = x / std.clamp(min=1e-12)
    return x * torch.special.ndtr(z) + std * torch.exp(-z * z / 2) / sqrt(tau)


def create_factorized_scorer(
    user_embeddings: Tensor,
    item_terms: Tensor,
    compute_outputs: Callable[[Tensor], Tensor],
    exposure: ExposureModel,
    references: Tensor,
) -> Scorer:
    """Return a scorer that averages the front-door score over the reference sets.

    Args:
        user_embeddings: Of shape (n_users, dim).
        item_terms: Each exposed item's input to the first layer, of shape (n_items, dim).
        compute_outputs: Maps `item_terms`, or one of its rows, to the last layer for all target
            items, of shape (n_items, dim).
        references: Item indices, of shape (n_reference_sets, n_samples).
    """
    user_embeddings, target_outputs = user_embeddings.detach().clone(), compute_outputs(item_terms)
    user_factors, item_factors = exposure.compute_factors()
    reference_sets = [
        (item_factors[items], torch.cat([compute_outputs(row) for row in item_terms[items]], 1))
        for items in references
        if len(items)
    ]

    def score_users(user_indices: IndexArray) -> ScoreArray:
        users = torch.tensor(user_indices, device=user_embeddings.device)
        embeddings, factors = user_embeddings[users], user_factors[users]
        target_scores = embeddings @ target_outputs.T
        if not reference_sets:
            return target_scores.cpu().numpy()
        target_logits, total = factors @ item_factors.T, torch.zeros_like(target_scores)
        for reference_factors, reference_outputs in reference_sets:
            logits = factors @ reference_factors.T
            weighted = (logits.softmax(1)[:, :, None] * embeddings[:, None]).flatten(1)
            target_weights = (target_logits - logits.logsumexp(1, keepdim=True)).sigmoid_()
            total += (weighted @ reference_outputs.T).lerp_(target_scores, target_weights)
        return (total / len(reference_sets)).cpu().numpy()

    return score_users
