"""Ranking losses and related terms that several methods share.

In each loss, `positive` has shape (n_pairs,), and `negative` has shape (n_groups, n_negatives).
"""

import torch
from torch import Tensor
from torch.nn.functional import relu, softplus

from ...splits.training_data import TrainingData
from ..backends.base import compute_margins
from ..backends.dispatch import get_backend
from ..training.batch import Batch, Positives


def compute_bpr_loss(
    positive: Tensor, negative: Tensor, pairs: Positives, weights: Tensor | None = None
) -> Tensor:
    """Return the weighted mean of softplus(negative - positive) over each pair's negatives.

    Args:
        weights: The weight of each pair, of shape (n_pairs,). By default, `pairs.weights`.
    """
    weights = pairs.weights if weights is None else weights
    return get_backend(positive.device).compute_bpr_loss(positive, negative, pairs, weights)


def compute_hinge_loss(positive: Tensor, negative: Tensor, pairs: Positives) -> Tensor:
    """Return the weighted mean of max(0, 1 + negative - positive) over each pair's negatives."""
    return pairs.weights @ relu(1 + compute_margins(positive, negative, pairs)).mean(1)


def compute_cross_entropy(positive: Tensor, negative: Tensor, batch: Batch) -> Tensor:
    """Return the binary cross-entropy of logits, with label 1 for positives and 0 for negatives."""
    return batch.compute_triple_mean(softplus(-positive), softplus(negative))


def sample_relaxed_bernoulli(logits: Tensor, temperature: float, margin: float) -> Tensor:
    """Return differentiable samples in (0, 1) that exceed 0.5 with probability sigmoid(logits).

    Args:
        margin: The uniform noise is clipped to [margin, 1 - margin].
    """
    return torch.sigmoid((logits + torch.rand_like(logits).logit(margin)) / temperature)


def estimate_propensities(data: TrainingData, power: float) -> Tensor:
    """Return (item degree / maximum degree) ** `power`, of shape (n_items,), on the CPU."""
    degrees = torch.tensor(data.item_degrees, dtype=torch.float32).clamp(min=1)
    return (degrees / degrees.max()) ** power
