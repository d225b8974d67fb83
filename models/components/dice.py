"""DICE: disentangled interest and conformity embeddings, with popularity-based negatives."""

from dataclasses import replace
from typing import ClassVar

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import softplus

from ...common import citations as papers
from ..config import AUTO_INIT_STD, Choice, LogRange, Settings, UnitInterval
from ..embedding import EmbeddingModel
from ..nn.layers import gather_rows
from ..nn.losses import compute_margins
from ..training.batch import Batch, Step
from ..training.sampling import NegativeSampler, sample_integers
from .base import RankingLoss


class DICESettings(Settings):
    causes: NonNegativeFloat = 0.1
    """The weight of the interest and conformity losses."""
    discrepancy: NonNegativeFloat = 0.01
    """The weight of the distance correlation between the two embeddings."""
    discrepancy_pairs: PositiveInt = 128
    margin: NonNegativeFloat = 0.15
    """The minimum degree gap to a more popular negative, as a fraction of the mean item degree."""
    least_pool: PositiveInt = 40
    """The minimum size of a pool of more popular or less popular items that is sampled from."""
    final_share: UnitInterval = 0.1
    """The fraction of `causes` and `margin` that remains after the last step."""

    search: ClassVar = {"causes": LogRange(0.01, 1), "discrepancy": Choice((0.001, 0.01, 0.1))}


class DICE(RankingLoss):
    """A loss that treats half of the embedding columns as interest, and half as conformity."""

    Config = DICESettings
    citations = (papers.DICE,)
    required_capability = "linear_encoder"
    supports_grouped_batches = False
    width_multiplier = 2
    auto_init_std = AUTO_INIT_STD
    backbone_defaults: ClassVar = {"negatives": 1, "batches": 8, "epochs": 100}

    def __init__(self, config: DICESettings, model: EmbeddingModel) -> None:
        super().__init__(config, model)
        data, context, self.n_users = model.data, model.context, model.data.n_users
        self.degrees = context.create_tensor(data.item_degrees, torch.float32)
        self.unseen_counts = context.create_tensor(data.n_items - data.user_degrees, torch.int64)
        # With the items sorted by degree, each pool is a range of a user's unseen items.
        self.sorted_degrees, self.item_order = self.degrees.sort(stable=True)
        self.negative_sampler = NegativeSampler(data.matrix[:, self.item_order.cpu().numpy()])

    def prepare_batch(self, batch: Batch) -> Batch:
        """Resample each negative from the items with a much higher, or a much lower, degree."""
        users, items = batch.positives.users, batch.positives.items - self.n_users
        margin = self.config.margin * self.degrees.mean() * self._get_decay(batch.step)
        lower_ends = torch.searchsorted(self.sorted_degrees, self.degrees / 2)
        upper_starts = torch.searchsorted(self.sorted_degrees, self.degrees + margin, right=True)
        bounds = torch.stack([lower_ends, upper_starts], 1)[items]
        unseen_bounds = self.negative_sampler.count_below(users, bounds).to(users.device)
        lower_sizes, upper_offsets = unseen_bounds.chunk(2, 1)
        total_sizes = self.unseen_counts[users, None]
        upper_sizes = total_sizes - upper_offsets
        has_lower, has_upper = (
            sizes >= self.config.least_pool for sizes in (lower_sizes, upper_sizes)
        )
        prefers_upper = torch.rand(batch.negatives.shape, device=users.device) < 0.5
        is_upper = has_upper & (~has_lower | prefers_upper)
        sizes = torch.where(is_upper, upper_sizes, torch.where(has_lower, lower_sizes, total_sizes))
        ranks = is_upper * upper_offsets + sample_integers(sizes)
        negatives = self.item_order[self.negative_sampler.select_by_rank(users, ranks)]
        return replace(batch, negatives=negatives + self.n_users)

    def forward(self, vectors: Tensor, batch: Batch) -> Tensor:
        halves = [half.contiguous() for half in vectors.chunk(2, 1)]
        click_loss, interest_loss, conformity_loss = self.compute_ranking_losses(halves, batch)
        auxiliary_weight = self.config.causes * self._get_decay(batch.step)
        loss = click_loss + auxiliary_weight * (interest_loss + conformity_loss)
        node_sets = batch.positives.sample_node_sets(self.config.discrepancy_pairs)
        for rows in gather_rows(vectors, torch.cat(node_sets)).split(list(map(len, node_sets))):
            loss = loss + self.config.discrepancy * compute_distance_correlation(*rows.chunk(2, 1))
        return loss

    def compute_ranking_losses(self, halves: list[Tensor], batch: Batch) -> list[Tensor]:
        """Return the scalar click, interest and conformity losses.

        Args:
            halves: The interest and the conformity embeddings, each of shape (n_nodes, dim).
        """
        pairs = batch.positives
        # A margin is a negative's score minus its positive's score.
        interest_margins, conformity_margins = (
            compute_margins(*batch.compute_scores(half), pairs) for half in halves
        )
        positive_degrees = self.degrees[pairs.items - self.n_users, None]
        is_more_popular = self.degrees[batch.negatives - self.n_users] > positive_degrees
        losses = [
            softplus(interest_margins + conformity_margins),
            softplus(interest_margins) * is_more_popular,
            softplus(conformity_margins.where(~is_more_popular, -conformity_margins)),
        ]
        return [pairs.weights @ loss.mean(1) for loss in losses]

    def _get_decay(self, step: Step) -> float:
        return float(self.config.final_share**step.progress)


def compute_distance_correlation(x: Tensor, y: Tensor) -> Tensor:
    """Return the distance correlation of two paired samples of shape (n_samples, dim)."""
    a, b = _compute_centered_distances(x), _compute_centered_distances(y)
    covariance = ((a * b).mean().clamp(min=0) + 1e-12).sqrt()
    return covariance / (a.square().mean() * b.square().mean() + 1e-24) ** 0.25


def _compute_centered_distances(x: Tensor) -> Tensor:
    squares = x.square().sum(1)
    distances = ((squares + squares[:, None] - 2 * x @ x.T).clamp(min=0) + 1e-8).sqrt()
    return distances - distances.mean(0) - distances.mean(1, keepdim=True) + distances.mean()
