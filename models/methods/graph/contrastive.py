"""The settings, node sampling and loss that the contrastive methods share."""

from typing import ClassVar

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from ...config import Choice, LogRange, TrainingSettings
from ...nn.contrastive import compute_info_nce
from ...training.batch import Batch
from .config import AuxiliaryLossSettings


class ContrastiveSettings(AuxiliaryLossSettings):
    contrast: NonNegativeFloat = 0.1
    """The weight of the contrastive loss."""
    temperature: PositiveFloat = 0.2
    contrast_pairs: PositiveInt = 1024
    """The number of pairs in a sample. Its users are mutual negatives, and so are its items."""
    contrast_draws: PositiveInt = 8
    """The number of samples per step."""
    disjoint: bool = False
    """Whether to sample nodes without replacement, for lower variance and more uniform weights."""

    search: ClassVar = {
        **TrainingSettings.search,
        "contrast": LogRange(0.005, 1),
        "temperature": Choice((0.15, 0.2, 0.5)),
    }

    def get_contrastive_weight(self, batch: Batch) -> float:
        """Return `contrast`, scaled by the warm-up at the batch's step."""
        return self.contrast * batch.step.get_warm_up_factor(self.ramp)


def sample_contrastive_nodes(
    batch: Batch, sample_size: int, sample_count: int, disjoint: bool
) -> list[Tensor]:
    """Return each sample's distinct users followed by its distinct items, as node indices."""
    if disjoint:
        return batch.positives.sample_disjoint_node_sets(sample_size, sample_count)
    return batch.positives.sample_node_sets(sample_size, sample_count)


def compute_contrastive_loss(
    first_view: Tensor, second_view: Tensor, batch: Batch, config: ContrastiveSettings
) -> Tensor:
    """Return the mean InfoNCE loss of sampled users plus that of sampled items.

    Args:
        first_view, second_view: Embeddings of shape (n_nodes, dim), compared by cosine similarity.
    """
    node_sets = sample_contrastive_nodes(
        batch, config.contrast_pairs, config.contrast_draws, config.disjoint
    )
    losses = compute_info_nce(first_view, second_view, node_sets, config.temperature)
    return 2 * torch.stack([node_losses.mean() for node_losses in losses]).mean()
