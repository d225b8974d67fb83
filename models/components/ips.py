"""Inverse propensity scoring: each pair is weighted by the inverse of its exposure probability."""

from typing import ClassVar, Literal

import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor

from ...common.citations import Citation
from ..config import Choice, Settings
from ..embedding import EmbeddingModel
from ..nn.losses import compute_bpr_loss, estimate_propensities
from ..training.batch import Batch
from .base import RankingLoss


class IPSSettings(Settings):
    form: Literal["self-normalised", "clipped", "pointwise"] = "self-normalised"
    power: NonNegativeFloat = 0.5
    """The exponent that converts an item's relative degree to its propensity."""
    clip: float = Field(30.0, ge=1)
    """The maximum inverse propensity."""

    search: ClassVar = {"power": Choice((0.25, 0.5, 1.0)), "clip": Choice((10.0, 30.0, 100.0))}


class IPS(RankingLoss):
    """BPR or squared error, weighted by inverse propensities that are estimated from degrees."""

    Config = IPSSettings
    citations = (
        Citation(
            "schnabel2016treatments",
            "Schnabel, Tobias and Swaminathan, Adith and Singh, Ashudeep and Chandak, Navin and "
            "Joachims, Thorsten",
            "Recommendations as Treatments: Debiasing Learning and Evaluation",
            "ICML",
            2016,
        ),
    )

    def __init__(self, config: IPSSettings, model: EmbeddingModel) -> None:
        super().__init__(config, model)
        data, self.n_users = model.data, model.data.n_users
        inverse_propensities = 1 / estimate_propensities(data, config.power)
        self.item_weights = inverse_propensities.clamp(max=config.clip).to(model.context.device)
        unseen_per_seen = data.n_items / data.user_degrees.clip(min=1) - 1
        self.unseen_per_seen = model.context.create_tensor(unseen_per_seen, torch.float32)

    def forward(self, vectors: Tensor, batch: Batch) -> Tensor:
        pairs, (positive, negative) = batch.positives, batch.compute_scores(vectors)
        item_weights = self.item_weights[pairs.items - self.n_users]
        if self.config.form == "pointwise":
            # The weight 1 - 1/p is negative, so a log loss would have no minimum.
            positive_losses = item_weights * (1 - positive) ** 2 + (1 - item_weights) * positive**2
            negative_losses = self.unseen_per_seen[pairs.group_users, None] * negative**2
            return batch.compute_triple_mean(positive_losses, negative_losses)
        weights = pairs.weights * item_weights
        if self.config.form == "self-normalised":
            weights = weights / weights.sum()
        return compute_bpr_loss(positive, negative, pairs, weights)
