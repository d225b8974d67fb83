"""DirectAU: alignment of each pair's embeddings, and uniformity of all on the unit sphere."""

from math import ceil, perm
from typing import ClassVar

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor

from ...common.citations import Citation
from ..config import LogRange, Settings
from ..nn.contrastive import compute_log_partition
from ..nn.layers import gather_rows, normalize_rows
from ..training.batch import Batch
from .base import RankingLoss

BLOCK_SIZE = 256


class DirectAUSettings(Settings):
    uniformity: NonNegativeFloat = 1.0
    """The weight of the uniformity loss."""
    uniformity_pairs: PositiveInt = 4096

    search: ClassVar = {"uniformity": LogRange(0.1, 5)}


class DirectAU(RankingLoss):
    """The alignment loss plus the uniformity loss. It uses no negatives."""

    Config = DirectAUSettings
    citations = (
        Citation(
            "wang2022directau",
            "Wang, Chenyang and Yu, Yuanqing and Ma, Weizhi and Zhang, Min and Chen, Chong and "
            "Liu, Yiqun and Ma, Shaoping",
            "Towards Representation Alignment and Uniformity in Collaborative Filtering",
            "KDD",
            2022,
        ),
    )
    backbone_defaults: ClassVar = {
        "epochs": 400,
        "lr": 0.01,
        "schedule": "cosine",
        "beta1": 0.9,
        "beta2": 0.9,
        "init": 0.03,
        "smoothing": 0,
    }

    def forward(self, vectors: Tensor, batch: Batch) -> Tensor:
        normalized, pairs = normalize_rows(vectors), batch.positives
        alignment = pairs.weights @ (2 - 2 * pairs.compute_scores(normalized))
        sample = torch.stack(pairs.sample_pairs(self.config.uniformity_pairs))
        if sample.shape[1] < 2:
            return alignment
        # Batches are sorted by user, but each block must be a random sample.
        permutation = torch.randperm(sample.shape[1], device=sample.device)
        users, items = gather_rows(normalized, sample[:, permutation])
        uniformity = compute_uniformity(users) + compute_uniformity(items)
        return alignment + self.config.uniformity * uniformity / 2


def compute_uniformity(normalized: Tensor) -> Tensor:
    """Return log(mean(exp(-2 * squared distance))) over the pairs of rows within each block.

    Args:
        normalized: Unit vectors, of shape (n_rows, width).
    """
    blocks = normalized.chunk(ceil(len(normalized) / BLOCK_SIZE))
    row_sums = torch.cat([compute_log_partition(4 * block, block) for block in blocks]).exp()
    off_diagonal_sums = row_sums - (4 * normalized.square().sum(1)).exp()
    return (off_diagonal_sums.sum() / sum(perm(len(block), 2) for block in blocks)).log() - 4
