"""MACR: counterfactual inference that learns the direct effects and subtracts the item's."""

from typing import ClassVar

import torch
from pydantic import NonNegativeFloat
from torch import Tensor
from torch.nn.functional import softplus

from ...common import citations as papers
from ..base import Model
from ..config import AUTO_INIT_STD, LogRange, Settings
from ..embedding import EmbeddingModel
from ..nn.layers import create_xavier_parameter, gather_rows
from ..nn.losses import compute_cross_entropy
from ..scorers import Scorer, create_inner_product_scorer
from ..training.batch import Batch
from .base import RankingLoss


class MACRSettings(Settings):
    item_weight: NonNegativeFloat = 0.01
    user_weight: NonNegativeFloat = 0.001
    strength: NonNegativeFloat = 1.0
    """The paper's c, which is subtracted from the inner product before gating."""

    search: ClassVar = {"item_weight": LogRange(1e-3, 1)}


class MACR(RankingLoss):
    """Binary cross-entropy on inner products that a user branch and an item branch gate."""

    Config = MACRSettings
    citations = (papers.MACR,)
    adjusts_scores = True
    strengths = (0.0, 0.5, 1.0, 2.0, 4.0, 6.0, 10.0, 20.0, 40.0)
    # With a smaller one, the gates saturate at 0 before the embeddings have been trained.
    auto_init_std = AUTO_INIT_STD

    def __init__(self, config: MACRSettings, model: EmbeddingModel) -> None:
        super().__init__(config, model)
        self.node_counts, self.heads = model.node_counts, create_xavier_parameter(2, model.width)

    def compute_direct_effects(self, embeddings: Tensor) -> Tensor:
        """Return the logit of each node's branch, of shape (n_nodes,)."""
        return torch.cat(list(map(torch.mv, embeddings.split(self.node_counts), self.heads)))

    def forward(self, vectors: Tensor, batch: Batch) -> Tensor:
        effects, pairs = self.compute_direct_effects(vectors), batch.positives
        fused_scores = batch.compute_scores(vectors * effects.sigmoid()[:, None])
        fused_loss = compute_cross_entropy(*fused_scores, batch)
        item_scores = batch.split_scores(gather_rows(effects, batch.pairs[1]))
        item_loss = compute_cross_entropy(*item_scores, batch)
        user_effects = gather_rows(effects, pairs.group_users)
        user_loss = pairs.group_weights @ (softplus(user_effects) + softplus(-user_effects))
        config = self.config
        return fused_loss + config.item_weight * item_loss + config.user_weight * user_loss

    def adjusted_scorer(self, model: Model, strength: float | None) -> Scorer:
        assert isinstance(model, EmbeddingModel)
        embeddings = model.encode()
        offsets = torch.ones_like(embeddings[:, :1])
        offsets[: self.node_counts[0]] = -(self.config.strength if strength is None else strength)
        gates = self.compute_direct_effects(embeddings).sigmoid()
        gated = torch.cat([embeddings, offsets], 1) * gates[:, None]
        return create_inner_product_scorer(*gated.split(self.node_counts))
