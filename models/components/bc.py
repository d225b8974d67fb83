"""BC loss: sampled softmax with a larger margin for pairs that popularity does not predict."""

from typing import ClassVar

import numpy as np
import torch
from pydantic import Field, PositiveFloat
from torch import Tensor

from ...common.citations import Citation
from ..base import Stage
from ..embedding import EmbeddingModel
from ..nn.graph import compute_pair_dots
from ..nn.layers import gather_rows
from ..training.batch import Batch
from ..training.sampling import BatchSampler
from .ssm import SampledSoftmax, SSMSettings


class BCSettings(SSMSettings):
    temperature: PositiveFloat = 0.15
    extractor_temperature: PositiveFloat = 0.1
    extractor_share: float = Field(0.1, gt=0, lt=1)
    """The fraction of all steps that trains the bias extractor."""

    paper: ClassVar = {"batch_rivals": 2048, "temperature": 0.07, "extractor_share": 0.005}


class BCLoss(SampledSoftmax):
    """Sampled softmax with margins from a bias extractor, which has one embedding per degree."""

    Config = BCSettings
    citations = (
        Citation(
            "zhang2022bc",
            "Zhang, An and Ma, Wenchang and Wang, Xiang and Chua, Tat-Seng",
            "Incorporating Bias-aware Margins into Contrastive Loss for Collaborative Filtering",
            "NeurIPS",
            2022,
        ),
    )

    def __init__(self, config: BCSettings, model: EmbeddingModel) -> None:
        super().__init__(config, model)
        # Item degrees are negated, so that users and items of equal degree get different rows.
        degrees = np.r_[model.data.user_degrees, -1 - model.data.item_degrees]
        unique_degrees, degree_indices = np.unique(degrees, return_inverse=True)
        self.degree_indices = model.context.create_tensor(degree_indices)
        self.degree_table = model.create_embedding_table(len(unique_degrees))

    def create_pretraining_stage(self, sampler: BatchSampler) -> Stage:
        span = (0.0, self.config.extractor_share)
        return Stage([self.degree_table], sampler, self.compute_extractor_loss, span)

    def compute_extractor_loss(self, batch: Batch) -> Tensor:
        embeddings = gather_rows(self.degree_table, self.degree_indices)
        return self.compute_softmax_loss(embeddings, batch, self.config.extractor_temperature)

    @torch.no_grad()
    def compute_margins(self, users: Tensor, items: Tensor) -> Tensor:
        """Return the angular margin of each pair of node indices, of shape (n_pairs,)."""
        rows = self.degree_indices[users], self.degree_indices[items]
        return 1 - compute_pair_dots(self.degree_table, *rows).sigmoid()

    def forward(self, vectors: Tensor, batch: Batch) -> Tensor:
        margins = self.compute_margins(batch.positives.users, batch.positives.items)
        return self.compute_softmax_loss(vectors, batch, self.config.temperature, margins) / 2
