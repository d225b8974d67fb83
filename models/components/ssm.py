"""Sampled softmax: training on cosine similarities, and ranking by inner products."""

from typing import ClassVar, Literal

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import softplus

from ...common.citations import Citation
from ..config import Choice, Settings
from ..nn.contrastive import compute_log_partition
from ..nn.layers import gather_rows, normalize_rows
from ..training.batch import Batch
from .base import RankingLoss


class SSMSettings(Settings):
    temperature: PositiveFloat = 0.2
    rivals: Literal["batch", "uniform"] = "batch"
    """The source of negatives: the batch's positives, which penalizes popular items, or uniform."""
    batch_rivals: PositiveInt = 256
    """The number of in-batch negatives."""
    log_correction: bool = False
    """Whether to subtract each in-batch negative's log frequency, which removes that penalty."""

    paper: ClassVar = {"batch_rivals": 2048}
    search: ClassVar = {"temperature": Choice((0.1, 0.15, 0.2, 0.3, 0.5))}


class SampledSoftmax(RankingLoss):
    """Cross-entropy between each positive and a set of in-batch or uniform negatives."""

    Config = SSMSettings
    citations = (
        Citation(
            "wu2024ssm",
            "Wu, Jiancan and Wang, Xiang and Gao, Xingyu and Chen, Jiawei and Fu, Hongcheng and "
            "Qiu, Tianyu",
            "On the Effectiveness of Sampled Softmax Loss for Item Recommendation",
            "ACM Transactions on Information Systems",
            2024,
            journal=True,
        ),
    )
    backbone_defaults: ClassVar = {
        "epochs": 400,
        "sampler": "edges",
        "lr": 0.03,
        "schedule": "cosine",
        "beta1": 0.9,
        "beta2": 0.9,
        # Cosine similarities have no gradient with respect to the norms. Without damping, the norms
        # of unpopular items would grow as much as those of popular items.
        "damping": 6.0,
        "init": 0.03,
        "smoothing": 0,
    }

    def forward(self, vectors: Tensor, batch: Batch) -> Tensor:
        return self.compute_softmax_loss(vectors, batch, self.config.temperature)

    def compute_softmax_loss(
        self, embeddings: Tensor, batch: Batch, temperature: float, margins: Tensor | None = None
    ) -> Tensor:
        """Return the scalar loss for `embeddings` of shape (n_nodes, width).

        Args:
            margins: Angles that are added to those of the positive pairs, of shape (n_pairs,).
        """
        normalized, pairs = normalize_rows(embeddings), batch.positives
        if self.config.rivals == "uniform":
            cosines, negative = batch.compute_scores(normalized)
            log_partition = gather_rows((negative / temperature).logsumexp(1), pairs.groups)
        else:
            cosines = pairs.compute_scores(normalized)
            log_partition = self._compute_batch_partition(normalized, cosines, batch, temperature)
        if margins is not None:
            angles = cosines.clamp(-1 + 1e-6, 1 - 1e-6).acos() + margins
            cosines = angles.clamp(max=torch.pi).cos()
        return pairs.weights @ softplus(log_partition - cosines / temperature)

    def _compute_batch_partition(
        self, normalized: Tensor, cosines: Tensor, batch: Batch, temperature: float
    ) -> Tensor:
        """Return each pair's log-sum-exp over the in-batch negatives other than its own item."""
        pairs = batch.positives
        negatives = pairs.sample_pairs(self.config.batch_rivals)[1]
        queries, keys = gather_rows(normalized, torch.cat([pairs.group_users, negatives])).split(
            [len(pairs.group_users), len(negatives)]
        )
        queries, positive_offsets = queries / temperature, normalized.new_zeros(())
        if self.config.log_correction:
            queries = torch.cat([queries, torch.ones_like(queries[:, :1])], 1)
            keys = torch.cat([keys, -pairs.node_weights[negatives, None].log()], 1)
            positive_offsets = pairs.node_weights[pairs.items].log()
        totals = gather_rows(compute_log_partition(queries, keys), pairs.groups) + positive_offsets
        # A group shares one sum, so the copies of each pair's own item are subtracted afterwards.
        copy_counts = torch.bincount(negatives, minlength=len(normalized))[pairs.items]
        copy_fractions = copy_counts * (cosines / temperature - totals).clamp(max=0).exp()
        return totals + (1 - copy_fractions).clamp(min=1e-7).log()
