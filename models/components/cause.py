"""CausE: item embeddings for biased interactions, regularized towards those of a uniform sample."""

from typing import ClassVar

import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor, nn

from ...common.citations import Citation
from ...common.errors import ShiftrecError
from ..config import LogRange, Settings
from ..embedding import EmbeddingModel
from ..nn.graph import compute_pair_dots
from ..nn.layers import gather_rows
from ..nn.losses import compute_cross_entropy
from ..scorers import Scorer, create_inner_product_scorer
from ..training.batch import Batch
from .base import RankingLoss


class CausESettings(Settings):
    tie: NonNegativeFloat = 0.01
    """The weight of the L1 discrepancy between an item's two embeddings."""
    uniform_share: float = Field(0.1, gt=0, lt=1)
    """The fraction of interactions, sampled by inverse item degree, that is treated as uniform."""

    search: ClassVar = {"tie": LogRange(1e-4, 1)}


class CausE(RankingLoss):
    """Binary cross-entropy with a second item embedding table for the uniform sample."""

    Config = CausESettings
    citations = (
        Citation(
            "bonner2018cause",
            "Bonner, Stephen and Vasile, Flavian",
            "Causal Embeddings for Recommendation",
            "RecSys",
            2018,
        ),
    )
    uniform: Tensor
    """For each training interaction, 1 if it is in the uniform sample and otherwise 0."""

    def __init__(self, config: CausESettings, model: EmbeddingModel) -> None:
        super().__init__(config, model)
        data, self.node_counts = model.data, model.node_counts
        pair_count = len(data.items)
        sample_size = round(config.uniform_share * pair_count)
        if not sample_size:
            raise ShiftrecError(
                f"cause.uniform_share={config.uniform_share} selects 0 of {pair_count:,} training "
                f"interactions; expected cause.uniform_share >= {1 / pair_count:.2g}."
            )
        sort_keys = torch.empty(pair_count).exponential_()
        sample = (sort_keys * torch.tensor(data.item_degrees[data.items])).argsort()[:sample_size]
        self.register_buffer("uniform", torch.zeros(pair_count).index_fill(0, sample, 1))
        self.uniform_table = model.create_embedding_table(data.n_items, dim=model.width)
        self.bias_table = nn.Parameter(torch.zeros(sum(self.node_counts)))
        self.scale, self.offset = nn.Parameter(torch.ones(())), nn.Parameter(torch.zeros(()))

    def forward(self, vectors: Tensor, batch: Batch) -> Tensor:
        pairs, (n_users, n_items) = batch.positives, self.node_counts
        uniform_positives = self.uniform[pairs.rows]
        # A negative uses `uniform_table` with the same probability as its group's positives.
        probabilities = pairs.sum_by_group(pairs.weights * uniform_positives) / pairs.group_weights
        draws = torch.rand(batch.negatives.shape, device=probabilities.device)
        uniform_negatives = draws < probabilities[:, None]
        is_uniform = torch.cat([uniform_positives.bool(), uniform_negatives.flatten()])
        users, items = batch.pairs
        all_embeddings = torch.cat([vectors, self.uniform_table])
        products = compute_pair_dots(all_embeddings, users, items + n_items * is_uniform)
        biases = gather_rows(self.bias_table, users) + gather_rows(self.bias_table, items)
        logits = self.scale * products + biases + self.offset
        distances = (vectors[n_users:] - self.uniform_table).abs().sum(1)
        discrepancy_loss = self.config.tie * pairs.node_weights[n_users:] @ distances
        return compute_cross_entropy(*batch.split_scores(logits), batch) + discrepancy_loss

    def create_scorer(self, users: Tensor, items: Tensor) -> Scorer:
        """Score with the backbone's embeddings and the item biases. User biases change no rank."""
        item_biases = self.bias_table[len(users) :, None]
        return create_inner_product_scorer(
            torch.cat([self.scale * users, torch.ones_like(users[:, :1])], 1),
            torch.cat([items, item_biases], 1),
        )
