"""The base class of HCCF and LightGCL, which contrast each layer's local and global views."""

from collections.abc import Sequence
from typing import ClassVar, Literal

import torch
from pydantic import PositiveInt
from torch import Tensor

from ....splits.training_data import TrainingData
from ...backends.runtime import Context
from ...components.base import RankingLoss
from ...config import InitStd, LogRange
from ...embedding import EmbeddingModel
from ...nn.contrastive import compute_info_nce
from ...nn.losses import compute_hinge_loss
from ...training.batch import Batch
from ...training.sampling import PAIRS_PER_USER
from .contrastive import ContrastiveSettings, sample_contrastive_nodes


class LocalGlobalSettings(ContrastiveSettings):
    layers: PositiveInt = 2
    init: InitStd = 0.05
    contrast_draws: PositiveInt = 2
    ranking: Literal["hinge", "bpr"] = "hinge"
    """Both papers use the hinge loss, and the authors' later code uses BPR."""
    penalised: Literal["batch", "table"] = "batch"
    """The papers penalize the whole table, so their `l2` depends on the dataset's size."""
    summed: bool = False
    """Whether to sum, as the papers do, the hinge loss per user and the contrastive loss."""

    paper_search: ClassVar = {"l2": LogRange(1e-8, 1e-4), "contrast": LogRange(1e-7, 1)}


class HingeLoss(RankingLoss):
    """The pairwise hinge loss with a margin of 1."""

    def __init__(self, config: LocalGlobalSettings, model: EmbeddingModel) -> None:
        super().__init__(config, model)
        degrees = model.data.user_degrees
        pair_counts = degrees[degrees > 0].clip(max=PAIRS_PER_USER)
        self.scale = float(pair_counts.mean()) if config.summed else 1.0

    def forward(self, vectors: Tensor, batch: Batch) -> Tensor:
        return self.scale * compute_hinge_loss(*batch.compute_scores(vectors), batch.positives)


class LocalGlobalModel(EmbeddingModel):
    """An embedding model with a choice of ranking loss and penalty, and a layer-wise InfoNCE."""

    config: LocalGlobalSettings

    def __init__(self, data: TrainingData, config: LocalGlobalSettings, context: Context) -> None:
        super().__init__(data, config, context)
        if config.ranking == "hinge":
            self.set_ranking_loss(HingeLoss(config, self))

    def compute_layerwise_contrastive_loss(
        self,
        views: Sequence[tuple[Tensor, Tensor]],
        batch: Batch,
        projections: Tensor | None,
        node_fraction: float = 1.0,
    ) -> Tensor:
        """Return the weighted InfoNCE loss between the two views, summed over the layers.

        Args:
            views: Each layer's local and global view, of shape (n_nodes, dim).
            projections: Matrices for the global views, of shape (n_layers, dim, dim).
            node_fraction: The probability that a sampled node's loss is included.
        """
        config, totals = self.config, []
        node_sets = sample_contrastive_nodes(
            batch, config.contrast_pairs, config.contrast_draws, config.disjoint
        )
        for layer, layer_views in enumerate(views):
            projection = None if projections is None else projections[layer]
            for losses in compute_info_nce(*layer_views, node_sets, config.temperature, projection):
                if node_fraction < 1:
                    losses = losses * (torch.rand_like(losses) < node_fraction)
                totals.append(losses.sum() if config.summed else losses.mean())
        sample_count = len(node_sets) / 2
        return config.get_contrastive_weight(batch) * torch.stack(totals).sum() / sample_count

    def compute_penalty(self, embeddings: Tensor, batch: Batch) -> Tensor:
        if self.config.penalised == "batch":
            return super().compute_penalty(embeddings, batch)
        return self.config.l2 * self.table.square().sum()
